// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Profile efa3 with max_tx_batch 4, min_sq_wr 4, sub_cqs 3 and link_speed 400. */
#include "methods.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_BATCH 4
#define SUB_CQS 3

static struct raw *a, *b;

static void start(uint32_t depth)
{
	raw_pair(&a, &b, (struct raw_shape){ .depth = depth, .sub_cqs = SUB_CQS });
	raw_start(a);
	raw_start(b);
	/* The first queue of a CQ has its first ring, which raw_completion() reads. */
	EQUAL(a->send_sub_cq, 0);
}

static void post_batch(int count)
{
	for (int i = 0; i < count; i++)
		raw_write(a, raw_wqe(a, SEFA_OP_WRITE, 8));
	raw_ring(a);
}

static void all_end_with(int count, uint8_t status)
{
	while (count--)
		EQUAL(raw_completion(a).status, status);
}

TEST(a_longer_batch_fails)
{
	start(256);
	/* Hurried doorbells are not taken for one. */
	for (int i = 0; i < 40; i++)
		post_batch(MAX_BATCH);
	all_end_with(40 * MAX_BATCH, SEFA_STATUS_OK);
	post_batch(MAX_BATCH + 1);
	all_end_with(MAX_BATCH + 1, SEFA_STATUS_LOCAL_UNSUPPORTED);
	/* Nor are those that wait for the queue to run. */
	raw_set_state(a, IBV_QPS_RESET);
	post_batch(MAX_BATCH + 2);
	post_batch(MAX_BATCH);
	post_batch(1);
	raw_start(a);
	all_end_with(MAX_BATCH + 2, SEFA_STATUS_LOCAL_UNSUPPORTED);
	all_end_with(MAX_BATCH + 1, SEFA_STATUS_OK);
}

TEST(a_send_queue_has_a_least_depth_and_no_batch_fills_it)
{
	start(4);
	post_batch(3);
	all_end_with(3, SEFA_STATUS_OK);
	post_batch(4);
	all_end_with(4, SEFA_STATUS_LOCAL_UNSUPPORTED);
	a->shape.depth = 2;
	EQUAL(raw_make_qp(a), EINVAL);
}

static int open_context(const struct raw *raw, uint32_t heeds)
{
	char response[64], path[64];
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint64_t response; /* all of struct ib_uverbs_get_context */
		struct sefa_efa_alloc_context_cmd own;
	} command = {
		{ IB_USER_VERBS_CMD_GET_CONTEXT, sizeof(command) / 4, sizeof(response) / 4 },
		(uintptr_t)response,
		{ heeds },
	};
	int file, err;

	snprintf(path, sizeof(path), "/proc/self/fd/%d", raw->context->cmd_fd);
	CHECK((file = open(path, O_RDWR)) >= 0);
	err = write(file, &command, sizeof(command)) < 0 ? errno : 0;
	close(file);
	return err;
}

TEST(a_library_that_ignores_a_limit_gets_no_context)
{
	a = raw_open((struct raw_shape){ 0 });
	EQUAL(open_context(a, SEFA_EFA_HEEDS_MAX_TX_BATCH), EOPNOTSUPP);
	EQUAL(open_context(a, SEFA_EFA_HEEDS_MIN_SQ_WR), EOPNOTSUPP);
	OK(open_context(a, SEFA_EFA_HEEDS_MAX_TX_BATCH | SEFA_EFA_HEEDS_MIN_SQ_WR));
}

TEST(each_queue_completes_in_its_own_sub_cq)
{
	const volatile struct sefa_cqe *ring;

	start(16);
	EQUAL(b->recv_sub_cq, 1);
	ring = b->cqes + b->cq_depth;
	raw_post_receive(b, raw_receive(b, KIB));
	raw_post(a, raw_wqe(a, SEFA_OP_SEND, KIB));
	OK(raw_completion(a).status);
	UNTIL (ring->flags)
		;
	EQUAL(ring->flags, SEFA_CQE_RECV_QUEUE | SEFA_CQE_PHASE);
	EQUAL(b->cqes[0].flags, 0);
	OK(raw_make_qp(b));
	EQUAL(b->send_sub_cq, 2);
	EQUAL(b->recv_sub_cq, 0);
	b->shape.sub_cqs = 1;
	EQUAL(raw_make_cq(b), EINVAL);
}

