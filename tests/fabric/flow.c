// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Flow control: floods, peers that are slow or have stopped, and cancelling. */
#include "side.h"

static struct side *a, *b;

/* Takes the completions that there are now, which must be successes. */
static size_t reap(struct side *side)
{
	struct fi_cq_tagged_entry entries[64];
	size_t total = 0;
	ssize_t count;

	while ((count = fi_cq_read(side->cq, entries, ARRAY_SIZE(entries))) > 0)
		total += count;
	EQUAL(count, -FI_EAGAIN);
	return total;
}

static void receive_number(uint64_t tag)
{
	uint64_t number = ~tag;

	POST(fi_trecv(b->ep, &number, sizeof(number), NULL, b->peer, tag, 0, NULL));
	SUCCEEDS(b);
	EQUAL(number, tag);
}

/* Sends each number under its own tag. Returns once the last, which is received, has arrived. */
static size_t flood(size_t count)
{
	uint64_t *numbers = pages(count * sizeof(*numbers));
	size_t completed = 0;

	for (size_t i = 0; i < count; i++) {
		numbers[i] = i;
		POST(fi_tsend(a->ep, numbers + i, sizeof(*numbers), NULL, a->peer, i, NULL));
		if (i % 64 == 0) {
			progress();
			completed += reap(a);
		}
	}
	receive_number(count - 1);
	return completed;
}

/* The argument is the number of messages. */
TEST(a_flood_is_received_in_any_order)
{
	size_t count = strtoul(test_argument, NULL, 10), completed, before;
	uint64_t requests;

	OK(setenv("FI_SEFA_UNEXPECTED_SIZE", "100000", 1));
	open_pair(&a, &b, (struct plan){ 0 });
	before = heap_bytes();
	completed = flood(count);
	CHECK(completed < count / 2);
	for (size_t i = count - 2; i > count - 200; i--)
		receive_number(i);
	CHECK(heap_bytes() - before < 2 * 256 * count + 256 * KIB);

	/* The rest are fetched ahead of their receives, and so together. */
	requests = port_counter(1, "send_wrs");
	for (size_t i = 0; i <= count - 200; i++) {
		receive_number(i);
		if (i % 64 == 0)
			completed += reap(a);
	}
	UNTIL ((completed += reap(a)) == count)
		progress();
	CHECK(port_counter(1, "send_wrs") - requests < count / 4);
}

TEST(what_waits_costs_at_most_256_bytes_on_each_side)
{
	enum {
		COUNT = 8000
	};
	size_t before;

	OK(setenv("FI_SEFA_UNEXPECTED_SIZE", "0", 1));
	OK(setenv("FI_SEFA_LINGER", "0", 1));
	open_pair(&a, &b, (struct plan){ .bind_flags = FI_SELECTIVE_COMPLETION });
	OK(fi_control(&b->ep->fid, FI_SETOPSFLAG, &(uint64_t){ FI_RECV | FI_COMPLETION }));
	before = heap_bytes();
	flood(COUNT);
	/* These build an index of each queue. */
	for (int i = 2; i < 5; i++)
		receive_number(COUNT - i);
	for (int i = 0; i < COUNT; i++)
		POST(fi_trecv(a->ep, NULL, 0, NULL, a->peer, i, 0, NULL));
	POST(fi_tinject(b->ep, NULL, 0, b->peer, COUNT - 1));
	stays_quiet(a);
	CHECK(heap_bytes() - before > 3 * 150 * COUNT);
	CHECK(heap_bytes() - before <= 3 * 256 * COUNT);

	before = heap_bytes();
	side_stop(b);
	/* An endpoint's own memory is less than this. */
	CHECK(before - heap_bytes() <= 256 * COUNT + 128 * KIB);
}

/* Returns how many completed though their target does not poll. */
static size_t send_until_stuck(const char *bytes, size_t size, size_t count, fi_addr_t to)
{
	size_t completed = 0;

	for (size_t i = 0; i < count; i++)
		POST(fi_send(a->ep, bytes, size, NULL, to, CONTEXT(i + 1)));
	FOR_SECONDS (0.01)
		completed += reap(a);
	return completed;
}

