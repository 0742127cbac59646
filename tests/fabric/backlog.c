// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sends of eager size behind a backlog: they go by rendezvous, and still need no match. */
#include "side.h"

#include <pthread.h>

#define SIZE (64 * KIB)
/* Several times the credit, and the pin budget. */
#define COUNT 96

static struct side *a, *b;
static char *out, *in;

/* Each has its number as tag and context. b has seen none of them, and is left paused. */
static void send_all(uint64_t flags)
{
	OK(setenv("FI_SEFA_PIN_SIZE", "1048576", 1));
	out = pages(COUNT * SIZE);
	in = pages(COUNT * SIZE);
	fill(out, COUNT * SIZE, 1);
	open_pair(&a, &b, (struct plan){ 0 });
	/* An emulated CPU's first round trips would look like a long path, with more credit. */
	for (int i = 0; i < WARM_UP; i++)
		exchange(a, b, 8);
	b->is_paused = true;
	for (size_t i = 0; i < COUNT; i++) {
		struct iovec part = { out + i * SIZE, SIZE };
		struct fi_msg_tagged message = { &part, NULL, 1, a->peer, i, 0, CONTEXT(i + 1) };

		POST(fi_tsendmsg(a->ep, &message, flags | FI_COMPLETION));
	}
}

static void receive_one(size_t number, size_t size)
{
	POST(fi_trecv(b->ep, in + number * SIZE, size, NULL, b->peer, number, 0, CONTEXT(number)));
}

static void receive_all(void)
{
	for (size_t i = COUNT; i--;)
		receive_one(i, SIZE);
}

static void all_succeed(struct side *side)
{
	for (size_t i = 0; i < COUNT; i++)
		SUCCEEDS(side);
}

/* b has every RTS, and has begun to pull. a has had few CTSs, if any, and is left paused. */
static void begin_pulls(void)
{
	struct fi_msg_tagged last = { .addr = FI_ADDR_UNSPEC, .tag = COUNT - 1 };

	send_all(0);
	b->is_paused = false;
	a->is_paused = true;
	UNTIL (!fi_trecvmsg(b->ep, &last, FI_PEEK | FI_COMPLETION) && !next_entry(b, NULL).err)
		fi_cq_read(a->cq, NULL, 0);
}

/* Returns how many bytes went by RDMA. */
static uint64_t stream_to_receives(void)
{
	uint64_t written = port_counter(1, "rdma_write_bytes");

	send_all(0);
	receive_all();
	b->is_paused = false;
	all_succeed(a);
	all_succeed(b);
	CHECK(holds(in, COUNT * SIZE, 1));
	return port_counter(1, "rdma_write_bytes") - written;
}

TEST(a_backlog_is_written_in_place)
{
	CHECK(stream_to_receives() >= 8 * SIZE);
}

TEST(a_backlog_within_a_host_stays_eager)
{
	test_argument = "rings";
	EQUAL(stream_to_receives(), 0);
}

TEST(sends_one_at_a_time_stay_eager)
{
	uint64_t written = port_counter(2, "rdma_write_recv_bytes");

	open_pair(&a, &b, (struct plan){ 0 });
	for (size_t i = 0; i < COUNT; i++)
		exchange(a, b, SIZE);
	EQUAL(port_counter(2, "rdma_write_recv_bytes"), written);
}

TEST(a_backlog_is_delivered_without_receives)
{
	send_all(FI_DELIVERY_COMPLETE);
	b->is_paused = false;
	all_succeed(a);
	side_stop(a);
	receive_all();
	all_succeed(b);
	CHECK(holds(in, COUNT * SIZE, 1));
}

TEST(a_pull_is_no_match)
{
	send_all(FI_MATCH_COMPLETE);
	b->is_paused = false;
	FOR_SECONDS (1)
		progress();
	stays_quiet(a);
	receive_all();
	all_succeed(a);
	all_succeed(b);
	CHECK(holds(in, COUNT * SIZE, 1));
}

TEST(sends_that_wait_for_their_match_are_no_backlog)
{
	send_all(FI_MATCH_COMPLETE);
	b->is_paused = false;
	exchange(a, b, 8);
	exchange(b, a, 8);
	b->is_paused = true;
	POST(fi_send(a->ep, out, SIZE, NULL, a->peer, NULL));
	SUCCEEDS(a);
}

