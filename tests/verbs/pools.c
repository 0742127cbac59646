// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Receive pools and copied buffers, which only link type sefa has. */
#include "node.h"

#include <sys/mman.h>

#define POOL (64 * KIB)

static struct node *a, *b;

static void begin(uint32_t overflow_size)
{
	open_pair(&a, &b,
		  (struct shape){ .inline_receives = true,
				  .rnr_retry = 1,
				  .pool_size = POOL,
				  .overflow_size = overflow_size });
}

/* The buffer is changed as soon as the post has returned. */
static void send_copied(uint32_t length, uint64_t seed)
{
	static char bytes[SEFADV_MAX_POOLED_SEND + 1];

	fill(bytes, length, seed);
	post(a, (struct request){ IBV_WR_SEND, 0, bytes, length, SEFADV_LKEY_COPIED });
	memset(bytes, 0, length);
}

static void receive(uint32_t length, uint64_t seed, bool in_pool)
{
	const char *bytes;

	UNTIL (!ibv_start_poll(b->cq_ex, &(struct ibv_poll_cq_attr){ 0 }))
		;
	OK(b->cq_ex->status);
	CHECK(sefadv_wc_is_unsolicited(b->cq_ex));
	EQUAL(ibv_wc_read_byte_len(b->cq_ex), length);
	bytes = sefadv_wc_read_inline(b->cq_ex);
	CHECK(holds(bytes, length, seed));
	EQUAL((uintptr_t)bytes - (uintptr_t)b->memory < POOL, in_pool);
	ibv_end_poll(b->cq_ex);
}

TEST(sends_share_a_pool_and_get_their_blocks_back)
{
	begin(0);
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < 64; i++) {
			send_copied(1000, i);
			COMPLETES(a, OK);
		}
		send_copied(225, 0);
		COMPLETES(a, REMOTE_RNR);
		for (int i = 0; i < 64; i++)
			receive(1000, i, true);
		send_copied(SEFADV_MAX_POOLED_SEND, round);
		COMPLETES(a, OK);
		receive(SEFADV_MAX_POOLED_SEND, round, true);
	}
	send_copied(SEFADV_MAX_POOLED_SEND + 1, 0);
	COMPLETES(a, LOCAL_BAD_LENGTH);
}

/* Returns how many the target took. */
static int send_until_refused(uint32_t length)
{
	for (int count = 0;; count++) {
		send_copied(length, count);
		if (next_completion(a).status)
			return count;
	}
}

TEST(what_overflows_is_bounded_and_keeps_its_order)
{
	begin(MIB);
	for (int round = 0; round < 2; round++) {
		int count = send_until_refused(32000);

		CHECK(count > 28 && count <= 34);
		for (int i = 0; i < count; i++)
			receive(32000, i, i < 2);
	}

	/* A reset drops what has not been read, and gives all the room back. */
	send_until_refused(32000);
	receive(32000, 0, true);
	node_set_state(b, IBV_QPS_RESET);
	node_start(b);
	CHECK(send_until_refused(31000) > 28);
	for (int i = 0; i < 4; i++)
		receive(31000, i, i < 2);
}

TEST(a_pool_is_checked)
{
	struct sefadv_qp_attr extras[] = { { .pool_size = SEFADV_MIN_POOL_SIZE - 1 },
					   { .pool_size = SEFADV_MAX_POOL_SIZE + 1 },
					   { .pool_size = POOL, .overflow_size = UINT32_MAX },
					   { .overflow_size = 1 } };
	struct ibv_qp_init_attr_ex attr = { .cap = { 1, 0, 1, 1 },
					    .qp_type = IBV_QPT_DRIVER,
					    .comp_mask = IBV_QP_INIT_ATTR_PD };

	begin(0);
	attr.send_cq = attr.recv_cq = b->cq;
	attr.pd = b->pd;
	for (size_t i = 0; i < ARRAY_SIZE(extras); i++) {
		CHECK(!sefadv_create_qp(b->context, &attr, &extras[i], sizeof(extras[i])));
		EQUAL(errno, EINVAL);
	}
	OK(ibv_dereg_mr(b->mr));
	send_copied(1000, 0);
	COMPLETES(a, REMOTE_BAD_KEY);
	COMPLETES(b, LOCAL_BAD_KEY);
}

TEST(a_copied_buffer_is_checked_and_pins_nothing)
{
	char *buffer = pages(MIB);
	struct request write = { IBV_WR_RDMA_WRITE, 0, buffer, 20000, SEFADV_LKEY_COPIED };

	begin(0);
	limit_memlock(0);
	write.remote = b->memory + POOL;
	write.rkey = b->mr->rkey;
	fill(buffer, write.length, 1);
	post(a, write);
	COMPLETES(a, OK);
	CHECK(holds(write.remote, write.length, 1));

	OK(mprotect(buffer + 16384 / PAGE * PAGE, PAGE, PROT_NONE));
	post(a, write);
	COMPLETES(a, LOCAL_BAD_KEY);
	write.length = SEFADV_MAX_POOLED_SEND + 1;
	post(a, write);
	COMPLETES(a, LOCAL_BAD_LENGTH);
	write.length = 8;
	write.opcode = IBV_WR_RDMA_READ;
	post(a, write);
	COMPLETES(a, LOCAL_UNSUPPORTED);
}

TEST(a_completion_gives_the_round_trip)
{
	uint32_t round_trip;

	begin(0);
	for (int i = 0; i < 3; i++) {
		send_copied(8, 0);
		UNTIL (!ibv_start_poll(a->cq_ex, &(struct ibv_poll_cq_attr){ 0 }))
			;
		round_trip = sefadv_wc_read_round_trip(a->cq_ex);
		ibv_end_poll(a->cq_ex);
	}
	EQUAL(round_trip > 0, strcmp(test_argument, "local") != 0);
	CHECK(round_trip < 1000000);
}
