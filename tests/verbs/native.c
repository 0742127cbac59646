// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What sefadv.h adds. Link type sefa only. */
#include "node.h"

#include <endian.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void write_by_key(struct node *node, uint64_t key, uint64_t offset)
{
	ibv_wr_start(node->qp_ex);
	build(node, (struct request){ IBV_WR_RDMA_WRITE_WITH_IMM, 0, node->memory, 5000,
				      .remote = (void *)offset, .imm = 9 });
	sefadv_wr_set_app_key(node->qp_ex, key);
	OK(ibv_wr_complete(node->qp_ex));
}

TEST(application_keys_and_unsolicited_writes)
{
	struct sefadv_mr_attr attr = { SEFADV_MR_APP_KEY, 3, 0xfeed00000001, 77 };
	char *window = pages(8192);
	struct node *a, *b;

	open_pair(&a, &b,
		  (struct shape){ .flags = SEFADV_QP_UNSOLICITED_WRITE | SEFADV_QP_RDMA_WITHOUT_AH,
				  .key_space = 3 });
	OK(ibv_destroy_ah(b->ah));
	CHECK(sefadv_reg_mr(b->pd, window, 8192, ALL_ACCESS, &attr, sizeof(attr)));
	CHECK(!sefadv_reg_mr(b->pd, window, 8192, ALL_ACCESS, &attr, sizeof(attr)) &&
	      errno == EEXIST);
	attr = (struct sefadv_mr_attr){ SEFADV_MR_APP_KEY, 4, 1, 0 };
	CHECK(sefadv_reg_mr(b->pd, window, 8192, ALL_ACCESS, &attr, sizeof(attr)));
	fill(a->memory, 5000, 1);
	write_by_key(a, 1, 0);
	COMPLETES(a, REMOTE_BAD_KEY);
	write_by_key(a, 0xfeed00000001, 3193);
	COMPLETES(a, REMOTE_BAD_KEY);
	CHECK(is_zero(window, 8192));

	write_by_key(a, 0xfeed00000001, 3192);
	COMPLETES(a, OK);
	UNTIL (!ibv_start_poll(b->cq_ex, &(struct ibv_poll_cq_attr){ 0 }))
		;
	CHECK(sefadv_wc_is_unsolicited(b->cq_ex));
	EQUAL(sefadv_wc_read_mr_cookie(b->cq_ex), 77);
	EQUAL(ibv_wc_read_byte_len(b->cq_ex), 5000);
	EQUAL(be32toh(ibv_wc_read_imm_data(b->cq_ex)), 9);
	ibv_end_poll(b->cq_ex);
	CHECK(holds(window + 3192, 5000, 1));
}

/* Returns the length of the send, which must hold fill()'s bytes for that seed. */
static uint32_t take_inline(struct node *node)
{
	const void *bytes;
	uint32_t length;

	UNTIL (!ibv_start_poll(node->cq_ex, &(struct ibv_poll_cq_attr){ 0 }))
		;
	bytes = sefadv_wc_read_inline(node->cq_ex);
	length = ibv_wc_read_byte_len(node->cq_ex);
	EQUAL(ibv_wc_read_opcode(node->cq_ex), IBV_WC_RECV);
	CHECK(sefadv_wc_is_unsolicited(node->cq_ex));
	CHECK(bytes && holds(bytes, length, length));
	ibv_end_poll(node->cq_ex);
	return length;
}

