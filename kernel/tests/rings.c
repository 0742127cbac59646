// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The three rings, against a process that keeps to the rules and one that does not. */
#include <linux/delay.h>

#include "../nic/responder/rq.h"
#include "../nic/link/transmit.h"
#include "../nic/requester/ring.h"
#include "fixture.h"

static struct sefa_fixture *running(struct kunit *test)
{
	struct sefa_fixture *f = test->priv;

	f->qp->rnr_retry = 0;
	sefa_qp_set_mode(f->qp, SEFA_QP_RUNNING);
	return f;
}

static struct sefa_wqe *write_send(struct sefa_fixture *f, u16 position)
{
	struct sefa_wqe *wqe = &f->sq[position % SEFA_TEST_DEPTH];

	*wqe = (struct sefa_wqe){
		.req_id = position,
		.ctrl1 = SEFA_WQE_META | SEFA_WQE_INLINE,
		.dest_qpn = f->qp->number,
		.length = 8,
		.ah = f->self->number,
	};
	return wqe;
}

static void run(struct sefa_fixture *f, enum sefa_doorbell_source doorbell)
{
	sefa_sq_run(f->qp, &(struct sefa_pass){ .context = SEFA_IN_WORKER, .doorbell = doorbell });
}

static void ring(struct sefa_fixture *f, u32 producer)
{
	f->sq_doorbell.producer = cpu_to_le32(producer);
	run(f, SEFA_READ_WORD);
}

static void post_receive(struct sefa_fixture *f, u16 position, u16 length, u32 flags)
{
	f->rq[position % SEFA_TEST_DEPTH] = (struct sefa_recv_desc){
		.addr = SEFA_TEST_IOVA,
		.req_id = position,
		.length = length,
		.ctrl = f->mr->keys[SEFA_LKEY].name.value | flags,
	};
	f->rq_doorbell.producer = cpu_to_le32((u16)(position + 1));
}

static void counters_wrap_at_16_bits(struct kunit *test)
{
	struct sefa_fixture *f = running(test);
	u16 position = U16_MAX - 5;
	u32 i;

	f->qp->sq->accepted = position;
	f->qp->sq->consumer = position;
	f->qp->rq->consumer = position;
	for (i = 0; i < 2 * SEFA_TEST_DEPTH; i++, position++) {
		const struct sefa_cqe *pair = &f->cqes[2 * i % SEFA_TEST_DEPTH];
		u8 phase = 2 * i / SEFA_TEST_DEPTH % 2 ? 0 : SEFA_CQE_PHASE;

		post_receive(f, position, 8, SEFA_RECV_LAST);
		write_send(f, position);
		ring(f, (u16)(position + 1));
		KUNIT_ASSERT_EQ(test, f->cq.producer, 2 * i + 2);
		KUNIT_EXPECT_EQ(test, pair[0].flags, SEFA_CQE_RECV_QUEUE | phase);
		KUNIT_EXPECT_EQ(test, pair[1].flags, SEFA_CQE_SEND_QUEUE | phase);
		KUNIT_EXPECT_EQ(test, pair[0].req_id, position);
		KUNIT_EXPECT_EQ(test, pair[1].req_id, position);
		KUNIT_EXPECT_EQ(test, pair[1].status, SEFA_STATUS_OK);
		f->cq_doorbell.consumer = cpu_to_le32(2 * i + 2);
	}
}

static void false_producers_are_ignored(struct kunit *test)
{
	struct sefa_fixture *f = running(test);

	write_send(f, 0);
	ring(f, SEFA_TEST_DEPTH + 1);
	ring(f, U16_MAX);
	KUNIT_EXPECT_EQ(test, f->cq.producer, 0);
	post_receive(f, SEFA_TEST_DEPTH, 8, SEFA_RECV_LAST);
	ring(f, 1);
	ring(f, 0);
	KUNIT_EXPECT_EQ(test, f->cq.producer, 1);
	KUNIT_EXPECT_EQ(test, f->cqes[0].status, SEFA_STATUS_REMOTE_RNR);
}

static void marks_are_taken_once_up_to_the_first_gap(struct kunit *test)
{
	struct sefa_fixture *f = running(test);
	u16 i;

	for (i = 0; i < 4; i++)
		write_send(f, i);
	f->sq[2].ctrl1 = 0;
	run(f, SEFA_READ_MARKS);
	run(f, SEFA_READ_MARKS);
	KUNIT_EXPECT_EQ(test, f->cq.producer, 2);
	KUNIT_EXPECT_EQ(test, f->sq[0].ctrl1 | f->sq[1].ctrl1, 0);
}

