// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Batching, between two hosts on a link that keeps batches whole. */
#include "node.h"

TEST(a_long_read_goes_in_batches_that_are_coalesced)
{
	uint64_t batches, packets, coalesced;
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	batches = port_counter(2, "tx_batches");
	packets = port_counter(2, "tx_pkts");
	coalesced = port_counter(1, "rx_coalesced_pkts");
	post(a, (struct request){ IBV_WR_RDMA_READ, 0, a->memory, 3 * MIB, 0, false, b->memory,
				  b->mr->rkey });
	COMPLETES(a, OK);
	batches = port_counter(2, "tx_batches") - batches;
	CHECK(batches && batches < port_counter(2, "tx_pkts") - packets);
	CHECK(port_counter(1, "rx_coalesced_pkts") > coalesced);
}
