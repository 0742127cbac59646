// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* RDMA writes, on both link types. libefa has them from rdma-core 56 on. */
#include "node.h"

#include <endian.h>

TEST(writes)
{
	static const uint32_t sizes[] = { 0, 1, 129, 8929, 65537, 3 * MIB + 5 };
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	for (uint32_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		uint32_t size = sizes[i / 2];
		struct ibv_wc wc;

		fill(a->memory + 77, size + 100, i);
		if (i % 2)
			post_receive(b, i, 0, 0);
		post(a, (struct request){ i % 2 ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE, i,
					  a->memory + 77, size, 0, size < a->max_inline_write,
					  b->memory + 4001, b->mr->rkey, i });
		/* Either completion means that the data is in place. */
		wc = COMPLETES(i % 2 ? b : a, OK);
		CHECK(holds(b->memory + 4001, size, i));
		CHECK(is_zero(b->memory, 4001) && is_zero(b->memory + 4001 + size, 100));
		EQUAL(wc.wr_id, i);
		EQUAL(wc.opcode, i % 2 ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RDMA_WRITE);
		if (i % 2) {
			EQUAL(wc.byte_len, size);
			EQUAL(be32toh(wc.imm_data), i);
			COMPLETES(a, OK);
		}
	}
}

TEST(a_write_with_immediate_claims_its_receive_first)
{
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ .rnr_retry = 1 });
	fill(a->memory, 100000, 1);
	post(a, (struct request){ IBV_WR_RDMA_WRITE_WITH_IMM, 0, a->memory, 100000, 0, false,
				  b->memory, b->mr->rkey });
	COMPLETES(a, REMOTE_RNR);
	CHECK(is_zero(b->memory, 100000));
}

/* More than the CQ holds, so that some are held back and some refused for a while. */
TEST(unsolicited_writes_use_no_receive)
{
	enum {
		COUNT = 100,
		SIZE = 70000
	};
	bool seen[COUNT] = { 0 };
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ .flags = SEFADV_QP_UNSOLICITED_WRITE, .cq_depth = 8 });
	fill(a->memory, SIZE, 1);
	post_receive(b, 7, SIZE, 8);
	for (uint32_t i = 0; i < COUNT; i++)
		post(a, (struct request){ IBV_WR_RDMA_WRITE_WITH_IMM, 0, a->memory, SIZE, 0, false,
					  b->memory, b->mr->rkey, i });
	for (int i = 0; i < COUNT; i++) {
		struct ibv_wc wc = COMPLETES(b, OK);
		uint32_t number = be32toh(wc.imm_data);

		EQUAL(wc.opcode, IBV_WC_RECV_RDMA_WITH_IMM);
		EQUAL(wc.byte_len, SIZE);
		CHECK(number < COUNT && !seen[number] && holds(b->memory, SIZE, 1));
		seen[number] = true;
		COMPLETES(a, OK);
	}
	post_send(a, 0, 0, 8);
	EQUAL(COMPLETES(b, OK).wr_id, 7);
}

/* As on hardware. Link type sefa lets the target decide alone. */
TEST(only_one_qp_has_unsolicited_writes)
{
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	b->shape.flags = SEFADV_QP_UNSOLICITED_WRITE;
	b = node_clone(b);
	a->peer_qp = b->qp->qp_num;
	fill(a->memory, 8, 1);
	post(a, (struct request){ IBV_WR_RDMA_WRITE_WITH_IMM, 0, a->memory, 8, 0, false, b->memory,
				  b->mr->rkey });
	EQUAL(next_completion(a).vendor_err, a->native ? 0 : SEFA_STATUS_REMOTE_UNSUPPORTED);
	EQUAL(holds(b->memory, 8, 1), a->native);
}