static void a_bad_wqe_gets_its_status(struct kunit *test)
{
	static const u8 statuses[] = {
		SEFA_STATUS_LOCAL_UNSUPPORTED, SEFA_STATUS_LOCAL_UNSUPPORTED,
		SEFA_STATUS_LOCAL_UNSUPPORTED, SEFA_STATUS_LOCAL_BAD_LENGTH,
		SEFA_STATUS_LOCAL_BAD_AH,
	};
	struct sefa_fixture *f = running(test);
	int i;

	write_send(f, 0)->ctrl1 |= SEFA_WQE_OP_MASK;
	write_send(f, 1)->ctrl1 |= SEFA_OP_READ;
	write_send(f, 2)->ctrl1 &= ~SEFA_WQE_INLINE;
	write_send(f, 3)->length = sizeof(f->sq->sge) + 1;
	write_send(f, 4)->ah = SEFA_AH_NONE;
	ring(f, ARRAY_SIZE(statuses));
	KUNIT_ASSERT_EQ(test, f->cq.producer, ARRAY_SIZE(statuses));
	for (i = 0; i < ARRAY_SIZE(statuses); i++)
		KUNIT_EXPECT_EQ(test, f->cqes[i].status, statuses[f->cqes[i].req_id]);
}

static void a_receive_ends_at_its_last_or_third_descriptor(struct kunit *test)
{
	struct sefa_fixture *f = running(test);

	post_receive(f, 0, 3, SEFA_RECV_FIRST);
	post_receive(f, 1, 3, SEFA_RECV_FIRST);
	write_send(f, 0);
	ring(f, 1);
	KUNIT_EXPECT_EQ(test, f->cqes[0].status, SEFA_STATUS_REMOTE_RNR);
	post_receive(f, 2, 2, 0);
	post_receive(f, 3, 8, SEFA_RECV_LAST);
	write_send(f, 1);
	write_send(f, 2);
	ring(f, 3);
	KUNIT_ASSERT_EQ(test, f->cq.producer, 5);
	KUNIT_EXPECT_EQ(test, f->cqes[1].req_id, 0);
	KUNIT_EXPECT_EQ(test, f->cqes[3].req_id, 3);
}

static void a_process_that_never_polls_holds_one_queue_of_completions(struct kunit *test)
{
	struct sefa_fixture *f = running(test);
	u16 i;

	/* Ahead of the producer, so false. */
	f->cq_doorbell.consumer = cpu_to_le32(1000);
	for (i = 0; i < 5 * SEFA_TEST_DEPTH; i++) {
		write_send(f, i);
		ring(f, i + 1);
	}
	KUNIT_EXPECT_EQ(test, f->cq.producer, SEFA_TEST_DEPTH);
	KUNIT_EXPECT_EQ(test, sefa_cq_backlog(&f->cq), SEFA_TEST_DEPTH);
	KUNIT_EXPECT_EQ(test, f->cqes[0].req_id, 0);
	sefa_cq_reads_at(&f->cq, 3);
	KUNIT_EXPECT_EQ(test, f->cq.producer, SEFA_TEST_DEPTH + 3);
	KUNIT_EXPECT_EQ(test, f->cqes[0].req_id, SEFA_TEST_DEPTH);
}

static void ignore_reader(struct sefa_cq *cq)
{
}

static void a_reader_that_arms_in_mid_poll_loses_nothing(struct kunit *test)
{
	struct sefa_fixture *f = running(test);
	u32 producer;
	u16 i;

	f->cq.locate_reader = ignore_reader;
	write_send(f, 0);
	ring(f, 1);
	/* It counts the first entry, and is still reading that when the ring fills. */
	f->cq_doorbell.consumer = cpu_to_le32(1);
	for (i = 1; i < 2 * SEFA_TEST_DEPTH; i++) {
		write_send(f, i);
		ring(f, i + 1);
	}
	producer = f->cq.producer;
	/* A reader that has stored its count is asked only once the timer has found it stalled. */
	for (i = 0; i < 1000 && !sefa_counter_read(f->nic, SEFA_CQ_LOCATES); i++)
		msleep(20);
	KUNIT_EXPECT_GT(test, sefa_counter_read(f->nic, SEFA_CQ_LOCATES), 0);
	sefa_cq_reads_at(&f->cq, 0);
	KUNIT_EXPECT_EQ(test, f->cq.producer, producer);
	KUNIT_EXPECT_EQ(test, f->cqes[1].req_id, 1);
	sefa_cq_reads_at(&f->cq, producer % SEFA_TEST_DEPTH);
	KUNIT_EXPECT_GT(test, f->cq.producer, producer);
}