/* The argument is the number of peers. */
TEST(stopped_peers_hold_nothing_that_another_needs)
{
	enum {
		SIZE = 64 << 10,
		EACH = 20
	};
	size_t count = strtoul(test_argument, NULL, 10), completed = 0;
	struct side **stopped = pages(count * sizeof(struct side *));
	char *out = pages(SIZE), *in = pages(SIZE);
	uint64_t retries = port_counter(1, "rnr_retries"), copied;
	fi_addr_t healthy;

	OK(setenv("FI_SEFA_RX_BUFFERS", "20", 1));
	open_pair(&a, &b, (struct plan){ 0 });
	healthy = a->peer;
	fill(out, SIZE, 1);
	for (size_t i = 0; i < count; i++) {
		stopped[i] = side_open((struct plan){ .host = 2, .shares = i ? stopped[0] : NULL });
		stopped[i]->is_paused = true;
		completed += send_until_stuck(out, SIZE, EACH, introduce(a, stopped[i]));
		EQUAL(fi_inject(a->ep, out, 8, a->peer), -FI_EAGAIN);
	}
	/* Each has had 1 MiB, less what its packets' headers count for. */
	UNTIL ((completed += reap(a)) >= count * 15)
		progress();
	stays_quiet(a);
	EQUAL(completed, count * 15);

	a->peer = healthy;
	copied = port_counter(1, "copied_wrs");
	OK(fi_tinject(a->ep, out, 8192, a->peer, 1));
	exchange(a, b, 1024);
	exchange(a, b, SIZE);
	EQUAL(port_counter(1, "copied_wrs"), copied);
	exchange(a, b, 3 * MIB);
	EQUAL(port_counter(1, "rnr_retries"), retries);

	for (size_t i = 0; i < count * EACH; i++) {
		in[SIZE - 1] = 0;
		POST(fi_recv(stopped[i / EACH]->ep, in, SIZE, NULL, FI_ADDR_UNSPEC, NULL));
		SUCCEEDS(stopped[i / EACH]);
		CHECK(i % 7 ? in[SIZE - 1] : holds(in, SIZE, 1));
	}
	UNTIL ((completed += reap(a)) == count * EACH)
		progress();
}

TEST(a_flood_of_injects_holds_up_no_other_pair)
{
	enum {
		COUNT = 600,
		SIZE = 8192
	};
	struct side *other_sender, *other_receiver;
	char *bytes = pages(SIZE);
	fi_addr_t flooded;

	OK(setenv("FI_SEFA_UNEXPECTED_SIZE", "500000", 1));
	open_pair(&a, &b, (struct plan){ 0 });
	open_pair(&other_sender, &other_receiver, (struct plan){ 0 });
	flooded = a->peer;
	for (int i = 0; i < COUNT; i++) {
		fill(bytes, SIZE, i);
		POST(fi_tinject(a->ep, bytes, SIZE, flooded, i));
	}
	stays_quiet(a);

	/* Neither needs a further call, nor a receive. */
	OK(fi_tinject(a->ep, bytes, SIZE, introduce(a, other_receiver), 0));
	introduce(other_sender, b);
	for (int i = 0; i < 10; i++) {
		POST(fi_send(other_sender->ep, bytes, SIZE, NULL, other_sender->peer, NULL));
		SUCCEEDS(other_sender);
	}
	for (int i = COUNT - 1; i >= 0; i--) {
		POST(fi_trecv(b->ep, bytes, SIZE, NULL, b->peer, i, 0, NULL));
		SUCCEEDS(b);
		CHECK(holds(bytes, SIZE, i));
	}
}

TEST(injects_wait_for_a_receiver_that_is_only_slow)
{
	enum {
		SIZE = 8192
	};
	char *bytes = pages(SIZE);
	int sent = 0, received = 0;

	OK(setenv("FI_SEFA_UNEXPECTED_SIZE", "500000", 1));
	open_pair(&a, &b, (struct plan){ 0 });
	for (; received < 300; received++) {
		for (int i = 0; i < 10; i++)
			sent += !fi_tinject(a->ep, bytes, SIZE, a->peer, 0);
		POST(fi_trecv(b->ep, bytes, SIZE, NULL, b->peer, 0, 0, NULL));
		SUCCEEDS(b);
		progress();
	}
	/* The room on both sides comes to 150 of them, and without a limit it would be 2,700. */
	CHECK(sent - received > 100 && sent - received < 1000);

	/* Once it stops matching, it may be waiting for this one. */
	POST(fi_trecv(b->ep, bytes, SIZE, NULL, b->peer, 1, 0, NULL));
	for (int i = 0; i < 100; i++)
		POST(fi_tinject(a->ep, bytes, SIZE, a->peer, i == 99));
	SUCCEEDS(b);
}

