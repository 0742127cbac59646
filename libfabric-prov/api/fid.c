// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Entries that the tables of several objects share. */
#include "api/api.h"

#include <stdio.h>

UNSUPPORTED(int, sfi_no_bind, struct fid *fid, struct fid *other, uint64_t flags);
UNSUPPORTED(int, sfi_no_control, struct fid *fid, int command, void *argument);
UNSUPPORTED(int, sfi_no_ops_open, struct fid *fid, const char *name, uint64_t flags, void **ops,
	    void *context);

const char *sfi_return_text(const char *text, char *buffer, size_t size)
{
	if (!buffer || !size)
		return text;
	snprintf(buffer, size, "%s", text);
	return buffer;
}
