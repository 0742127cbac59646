// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Queues and their states, on both link types. */
#include "node.h"

#include <infiniband/efadv.h>
#include <poll.h>
#include <unistd.h>

TEST(unreliable_sends_land_after_a_gap)
{
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ .unreliable = true });
	post_send(a, 1, 0, 10);
	COMPLETES(a, OK);
	stays_quiet(b);
	fill(a->memory, 4096, 1);
	post_receive(b, 0, 0, 4096 + SEFA_UD_GAP);
	post_send(a, 2, 0, 4096);
	COMPLETES(a, OK);
	EQUAL(COMPLETES(b, OK).byte_len, 4096 + SEFA_UD_GAP);
	CHECK(holds(b->memory + SEFA_UD_GAP, 4096, 1));
	stays_quiet(b);
}

TEST(a_send_waits_for_a_receive_and_holds_up_no_other)
{
	struct node *a, *b, *other, *to_other;

	open_pair(&a, &b, (struct shape){ 0 });
	other = node_clone(b);
	to_other = node_clone(a);
	to_other->peer_qp = other->qp->qp_num;
	for (int i = 0; i < 200; i++)
		post_send(a, 1, 0, 100);
	stays_quiet(a);
	post_receive(other, 0, 0, 100);
	post_send(to_other, 2, 0, 100);
	EQUAL(COMPLETES(a, OK).wr_id, 2);
	for (int i = 0; i < 200; i++)
		post_receive(b, 0, 0, 100);
	for (int i = 0; i < 200; i++)
		EQUAL(COMPLETES(a, OK).wr_id, 1);
	stays_quiet(a);
}

TEST(rnr_retry_is_a_count)
{
	for (unsigned int retries = 0; retries < 7; retries += 3) {
		struct node *a, *b;
		uint64_t before;

		open_pair(&a, &b, (struct shape){ .rnr_retry = 1 + retries });
		before = port_counter(b->shape.host, "refused_messages");
		post_send(a, 0, 0, 8);
		EQUAL(COMPLETES(a, REMOTE_RNR).status, IBV_WC_RNR_RETRY_EXC_ERR);
		EQUAL(port_counter(b->shape.host, "refused_messages") - before, 1 + retries);
	}
}

TEST(a_full_cq_loses_nothing)
{
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ .cq_depth = 4 });
	for (int i = 0; i < 200; i++) {
		post_receive(b, i, 0, 8);
		post_send(a, i, 0, 8);
	}
	usleep(200000);
	for (int side = 0; side < 2; side++) {
		bool seen[200] = { 0 };

		for (int i = 0; i < 200; i++) {
			uint64_t id = COMPLETES(side ? a : b, OK).wr_id;

			CHECK(id < 200 && !seen[id]);
			seen[id] = true;
		}
		stays_quiet(side ? a : b);
	}
}

/* libefa publishes no count if the last ibv_next_poll of a round finds nothing. */
TEST(a_cq_that_is_always_drained_never_fills)
{
	for (unsigned int depth = 1; depth <= 256; depth *= 16) {
		struct node *a, *b;

		open_pair(&a, &b, (struct shape){ .cq_depth = depth });
		for (uint64_t id = 0; id < 3 * depth + 5; id++) {
			post_receive(b, id, 0, 8);
			post_send(a, 0, 0, 8);
			COMPLETES(a, OK);
			UNTIL (!ibv_start_poll(b->cq_ex, &(struct ibv_poll_cq_attr){ 0 }))
				;
			EQUAL(b->cq_ex->wr_id, id);
			EQUAL(ibv_next_poll(b->cq_ex), ENOENT);
			ibv_end_poll(b->cq_ex);
		}
	}
}

static bool has_event(struct node *node, int milliseconds)
{
	return poll(&(struct pollfd){ node->channel->fd, POLLIN, 0 }, 1, milliseconds);
}

/* Arming and then polling overwrites EFA's arm bit. */
TEST(no_event_is_lost)
{
	struct node *a, *b;
	struct ibv_cq *cq;
	void *context;

	open_pair(&a, &b, (struct shape){ .events = true });
	OK(ibv_req_notify_cq(b->cq, 0));
	CHECK(!has_event(b, 50));
	for (int i = 0; i < 300; i++) {
		post_receive(b, i, 0, 8);
		post_send(a, i, 0, 8);
		CHECK(has_event(b, PATIENCE * 1000));
		OK(ibv_get_cq_event(b->channel, &cq, &context));
		CHECK(cq == b->cq);
		ibv_ack_cq_events(cq, 1);
		OK(ibv_req_notify_cq(cq, 0));
		EQUAL(COMPLETES(b, OK).wr_id, i);
		COMPLETES(a, OK);
	}
	CHECK(!has_event(b, 100));
}

TEST(the_error_state_flushes_both_queues)
{
	struct node *a, *b;
	uint64_t sum = 0;

	open_pair(&a, &b, (struct shape){ 0 });
	for (int i = 0; i < 20; i++) {
		post_send(a, 1ull << i, 0, 8);
		post_receive(a, 1ull << (20 + i), 0, 8);
	}
	node_set_state(a, IBV_QPS_ERR);
	for (int i = 0; i < 40; i++)
		sum += COMPLETES(a, FLUSHED).wr_id;
	EQUAL(sum, (1ull << 40) - 1);
	stays_quiet(a);
	post_send(b, 0, 0, 8);
	COMPLETES(b, REMOTE_BAD_QP);
}