TEST(a_stopped_sender_gives_the_pin_budget_back)
{
	char *out = pages(4 * MIB), *in = pages(4 * MIB);
	long idle;

	limit_memlock(8 * MIB);
	open_pair(&a, &b, (struct plan){ 0 });
	idle = process_status("VmPin");
	fill(out, 4 * MIB, 1);
	POST(fi_send(a->ep, out, 4 * MIB, NULL, a->peer, NULL));
	stays_quiet(b);
	a->is_paused = true;
	POST(fi_recv(b->ep, in, 4 * MIB, NULL, b->peer, NULL));
	CHECK(process_status("VmPin") > idle + 512);
	UNTIL (process_status("VmPin") == idle)
		progress();
	a->is_paused = false;
	SUCCEEDS(b);
	SUCCEEDS(a);
	CHECK(holds(in, 4 * MIB, 1));
}

TEST(short_messages_share_work_requests)
{
	enum {
		COUNT = 200,
		ROOM = 1024
	};
	char *out = pages(COUNT * ROOM), *in = pages(ROOM);
	uint64_t requests;

	open_pair(&a, &b, (struct plan){ 0 });
	requests = port_counter(1, "send_wrs");
	for (int i = 0; i < COUNT; i++) {
		struct fi_msg msg = { &(struct iovec){ out + i * ROOM, i * 37 % ROOM }, NULL, 1,
				      a->peer };

		fill(out + i * ROOM, ROOM, i);
		OK(fi_sendmsg(a->ep, &msg, i < COUNT - 1 ? FI_MORE : 0));
	}
	for (int i = 0; i < COUNT; i++) {
		POST(fi_recv(b->ep, in, ROOM, NULL, b->peer, NULL));
		EQUAL(SUCCEEDS(b).len, i * 37 % ROOM);
		CHECK(holds(in, i * 37 % ROOM, i));
		SUCCEEDS(a);
	}
	CHECK(port_counter(1, "send_wrs") - requests < COUNT / 8);
}

TEST(a_send_that_has_not_left_can_be_cancelled)
{
	enum {
		COUNT = 200,
		SIZE = 8192
	};
	char *out = pages(MIB), *in = pages(SIZE);
	struct fi_msg fenced = { &(struct iovec){ out, 1 }, NULL, 1, 0, CONTEXT(COUNT + 2) };
	const size_t cancelled[] = { COUNT - 1, COUNT + 1, COUNT + 2 };
	size_t completed;

	open_pair(&a, &b, (struct plan){ 0 });
	b->is_paused = true;
	completed = send_until_stuck(out, SIZE, COUNT, a->peer);
	POST(fi_send(a->ep, out, MIB, NULL, a->peer, CONTEXT(COUNT + 1)));
	POST(fi_sendmsg(a->ep, &fenced, FI_FENCE));
	POST(fi_send(a->ep, out, 2, NULL, a->peer, NULL));
	FOR_SECONDS (0.3)
		completed += reap(a);
	EQUAL(fi_cancel(&a->ep->fid, CONTEXT(1)), -FI_ENOENT);
	for (size_t i = 0; i < ARRAY_SIZE(cancelled); i++) {
		struct fi_cq_err_entry entry;

		OK(fi_cancel(&a->ep->fid, CONTEXT(cancelled[i])));
		while (!(entry = next_entry(a, NULL)).err)
			completed++;
		CHECK(entry.err == FI_ECANCELED && entry.flags == (FI_SEND | FI_MSG));
		EQUAL(entry.op_context, cancelled[i]);
		EQUAL(fi_cancel(&a->ep->fid, CONTEXT(cancelled[i])), -FI_ENOENT);
	}

	/* The receiver sees no gap and no error. */
	for (int i = 0; i < COUNT; i++) {
		POST(fi_recv(b->ep, in, SIZE, NULL, b->peer, NULL));
		EQUAL(SUCCEEDS(b).len, i < COUNT - 1 ? SIZE : 2);
	}
	UNTIL ((completed += reap(a)) == COUNT)
		progress();

	/* One whose RTS has left must go on. */
	POST(fi_send(a->ep, out, MIB, NULL, a->peer, CONTEXT(1)));
	EQUAL(fi_cancel(&a->ep->fid, CONTEXT(1)), -FI_ENOENT);
}
