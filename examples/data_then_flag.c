// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * An EFA program with an ordering bug: it sends some data and then a flag, and
 * takes the flag's arrival to mean that the data is there. SRD promises no order.
 *
 *	sefa-run --type efa             -- data-then-flag        passes, by luck
 *	sefa-run --type efa --shuffle 1 -- data-then-flag        fails
 *	sefa-run --type efa --shuffle 1 -- data-then-flag --fix  passes
 *
 * To stay short, it is one process with a QP for each of the three parts.
 */
#include <stdbool.h>
#include <string.h>

#include "loopback.h"

#define ROUNDS 100

static struct {
	int sent, data, flag;
} memory;

int main(int argc, char **argv)
{
	bool fixed = argc > 1 && !strcmp(argv[1], "--fix");
	struct ibv_qp *sender, *data, *flag;
	struct ibv_mr *mr;

	open_device();
	REQUIRE(mr = ibv_reg_mr(pd, &memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE));
	sender = make_qp();
	data = make_qp();
	flag = make_qp();

	for (memory.sent = 1; memory.sent <= ROUNDS; memory.sent++) {
		receive_into(data, mr, &memory.data);
		receive_into(flag, mr, &memory.flag);

		send_to(sender, data, mr, &memory.sent);
		/* The cure: a completed send has been placed, so only then raise the flag. */
		if (fixed)
			wait_for(sender);
		send_to(sender, flag, mr, &memory.sent);

		wait_for(flag);
		if (memory.data != memory.flag) {
			printf("round %d: the flag came before its data\n", memory.sent);
			return 1;
		}
		wait_for(data);
		wait_for(sender);
		if (!fixed)
			wait_for(sender);
	}
	printf("%d rounds, and the data was always there\n", ROUNDS);
	return 0;
}