TEST(short_sends_come_in_their_completions)
{
	bool seen[SEFADV_MAX_INLINE_RECV + 1] = { 0 };
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ .inline_receives = true, .events = true });
	post_receive(b, 7, 0, 8 * KIB);
	/* In one batch, so that the ends of packets cut some of them. */
	ibv_wr_start(a->qp_ex);
	for (uint32_t length = 0; length < ARRAY_SIZE(seen); length++) {
		fill(a->memory + length * KIB, length, length);
		build(a, (struct request){ IBV_WR_SEND, 0, a->memory + length * KIB, length,
					   .is_inline = length % 2 });
	}
	OK(ibv_wr_complete(a->qp_ex));
	for (size_t i = 0; i < ARRAY_SIZE(seen); i++) {
		COMPLETES(a, OK);
		seen[take_inline(b)] = true;
	}
	CHECK(!memchr(seen, false, sizeof(seen)));
	CHECK(is_zero(b->memory, 8 * KIB));

	post_send(a, 0, 0, SEFADV_MAX_INLINE_RECV + 1);
	EQUAL(COMPLETES(b, OK).wr_id, 7);
	CHECK(!sefadv_wc_read_inline(b->cq_ex));
	OK(ibv_destroy_qp(b->qp));
	EQUAL(ibv_destroy_comp_channel(b->channel), EBUSY);
	OK(ibv_destroy_cq(b->cq));
	OK(ibv_destroy_comp_channel(b->channel));
}

TEST(a_cq_bounds_the_sends_that_take_no_receive)
{
	enum {
		DEPTH = 8
	};
	struct node *a, *b;

	open_pair(&a, &b,
		  (struct shape){ .inline_receives = true, .cq_depth = DEPTH, .rnr_retry = 1 });
	/* The ring takes one depth of them, and the device holds as many back. */
	for (uint32_t length = 0; length < 2 * DEPTH; length++) {
		fill(a->memory, length, length);
		post_send(a, 0, 0, length);
		COMPLETES(a, OK);
	}
	post_send(a, 0, 0, 8);
	COMPLETES(a, REMOTE_RNR);
	for (uint32_t length = 0; length < 2 * DEPTH; length++)
		EQUAL(take_inline(b), length);
	stays_quiet(b);
}

TEST(a_short_datagram_still_takes_a_receive)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 1 };
	struct sefadv_cq_attr unknown = { 2 };
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ .inline_receives = true, .unreliable = true });
	post_receive(b, 7, 0, KIB);
	post_send(a, 0, 0, 8);
	EQUAL(COMPLETES(b, OK).wr_id, 7);
	CHECK(!sefadv_create_cq(a->context, &attr, &unknown, sizeof(unknown)) &&
	      errno == EOPNOTSUPP);
}

TEST(an_unknown_sender_is_named_by_gid)
{
	union ibv_gid gid;
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	OK(ibv_destroy_ah(b->ah));
	post_receive(b, 0, 0, 8);
	post_send(a, 0, 0, 8);
	UNTIL (!ibv_start_poll(b->cq_ex, &(struct ibv_poll_cq_attr){ 0 }))
		;
	OK(sefadv_wc_read_sgid(b->cq_ex, &gid));
	ibv_end_poll(b->cq_ex);
	OK(memcmp(gid.raw, a->gid.raw, sizeof(gid.raw)));
}

static void post_unregistered(struct node *a, struct node *b, enum ibv_wr_opcode opcode,
			      void *local)
{
	post(a, (struct request){ opcode, 0, local, MIB, SEFADV_LKEY_UNREGISTERED, false, b->memory,
				  b->mr->rkey });
}

TEST(unregistered_buffers)
{
	char *buffer = pages(MIB);
	struct node *a, *b;
	long pinned;
	int status;

	open_pair(&a, &b, (struct shape){ 0 });
	pinned = process_status("VmPin");
	fill(b->memory, MIB, 1);
	post_unregistered(a, b, IBV_WR_RDMA_READ, buffer);
	COMPLETES(a, OK);
	CHECK(holds(buffer, MIB, 1));
	EQUAL(process_status("VmPin"), pinned);

	fill(buffer, MIB, 2);
	OK(mprotect(buffer, MIB, PROT_READ));
	post_unregistered(a, b, IBV_WR_RDMA_READ, buffer);
	COMPLETES(a, LOCAL_BAD_KEY);
	post_unregistered(a, b, IBV_WR_RDMA_WRITE, buffer);
	COMPLETES(a, OK);
	CHECK(holds(b->memory, MIB, 2));
	post_unregistered(a, b, IBV_WR_RDMA_WRITE, NULL);
	COMPLETES(a, LOCAL_BAD_KEY);

	/* A child has none of the rings, and takes nothing from its parent. */
	if (!fork())
		_exit(0);
	wait(&status);
	limit_memlock(pinned * KIB + MIB / 2);
	post_unregistered(a, b, IBV_WR_RDMA_WRITE, buffer);
	COMPLETES(a, LOCAL_MEMLOCK);
	EQUAL(process_status("VmPin"), pinned);
}