/* Each peer is sent a greeting, for which there is no route. */
static void a_softirq_has_one_budget_for_all_peers(struct kunit *test)
{
	struct sefa_pass pass = {
		.context = SEFA_IN_SOFTIRQ,
		.doorbell = SEFA_READ_WORD,
		.batches = SEFA_SEND_BUDGET - 3,
	};
	struct sefa_ah *ahs[SEFA_TEST_DEPTH];
	struct sefa_fixture *f = running(test);
	u16 i;

	for (i = 0; i < SEFA_TEST_DEPTH; i++) {
		struct in6_addr gid = { .s6_addr = { 0xfe, 0x80, [15] = i } };

		ahs[i] = sefa_pd_get_ah(&f->pd, &gid);
		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, ahs[i]);
		write_send(f, i)->ah = ahs[i]->number;
	}
	f->sq_doorbell.producer = cpu_to_le32(SEFA_TEST_DEPTH);
	sefa_sq_run(f->qp, &pass);
	KUNIT_EXPECT_EQ(test, pass.batches, SEFA_SEND_BUDGET);
	KUNIT_EXPECT_GE(test, sefa_counter_read(f->nic, SEFA_DEFERRED_SENDS), SEFA_TEST_DEPTH - 3);
	for (i = 0; i < SEFA_TEST_DEPTH; i++)
		sefa_pd_put_ah(&f->pd, ahs[i]);
}

/* Rings in a hurry for one send, which fails at once. Returns the length of the streak. */
static u32 ring_with_others_active(struct sefa_fixture *f, u16 position, int others)
{
	struct sefa_sq *sq = f->qp->sq;

	write_send(f, position);
	f->sq_doorbell.producer = cpu_to_le32(position + 1);
	sq->polling.hurried_until = U64_MAX;
	atomic_add(others, &sq->active);
	sefa_doorbell_ring(f->qp, SEFA_IN_WORKER, SEFA_READ_WORD, ktime_get_ns());
	atomic_sub(others, &sq->active);
	return sq->polling.streak;
}

static void a_process_that_awaits_every_request_is_not_hurried(struct kunit *test)
{
	struct sefa_fixture *f = running(test);

	/* As many are active as the doorbell started. */
	KUNIT_EXPECT_EQ(test, ring_with_others_active(f, 0, 1), 0);
	KUNIT_EXPECT_EQ(test, ring_with_others_active(f, 1, 2), 1);
	/* As on the same host, where a request ends before its doorbell returns. */
	KUNIT_EXPECT_EQ(test, ring_with_others_active(f, 2, 0), 2);
}

static void polling_that_did_not_pay_is_tried_again_later(struct kunit *test)
{
	struct sefa_fixture *f = running(test);
	struct sefa_polling *polling = &f->qp->sq->polling;
	u16 i;

	polling->backoff = 20;
	/* So that it stays recent, however slow the machine. */
	polling->stopped_at = ktime_get_ns() + 100 * NSEC_PER_SEC;
	for (i = 0; i < SEFA_TEST_DEPTH - 1; i++)
		ring_with_others_active(f, i, 0);
	KUNIT_EXPECT_EQ(test, sefa_counter_read(f->nic, SEFA_POLLING_STARTS), 0);
	polling->stopped_at = 0;
	ring_with_others_active(f, i, 0);
	KUNIT_EXPECT_EQ(test, sefa_counter_read(f->nic, SEFA_POLLING_STARTS), 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(counters_wrap_at_16_bits),
	KUNIT_CASE(false_producers_are_ignored),
	KUNIT_CASE(marks_are_taken_once_up_to_the_first_gap),
	KUNIT_CASE(a_bad_wqe_gets_its_status),
	KUNIT_CASE(a_receive_ends_at_its_last_or_third_descriptor),
	KUNIT_CASE(a_process_that_never_polls_holds_one_queue_of_completions),
	KUNIT_CASE(a_reader_that_arms_in_mid_poll_loses_nothing),
	KUNIT_CASE(a_softirq_has_one_budget_for_all_peers),
	KUNIT_CASE(a_process_that_awaits_every_request_is_not_hurried),
	KUNIT_CASE(polling_that_did_not_pay_is_tried_again_later),
	{}
};

SEFA_TEST_SUITE(rings, cases);
