// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Not tests by themselves: programs that the Python tests watch from outside. */
#include "side.h"

#include <stdio.h>
#include <unistd.h>

/* Shows that the leak check can fail. */
TEST(loses_a_cq)
{
	struct side *side = side_open((struct plan){ 0 });
	struct fid_cq *cq;

	/* Several, since a stale pointer to the last may lie on the stack. */
	for (int i = 0; i < 4; i++)
		OK(fi_cq_open(side->domain, &(struct fi_cq_attr){ 0 }, &cq, NULL));
}

/* One of many processes that compete for the device's QPs. */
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