TEST(a_backlog_is_pulled_only_as_far_as_there_is_room)
{
	size_t before;

	OK(setenv("FI_SEFA_UNEXPECTED_SIZE", "2000000", 1));
	send_all(0);
	before = heap_bytes();
	b->is_paused = false;
	FOR_SECONDS (1)
		progress();
	CHECK(heap_bytes() < before + COUNT * SIZE * 2 / 3);
	for (size_t i = 0; i < COUNT - 8; i++) {
		receive_one(i, SIZE);
		SUCCEEDS(b);
	}
	all_succeed(a);
	for (size_t i = COUNT - 8; i < COUNT; i++) {
		receive_one(i, SIZE);
		SUCCEEDS(b);
	}
	CHECK(holds(in, COUNT * SIZE, 1));
}

TEST(a_few_receives_make_room_for_the_rest)
{
	OK(setenv("FI_SEFA_UNEXPECTED_SIZE", "5600000", 1));
	send_all(0);
	b->is_paused = false;
	FOR_SECONDS (1)
		progress();
	for (size_t i = 0; i < 12; i++)
		receive_one(i, SIZE);
	all_succeed(a);
}

TEST(another_senders_flood_leaves_room_for_the_end_of_a_backlog)
{
	struct side *flooder;

	OK(setenv("FI_SEFA_UNEXPECTED_SIZE", "300000", 1));
	send_all(0);
	flooder = side_open((struct plan){ .host = 1 });
	introduce(flooder, b);
	a->is_paused = true;
	for (size_t i = 0; i < COUNT - 2; i++)
		receive_one(i, SIZE);
	for (int i = 0; i < 8; i++) {
		POST(fi_send(flooder->ep, out, SIZE, NULL, flooder->peer, NULL));
		SUCCEEDS(flooder);
	}
	a->is_paused = b->is_paused = false;
	all_succeed(a);
}

TEST(closing_gives_a_backlog_its_grace)
{
	double began;

	begin_pulls();
	began = seconds();
	side_stop(a);
	CHECK(seconds() - began > 1.9);
}

static void *stop_side(void *side)
{
	side_stop(side);
	return NULL;
}

/* b's own backlog, to a side that never polls, keeps it closing for 2 s. */
TEST(a_closing_endpoint_refuses_a_backlog)
{
	size_t refused = 0;
	struct side *idle;
	pthread_t closer;
	fi_addr_t far;

	send_all(0);
	idle = side_open((struct plan){ .host = 1 });
	idle->is_paused = true;
	far = introduce(b, idle);
	for (size_t i = 0; i < COUNT; i++)
		OK(fi_send(b->ep, out, SIZE, NULL, far, NULL));
	OK(pthread_create(&closer, NULL, stop_side, b));
	for (size_t i = 0; i < COUNT; i++)
		refused += next_entry(a, NULL).err == FI_ECONNABORTED;
	OK(pthread_join(closer, NULL));
	CHECK(refused);
}

TEST(a_message_is_matched_while_it_is_pulled)
{
	begin_pulls();
	receive_all();
	a->is_paused = false;
	all_succeed(a);
	all_succeed(b);
	CHECK(holds(in, COUNT * SIZE, 1));
}

TEST(a_message_is_truncated_while_it_is_pulled)
{
	begin_pulls();
	for (size_t i = 0; i < COUNT; i++)
		receive_one(i, SIZE - 8);
	a->is_paused = false;
	all_succeed(a);
	for (size_t i = 0; i < COUNT; i++)
		EQUAL(ENDS(b, FI_ETRUNC).olen, 8);
	for (size_t at = 0; at < COUNT * SIZE; at += SIZE)
		CHECK(!memcmp(in + at, out + at, SIZE - 8) && is_zero(in + at + SIZE - 8, 8));
}

/* Every other one is matched before its sender goes. */
TEST(pulls_fail_when_their_sender_closes)
{
	size_t failures = 0;

	OK(setenv("FI_SEFA_LINGER", "0", 1));
	begin_pulls();
	for (size_t i = 0; i < COUNT; i += 2)
		receive_one(i, SIZE);
	side_stop(a);
	for (size_t i = 0; i < COUNT; i++) {
		struct fi_cq_err_entry entry;
		size_t at;

		if (i >= COUNT / 2)
			receive_one(2 * (i - COUNT / 2) + 1, SIZE);
		entry = next_entry(b, NULL);
		at = (uintptr_t)entry.op_context * SIZE;
		failures += !!entry.err;
		CHECK(entry.err || !memcmp(in + at, out + at, SIZE));
	}
	CHECK(failures);
}

TEST(an_endpoint_closes_while_it_pulls)
{
	size_t failures = 0;

	begin_pulls();
	for (size_t i = 0; i < COUNT; i += 2)
		receive_one(i, SIZE);
	side_stop(b);
	a->is_paused = false;
	for (size_t i = 0; i < COUNT; i++)
		failures += !!next_entry(a, NULL).err;
	CHECK(failures);
}