TEST(reset_starts_the_rings_again)
{
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < 37; i++) {
			fill(a->memory, 64, i);
			post_receive(b, i, 0, 64);
			post_send(a, i, 0, 64);
			COMPLETES(a, OK);
			EQUAL(COMPLETES(b, OK).wr_id, i);
			CHECK(holds(b->memory, 64, i));
		}
		node_set_state(a, IBV_QPS_RESET);
		node_set_state(b, IBV_QPS_RESET);
		node_start(a);
		node_start(b);
	}
}

TEST(reset_and_destroy_end_stuck_sends_in_silence)
{
	struct node *a, *b, *clone;

	open_pair(&a, &b, (struct shape){ .depth = 1024 });
	clone = node_clone(a);
	for (int i = 0; i < 1024; i++) {
		post_send(a, i, 0, 8);
		post_send(clone, i, 0, 8);
	}
	node_set_state(a, IBV_QPS_RESET);
	OK(ibv_destroy_qp(clone->qp));
	stays_quiet(a);
	post_receive(b, 0, 0, 8);
	stays_quiet(b);
}

TEST(a_drained_queue_keeps_its_requests)
{
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	post_receive(b, 0, 0, 8);
	node_set_state(a, IBV_QPS_SQD);
	post_send(a, 0, 0, 8);
	stays_quiet(b);
	node_set_state(a, IBV_QPS_RTS);
	COMPLETES(a, OK);
	COMPLETES(b, OK);
}

TEST(destroying_an_ah_flushes_its_requests)
{
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	post_send(a, 0, 0, 8);
	stays_quiet(a);
	OK(ibv_destroy_ah(a->ah));
	COMPLETES(a, FLUSHED);
}

static uint16_t number_of(const struct node *node, struct ibv_ah *ah)
{
	struct efadv_ah_attr attr;

	if (node->native)
		return sefadv_ah_number(ah);
	OK(efadv_query_ah(ah, &attr, sizeof(attr)));
	return attr.ahn;
}

static uint16_t sender_number(struct node *from, struct node *to)
{
	post_receive(to, 0, 0, 8);
	post_send(from, 0, 0, 8);
	COMPLETES(from, OK);
	return COMPLETES(to, OK).slid;
}

TEST(a_pd_has_one_ah_number_for_each_gid)
{
	struct node *a, *b;
	struct ibv_ah *again;

	open_pair(&a, &b, (struct shape){ 0 });
	again = make_ah(b->pd, a->gid);
	EQUAL(number_of(b, again), number_of(b, b->ah));
	a->gid.raw[15] ^= 0x40;
	CHECK(number_of(b, make_ah(b->pd, a->gid)) != number_of(b, again));
	OK(ibv_destroy_ah(b->ah));
	EQUAL(sender_number(a, b), number_of(b, again));
	OK(ibv_destroy_ah(again));
	a->gid.raw[15] ^= 0x40;
	make_ah(ibv_alloc_pd(b->context), a->gid);
	EQUAL(sender_number(a, b), SEFA_AH_NONE);
}

TEST(qp_numbers_come_back_late)
{
	struct node *a = node_open((struct shape){ .depth = 1 });
	bool *used = pages(1 << 16);

	/* On link type efa they all take one slot, which has 256 numbers. */
	for (int i = 0; i < (a->native ? 300 : 255); i++) {
		struct node *clone = node_clone(a);

		CHECK(clone->qp->qp_num < 1 << 16 && !used[clone->qp->qp_num]);
		CHECK((clone->qp->qp_num ^ a->qp->qp_num) % 256 || a->native);
		used[clone->qp->qp_num] = true;
		OK(ibv_destroy_qp(clone->qp));
	}
}

/* libefa finds a QP by the low 8 bits of its number. */
TEST(a_slot_is_used_again_unless_a_cqe_may_name_it)
{
	struct node *a, *b, *clone;
	uint32_t number;

	open_pair(&a, &b, (struct shape){ 0 });
	clone = node_clone(a);
	number = clone->qp->qp_num;
	OK(ibv_destroy_qp(clone->qp));
	clone = node_clone(a);
	CHECK(clone->qp->qp_num != number);
	EQUAL((clone->qp->qp_num - number) % 256, a->native ? 1 : 0);

	number = clone->qp->qp_num;
	post_receive(b, 0, 0, 8);
	post_send(clone, 0, 0, 8);
	COMPLETES(b, OK);
	stays_quiet(b);
	OK(ibv_destroy_qp(clone->qp));
	CHECK((node_clone(a)->qp->qp_num - number) % 256);
}

/* A timer polls for a fast poster. That must stop, and doorbells must be heard again. */
TEST(an_idle_device_runs_no_timer)
{
	struct node *a, *b;
	uint64_t starts, runs;

	open_pair(&a, &b, (struct shape){ 0 });
	starts = port_counter(1, "doorbell_watch_events");
	UNTIL (port_counter(1, "doorbell_watch_events") >= starts + 5) {
		for (int i = 0; i < 250; i++)
			post_receive(b, 0, 0, 8);
		for (int i = 0; i < 250; i++)
			post_send(a, 0, 0, 8);
		for (int i = 0; i < 250; i++) {
			COMPLETES(a, OK);
			COMPLETES(b, OK);
		}
	}
	/* A connection gives its spare memory back after a second. */
	sleep(2);
	runs = port_counter(1, "timer_runs");
	sleep(1);
	EQUAL(port_counter(1, "timer_runs"), runs);
	sender_number(a, b);
}
