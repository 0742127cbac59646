// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Moving data. These run on every kind of link. */
#include "node.h"

#include <endian.h>
#include <sys/mman.h>

static const uint32_t send_sizes[] = { 0, 1, 31, 1199, 1500, 4096, 4097, MAX_SEND };
static const uint32_t rdma_sizes[] = { 0, 1, 129, 8929, 65537, 3 * MIB + 5 };

TEST(sends)
{
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	for (uint32_t i = 0; i < 2 * ARRAY_SIZE(send_sizes); i++) {
		uint32_t size = send_sizes[i / 2];
		size_t place = (i + 1) * 20011;
		struct ibv_wc wc;

		fill(a->memory + 4090, size, i);
		post_receive(b, 100 + i, place, MAX_SEND);
		post(a, (struct request){ i % 2 ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND, i,
					  a->memory + 4090, size, .imm = 0xabcd0000 + i });
		EQUAL(COMPLETES(a, OK).wr_id, i);
		wc = COMPLETES(b, OK);
		EQUAL(wc.wr_id, 100 + i);
		EQUAL(wc.opcode, IBV_WC_RECV);
		EQUAL(wc.byte_len, size);
		EQUAL(wc.src_qp, a->qp->qp_num);
		EQUAL(!!(wc.wc_flags & IBV_WC_WITH_IMM), i % 2);
		CHECK(i % 2 == 0 || be32toh(wc.imm_data) == 0xabcd0000 + i);
		CHECK(holds(b->memory + place, size, i));
		CHECK(is_zero(b->memory + place + size, 100) &&
		      is_zero(b->memory + place - 100, 100));
	}
}

TEST(inline_sends_leave_their_buffer_free)
{
	struct node *a, *b;
	char bytes[224];

	open_pair(&a, &b, (struct shape){ 0 });
	for (uint32_t size = 1; size <= a->max_inline; size += size < 83 ? 1 : 47) {
		fill(bytes, size, size);
		post(a, (struct request){ IBV_WR_SEND, 0, bytes, size, .is_inline = true });
		memset(bytes, 0, size);
		post_receive(b, 0, 0, 224);
		COMPLETES(a, OK);
		EQUAL(COMPLETES(b, OK).byte_len, size);
		CHECK(holds(b->memory, size, size));
	}
}

TEST(classic_calls_gather_and_scatter)
{
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	uintptr_t from = (uintptr_t)a->memory, to = (uintptr_t)b->memory;
	struct ibv_sge gather[] = { { from + 9000, 3000, a->mr->lkey },
				    { from, 4000, a->mr->lkey } };
	struct ibv_sge scatter[] = { { to + 20000, 5, b->mr->lkey },
				     { to + 10000, 5000, b->mr->lkey },
				     { to, 3000, b->mr->lkey } };
	struct ibv_recv_wr *bad_receive, receive = { .sg_list = scatter, .num_sge = 3 };
	struct ibv_send_wr *bad_send, send = { .sg_list = gather,
					       .num_sge = 2,
					       .opcode = IBV_WR_SEND,
					       .send_flags = IBV_SEND_SIGNALED,
					       .wr.ud = { a->ah, a->peer_qp, QKEY } };
	char whole[7000];

	fill(whole, sizeof(whole), 1);
	memcpy(a->memory + 9000, whole, 3000);
	memcpy(a->memory, whole + 3000, 4000);
	OK(ibv_post_recv(b->qp, &receive, &bad_receive));
	OK(ibv_post_send(a->qp, &send, &bad_send));
	COMPLETES(a, OK);
	EQUAL(COMPLETES(b, OK).byte_len, sizeof(whole));
	OK(memcmp(b->memory + 20000, whole, 5));
	OK(memcmp(b->memory + 10000, whole + 5, 5000));
	OK(memcmp(b->memory, whole + 5005, 1995));
	CHECK(is_zero(b->memory + 1995, 8000));
}

TEST(reads)
{
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	for (uint32_t i = 0; i < ARRAY_SIZE(rdma_sizes); i++) {
		uint32_t size = rdma_sizes[i];

		fill(b->memory + 77, size + 100, i);
		post(a, (struct request){ IBV_WR_RDMA_READ, i, a->memory + 4001, size,
					  .remote = b->memory + 77, .rkey = b->mr->rkey });
		EQUAL(COMPLETES(a, OK).wr_id, i);
		CHECK(holds(a->memory + 4001, size, i));
		CHECK(is_zero(a->memory, 4001) && is_zero(a->memory + 4001 + size, 100));
	}
	stays_quiet(b);
}

TEST(a_read_only_region_follows_later_writes)
{
	char *untouched = pages(2 * MIB);
	char *shared = mmap(untouched, PAGE, PROT_READ | PROT_WRITE,
			    MAP_FIXED | MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct ibv_mr *mr;
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	fill(shared, PAGE, 2);
	OK(mprotect(shared, PAGE, PROT_READ));
	CHECK((mr = ibv_reg_mr(b->pd, untouched, 2 * MIB, IBV_ACCESS_REMOTE_READ)));
	fill(untouched + PAGE, 100000, 1);
	post(a, (struct request){ IBV_WR_RDMA_READ, 0, a->memory, PAGE + 100000, 0, false,
				  untouched, mr->rkey });
	COMPLETES(a, OK);
	CHECK(holds(a->memory, PAGE, 2) && holds(a->memory + PAGE, 100000, 1));
}

/* More requests than the rings' 16-bit counters hold, posted as fast as they go. */
TEST(a_long_stream_arrives_once)
{
	uint32_t count = strcmp(test_argument, "short") ? 70000 : 3000;
	uint32_t sent = 0, completed = 0, received = 0;
	bool *seen = pages(count);
	struct node *a, *b;
	struct ibv_wc wc;

	open_pair(&a, &b, (struct shape){ 0 });
	for (uint32_t slot = 0; slot < b->shape.depth; slot++)
		post_receive(b, slot, slot * 4, 4);
	/* Patience is for each step: the whole takes as long as the machine needs. */
	while (completed < count || received < count) {
		uint32_t before = completed + received;

		UNTIL (completed + received > before) {
			if (sent < count && sent - completed < a->shape.depth) {
				post(a, (struct request){ IBV_WR_SEND, 0, &sent, 4,
							  .is_inline = true });
				sent++;
			}
			for (; ibv_poll_cq(a->cq, 1, &wc); completed++)
				OK(wc.status);
			for (; ibv_poll_cq(b->cq, 1, &wc); received++) {
				uint32_t number = ((uint32_t *)b->memory)[wc.wr_id];

				CHECK(!wc.status && number < count && !seen[number]);
				seen[number] = true;
				post_receive(b, wc.wr_id, wc.wr_id * 4, 4);
			}
		}
	}
	stays_quiet(b);
}

TEST(many_qps_share_a_connection)
{
	enum {
		QPS = 16,
		SIZE = 200 * 1000
	};
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	fill(b->memory, QPS * SIZE, 5);
	for (size_t i = 0; i < QPS; i++)
		post(node_clone(a),
		     (struct request){ IBV_WR_RDMA_READ, i, a->memory + i * SIZE, SIZE,
				       .remote = b->memory + i * SIZE, .rkey = b->mr->rkey });
	for (size_t i = 0; i < QPS; i++)
		COMPLETES(a, OK);
	CHECK(holds(a->memory, QPS * SIZE, 5));
}
