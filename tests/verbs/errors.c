// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A bad request ends in one completion with the right status, and touches no memory. */
#include "node.h"

#include <sys/mman.h>
#include <unistd.h>

static struct node *a, *b;

static void open_filled_pair(void)
{
	open_pair(&a, &b, (struct shape){ .size = 64 * KIB });
	fill(a->memory, a->shape.size, 1);
	fill(b->memory, b->shape.size, 2);
}

#define FAILS(name, ...)                                                                           \
	({                                                                                         \
		post(a, (struct request){ __VA_ARGS__ });                                          \
		COMPLETES(a, name);                                                                \
		CHECK(holds(a->memory, a->shape.size, 1) && holds(b->memory, b->shape.size, 2));   \
	})

static void still_works(void)
{
	stays_quiet(a);
	a->peer_qp = b->qp->qp_num;
	a->peer_qkey = QKEY;
	post_receive(b, 0, 0, 64);
	post_send(a, 0, 0, 16);
	COMPLETES(a, OK);
	COMPLETES(b, OK);
}

static struct ibv_mr *another_region(struct node *node, struct ibv_pd *pd, int access)
{
	struct ibv_mr *mr = ibv_reg_mr(pd, node->memory + 4096, 4096, access);

	CHECK(mr);
	return mr;
}

TEST(bad_local_keys)
{
	struct ibv_mr *mr;
	uint32_t stale;

	open_filled_pair();
	FAILS(LOCAL_BAD_KEY, IBV_WR_SEND, 0, a->memory, 8, a->mr->lkey ^ 1);
	mr = another_region(a, a->pd, 0);
	FAILS(LOCAL_BAD_KEY, IBV_WR_SEND, 0, a->memory + 4095, 8, mr->lkey);
	FAILS(LOCAL_BAD_KEY, IBV_WR_SEND, 0, a->memory + 8185, 8, mr->lkey);
	FAILS(LOCAL_BAD_KEY, IBV_WR_SEND, 0, (void *)-4, 8, mr->lkey);
	FAILS(LOCAL_BAD_KEY, IBV_WR_RDMA_READ, 0, mr->addr, 8, mr->lkey, false, b->memory,
	      b->mr->rkey);
	stale = mr->lkey;
	OK(ibv_dereg_mr(mr));
	FAILS(LOCAL_BAD_KEY, IBV_WR_SEND, 0, a->memory + 4096, 8, stale);
	mr = another_region(a, ibv_alloc_pd(a->context), ALL_ACCESS);
	FAILS(LOCAL_BAD_KEY, IBV_WR_SEND, 0, mr->addr, 8, mr->lkey);
	still_works();
}

static void remote_key_fails(enum ibv_wr_opcode opcode, void *remote, uint32_t length,
			     uint32_t rkey)
{
	FAILS(REMOTE_BAD_KEY, opcode, 0, a->memory, length, 0, false, remote, rkey);
}

TEST(bad_remote_keys)
{
	open_filled_pair();
	for (int writes = 0; writes <= a->can_write; writes++) {
		enum ibv_wr_opcode opcode = writes ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ;
		int needed = writes ? IBV_ACCESS_REMOTE_WRITE : IBV_ACCESS_REMOTE_READ;
		struct ibv_mr *mr = another_region(b, b->pd, ALL_ACCESS);
		uint32_t stale = mr->rkey;

		remote_key_fails(opcode, b->memory, 8, b->mr->rkey ^ 1);
		remote_key_fails(opcode, b->memory, 8, b->mr->lkey);
		remote_key_fails(opcode, b->memory + 4095, 8, mr->rkey);
		remote_key_fails(opcode, mr->addr, 40000, mr->rkey);
		remote_key_fails(opcode, (void *)-4, 8, mr->rkey);
		OK(ibv_dereg_mr(mr));
		remote_key_fails(opcode, b->memory + 4096, 8, stale);
		mr = another_region(b, b->pd, ALL_ACCESS & ~needed);
		remote_key_fails(opcode, mr->addr, 8, mr->rkey);
		mr = another_region(b, ibv_alloc_pd(b->context), ALL_ACCESS);
		remote_key_fails(opcode, mr->addr, 8, mr->rkey);
	}
	still_works();
}

TEST(bad_lengths)
{
	open_filled_pair();
	FAILS(LOCAL_BAD_LENGTH, IBV_WR_SEND, 0, a->memory, MAX_SEND + 1);
	FAILS(LOCAL_BAD_LENGTH, IBV_WR_RDMA_READ, 0, a->memory, (1 << 30) + 1, 0, false, b->memory,
	      b->mr->rkey);
	post_receive(b, 7, 0, 100);
	FAILS(REMOTE_BAD_LENGTH, IBV_WR_SEND, 0, a->memory, 101);
	stays_quiet(b);
	post_send(a, 0, 0, 100);
	COMPLETES(a, OK);
	EQUAL(COMPLETES(b, OK).wr_id, 7);
}

