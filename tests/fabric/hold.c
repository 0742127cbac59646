// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Not a test by itself: one of many processes that compete for the device's QPs. */
#include "side.h"

#include <stdio.h>
#include <unistd.h>

TEST(holds_endpoints)
{
	struct side *first = side_open((struct plan){ .stays_disabled = true });
	int err = fi_enable(first->ep);

	if (!err && !strcmp(test_argument, "2"))
		err = fi_enable(
			side_open((struct plan){ .shares = first, .stays_disabled = true })->ep);
	CHECK(!err || err == -FI_ENOMEM);
	puts(err ? "refused" : "started");
	fflush(stdout);
	pause();
}