/* Polling until the CQ is empty never stores its doorbell, so each ring's reader must be found. */
TEST(libefa_drains_every_sub_cq)
{
	struct node *senders[SUB_CQS], *target;
	struct ibv_cq_ex *cq;

	open_pair(senders, &target, (struct shape){ .depth = 16, .cq_depth = 64 });
	for (int i = 1; i < SUB_CQS; i++)
		senders[i] = node_clone(senders[0]);
	cq = senders[0]->cq_ex;
	for (int round = 0; round < 12; round++) {
		uint64_t ids = 0;

		for (int i = 0; i < SUB_CQS; i++) {
			ibv_wr_start(senders[i]->qp_ex);
			for (int id = 16 * i; id < 16 * (i + 1); id++)
				build(senders[i],
				      (struct request){ IBV_WR_RDMA_READ, id, senders[0]->memory, 8,
							.remote = target->memory,
							target->mr->rkey });
			OK(ibv_wr_complete(senders[i]->qp_ex));
		}
		UNTIL (ids == (1ULL << 16 * SUB_CQS) - 1) {
			if (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){ 0 }))
				continue;
			do {
				OK(cq->status);
				CHECK(!(ids & 1ULL << cq->wr_id));
				ids |= 1ULL << cq->wr_id;
			} while (!ibv_next_poll(cq));
			ibv_end_poll(cq);
		}
	}
}

/* libefa no longer looks at a sub-CQ whose QP has gone, so its reader is never found there. */
TEST(a_sub_cq_that_was_left_unread_stops_no_other)
{
	struct node *first, *second, *target;
	struct request read = { IBV_WR_RDMA_READ, .length = 8 };

	open_pair(&first, &target, (struct shape){ .depth = 256, .cq_depth = 128 });
	second = node_clone(first);
	read.local = first->memory;
	read.remote = target->memory;
	read.rkey = target->mr->rkey;
	for (int i = 0; i < 300; i++) {
		post(first, read);
		COMPLETES(first, OK);
	}
	OK(ibv_destroy_qp(first->qp));
	for (int i = 0; i < 300; i++) {
		post(second, read);
		UNTIL (!ibv_start_poll(second->cq_ex, &(struct ibv_poll_cq_attr){ 0 }))
			;
		EQUAL(ibv_next_poll(second->cq_ex), ENOENT);
		ibv_end_poll(second->cq_ex);
	}
}

TEST(what_is_switched_off_is_refused)
{
	uint64_t word;
	struct sefa_comp_cntr_buffer buffer = { SEFA_COMP_CNTR_AT_ADDRESS, .addr = (uintptr_t)&word,
						sizeof(word) };
	struct counter_caps caps;
	uint32_t handle;

	a = raw_open((struct raw_shape){ .sub_cqs = SUB_CQS });
	EQUAL(query_counter_caps(a, &caps), EOPNOTSUPP);
	EQUAL(create_counter(a, buffer, buffer, &handle), EOPNOTSUPP);
	OK(raw_make_cq(a));
	a->shape.req_id_64 = true;
	EQUAL(raw_make_qp(a), EOPNOTSUPP);
	EQUAL(raw_make_cq(a), EOPNOTSUPP);
}

TEST(the_port_has_the_link_speed)
{
	uint64_t speed = 0;

	a = raw_open((struct raw_shape){ 0 });
	OK(query_port_speed(a, 1, &speed));
	EQUAL(speed, 4000);
	EQUAL(query_port_speed(a, 2, &speed), EINVAL);
}