TEST(a_receive_with_a_bad_key)
{
	open_filled_pair();
	post_receive(b, 7, b->shape.size - 4, 8);
	FAILS(REMOTE_BAD_KEY, IBV_WR_SEND, 0, a->memory, 8);
	EQUAL(COMPLETES(b, LOCAL_BAD_KEY).wr_id, 7);
	still_works();
}

TEST(bad_destinations)
{
	struct node *gone, *unreliable;

	open_filled_pair();
	gone = node_clone(b);
	a->peer_qp = gone->qp->qp_num;
	OK(ibv_destroy_qp(gone->qp));
	FAILS(REMOTE_BAD_QP, IBV_WR_SEND, 0, a->memory, 8);
	unreliable = node_open((struct shape){ .host = b->shape.host, .unreliable = true });
	a->peer_qp = unreliable->qp->qp_num;
	FAILS(REMOTE_BAD_QP, IBV_WR_SEND, 0, a->memory, 8);
	a->peer_qp = b->qp->qp_num;
	a->peer_qkey = QKEY + 1;
	FAILS(REMOTE_BAD_QP, IBV_WR_RDMA_READ, 0, a->memory, 8, 0, false, b->memory, b->mr->rkey);
	a->peer_qkey = QKEY;
	OK(ibv_destroy_ah(b->ah));
	FAILS(REMOTE_NO_AH, IBV_WR_RDMA_READ, 0, a->memory, 8, 0, false, b->memory, b->mr->rkey);
	still_works();
	a->ah = make_ah(ibv_alloc_pd(a->context), b->gid);
	b->gid.raw[15] ^= 0x40;
	a->ah = make_ah(a->ah->pd, b->gid);
	post_send(a, 0, 0, 8);
	COMPLETES(a, LOCAL_BAD_AH);
}

TEST(regions_count_against_memlock)
{
	struct ibv_pd *pd = ibv_alloc_pd(open_device(1));
	char *memory = pages(2 * MIB);
	struct ibv_mr *first;

	limit_memlock(MIB);
	CHECK((first = ibv_reg_mr(pd, memory, 768 * KIB, ALL_ACCESS)));
	EQUAL(process_status("VmPin"), 768);
	CHECK(!ibv_reg_mr(pd, memory + MIB, 512 * KIB, ALL_ACCESS) && errno == ENOMEM);
	OK(ibv_dereg_mr(first));
	EQUAL(process_status("VmPin"), 0);
	OK(mprotect(memory, PAGE, PROT_READ));
	CHECK(!ibv_reg_mr(pd, memory, 4096, IBV_ACCESS_LOCAL_WRITE) && errno == EFAULT);
	CHECK(ibv_reg_mr(pd, memory, MIB, IBV_ACCESS_REMOTE_READ));
}

TEST(nothing_is_written_after_deregistration)
{
	open_pair(&a, &b, (struct shape){ .size = 32 * MIB });
	fill(b->memory, b->shape.size, 1);
	for (int round = 0; round < 4; round++) {
		struct ibv_mr *mr = ibv_reg_mr(a->pd, a->memory, a->shape.size, ALL_ACCESS);
		struct ibv_wc wc;

		post(a, (struct request){ IBV_WR_RDMA_READ, 0, a->memory, a->shape.size, mr->lkey,
					  false, b->memory, b->mr->rkey });
		usleep(round * 3000);
		OK(ibv_dereg_mr(mr));
		memset(a->memory, 0, a->shape.size);
		wc = next_completion(a);
		CHECK(!wc.vendor_err || wc.vendor_err == SEFA_STATUS_LOCAL_BAD_KEY);
		CHECK(is_zero(a->memory, a->shape.size));
	}
}

/* Knowing some keys must not help to guess the next. */
TEST(keys_are_random)
{
	struct ibv_pd *pd = ibv_alloc_pd(open_device(1));
	char *memory = pages(4096);
	unsigned int ones[32] = { 0 };
	uint32_t last = 0;

	for (int i = 0; i < 1000; i++) {
		struct ibv_mr *mr = ibv_reg_mr(pd, memory, 4096, ALL_ACCESS);

		CHECK(mr && mr->lkey < SEFA_LKEY_UNREGISTERED);
		for (int bit = 0; bit < 32; bit++)
			ones[bit] += (mr->rkey - last) >> bit & 1;
		last = mr->rkey;
		OK(ibv_dereg_mr(mr));
	}
	for (int bit = 0; bit < 32; bit++)
		CHECK(ones[bit] > 380 && ones[bit] < 620);
}
