// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* 128-byte blocks stay whole, whichever QP asks for that. These need a link that reorders. */
#include "node.h"

#define BLOCK 128
#define ROUNDS 40
#define KEY 5

static struct node *a, *b;

static void open_with(uint32_t requester_flags, uint32_t target_flags)
{
	a = node_open((struct shape){ .flags = requester_flags });
	b = node_open((struct shape){ .host = 2, .flags = target_flags });
	node_aim(a, b);
	node_aim(b, a);
}

/* Until a's request completes, looks for a block whose last byte is there before its first. */
static void watch_blocks(const char *memory, size_t size)
{
	struct ibv_wc wc;

	UNTIL (ibv_poll_cq(a->cq, 1, &wc))
		for (const char *block = memory; block < memory + size; block += BLOCK)
			CHECK(!__atomic_load_n(block + BLOCK - 1, __ATOMIC_ACQUIRE) || *block);
	OK(wc.status);
}

static void write_rounds(bool by_app_key)
{
	/* The region, and the write in it, start 24 bytes before a block. */
	char *start = b->memory + BLOCK - 24;
	struct sefadv_mr_attr attr = { SEFADV_MR_APP_KEY, 0, KEY };
	const size_t size = 24 + 16 * KIB;

	if (by_app_key)
		CHECK(sefadv_reg_mr(b->pd, start, size, ALL_ACCESS, &attr, sizeof(attr)));
	for (int round = 0; round < ROUNDS; round++) {
		memset(start, 0, size);
		fill(a->memory, size, round);
		ibv_wr_start(a->qp_ex);
		build(a, (struct request){ IBV_WR_RDMA_WRITE, 0, a->memory, size, 0, false,
					   by_app_key ? NULL : start, b->mr->rkey });
		if (by_app_key)
			sefadv_wr_set_app_key(a->qp_ex, KEY);
		OK(ibv_wr_complete(a->qp_ex));
		watch_blocks(start + 24, size - 24);
		CHECK(holds(start, size, round));
	}
}

TEST(only_the_target_of_a_write_asks)
{
	open_with(0, SEFADV_QP_IN_ORDER_128);
	write_rounds(false);
}

TEST(only_the_writer_asks_and_knows_no_address)
{
	open_with(SEFADV_QP_IN_ORDER_128, 0);
	write_rounds(true);
}

TEST(only_the_target_of_a_send_asks)
{
	open_with(0, SEFADV_QP_IN_ORDER_128);
	for (int round = 0; round < ROUNDS; round++) {
		memset(b->memory, 0, 8 * KIB);
		fill(a->memory, 8 * KIB, round);
		post_receive(b, round, 0, 8 * KIB);
		post_send(a, 0, 0, 8 * KIB);
		watch_blocks(b->memory, 8 * KIB);
		EQUAL(COMPLETES(b, OK).wr_id, round);
		CHECK(holds(b->memory, 8 * KIB, round));
	}
	stays_quiet(b);
}

TEST(a_receive_starts_off_a_boundary)
{
	const size_t offset = BLOCK - 24, size = 24 + 8 * KIB;

	open_with(SEFADV_QP_IN_ORDER_128, SEFADV_QP_IN_ORDER_128);
	for (int round = 0; round < ROUNDS; round++) {
		memset(b->memory, 0, offset + size);
		fill(a->memory, size, round);
		post_receive(b, round, offset, size);
		post_send(a, 0, 0, size);
		watch_blocks(b->memory + BLOCK, size - 24);
		EQUAL(COMPLETES(b, OK).byte_len, size);
		CHECK(is_zero(b->memory, offset) && holds(b->memory + offset, size, round));
	}
}