TEST(the_same_host_path_can_be_switched_off)
{
	for (uint32_t flags = 0; flags <= SEFADV_QP_NO_LOCAL_PATH;
	     flags += SEFADV_QP_NO_LOCAL_PATH) {
		struct node *a = node_open((struct shape){ .flags = flags });
		uint64_t before = port_counter(1, "same_host_wrs");

		node_aim(a, a);
		fill(a->memory, MIB, 1);
		post(a, (struct request){ IBV_WR_RDMA_WRITE, 0, a->memory, MIB, 0, false,
					  a->memory + MIB, a->mr->rkey });
		COMPLETES(a, OK);
		CHECK(holds(a->memory + MIB, MIB, 1));
		EQUAL(port_counter(1, "same_host_wrs") - before, !flags);
	}
}

TEST(only_signalled_requests_and_failures_are_reported)
{
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	for (uint32_t bad = 0; bad < 2; bad++) {
		ibv_wr_start(a->qp_ex);
		a->qp_ex->wr_flags = 0;
		ibv_wr_rdma_write(a->qp_ex, b->mr->rkey ^ bad, (uintptr_t)b->memory);
		ibv_wr_set_sge(a->qp_ex, a->mr->lkey, (uintptr_t)a->memory, 8);
		ibv_wr_set_ud_addr(a->qp_ex, a->ah, a->peer_qp, QKEY);
		OK(ibv_wr_complete(a->qp_ex));
	}
	COMPLETES(a, REMOTE_BAD_KEY);
	stays_quiet(a);
}

TEST(a_batch_takes_one_kick)
{
	struct node *a, *b;
	uint64_t kicks;

	open_pair(&a, &b, (struct shape){ 0 });
	kicks = port_counter(1, "doorbells");
	ibv_wr_start(a->qp_ex);
	for (int i = 0; i < 200; i++)
		build(a, (struct request){ IBV_WR_RDMA_WRITE, 0, a->memory, 8, 0, false, b->memory,
					   b->mr->rkey });
	OK(ibv_wr_complete(a->qp_ex));
	for (int i = 0; i < 200; i++)
		COMPLETES(a, OK);
	EQUAL(port_counter(1, "doorbells") - kicks, 1);
}

TEST(a_region_ends_with_its_mapping_if_asked_to)
{
	struct sefadv_mr_attr attr = { SEFADV_MR_UNTIL_UNMAPPED };
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	for (int discard = 0; discard < 2; discard++) {
		char *window = pages(2 * PAGE);
		struct ibv_mr *mr =
			sefadv_reg_mr(b->pd, window, 2 * PAGE, ALL_ACCESS, &attr, sizeof(attr));
		struct request write = { IBV_WR_RDMA_WRITE, 0, a->memory, 8, .remote = window };

		CHECK(mr);
		write.rkey = mr->rkey;
		OK(mprotect(window, 2 * PAGE, PROT_READ));
		post(a, write);
		COMPLETES(a, OK);
		OK(discard ? madvise(window + PAGE, PAGE, MADV_DONTNEED)
			   : munmap(window + PAGE, PAGE));
		post(a, write);
		COMPLETES(a, REMOTE_BAD_KEY);
		post(b, (struct request){ IBV_WR_SEND, 0, window, 8, mr->lkey });
		COMPLETES(b, LOCAL_BAD_KEY);
		OK(ibv_dereg_mr(mr));
	}
}
