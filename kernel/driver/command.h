/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What all verbs commands share: their arguments, their limits, and saying why one fails. */
#ifndef SEFA_DRIVER_COMMAND_H
#define SEFA_DRIVER_COMMAND_H

#include "verbs.h"

/* Counts a command that is refused, says why, and returns err. */
__printf(4, 5) int sefa_refuse(struct sefa_device *device, enum sefa_device_counter counter,
			       int err, const char *format, ...);
/* Zero-extends a short command. A long one must end in zeroes. */
int sefa_read_command(struct sefa_device *device, enum sefa_device_counter counter,
		      struct ib_udata *udata, void *command, size_t size);
int sefa_respond(struct ib_udata *udata, const void *response, size_t size);
void sefa_count_command(struct sefa_device *device);
/* Counts one more object against its limit. */
int sefa_claim(struct sefa_device *device, enum sefa_limit kind);
void sefa_unclaim(struct sefa_device *device, enum sefa_limit kind);

#endif /* SEFA_DRIVER_COMMAND_H */
