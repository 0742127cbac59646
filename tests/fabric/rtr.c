// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Long messages whose receiver is ready first, and all that may take its receive instead. */
#include "side.h"

#include <sys/mman.h>
#include <sys/param.h>

#define SIZE (200 * KIB)
#define SHORT 100
#define TAG 0x70

static struct side *a, *b, *c;
static char *out, *first, *second;

static void send_from(struct side *side, size_t size, uint64_t tag)
{
	POST(fi_tsend(side->ep, out, size, NULL, side->peer, tag, NULL));
}

/* For any source, and sixteen tags. The buffer is the context. */
static void receive_into(char *buffer)
{
	POST(fi_trecv(b->ep, buffer, SIZE, NULL, FI_ADDR_UNSPEC, TAG, 0xf, buffer));
}

static void receives(char *buffer, size_t size)
{
	struct fi_cq_err_entry entry = SUCCEEDS(b);

	CHECK(entry.op_context == buffer);
	EQUAL(entry.len, size);
	CHECK(holds(buffer, size, 1) && is_zero(buffer + size, SIZE - size));
}

/* After this b expects a long message from a. c is another sender. */
static void start(void)
{
	char *buffer = pages(SIZE);

	out = pages(2 * SIZE);
	first = pages(SIZE);
	second = pages(SIZE);
	fill(out, 2 * SIZE, 1);
	open_pair(&a, &b, (struct plan){ 0 });
	c = side_open((struct plan){ .host = 1 });
	c->peer = introduce(c, b);
	receive_into(buffer);
	send_from(a, SIZE, TAG);
	SUCCEEDS(a);
	receives(buffer, SIZE);
}

/* b's message follows its RTR, so a has that afterwards. b is left paused. */
static void tell_sender(void)
{
	POST(fi_recv(a->ep, NULL, 0, NULL, a->peer, NULL));
	POST(fi_inject(b->ep, NULL, 0, b->peer));
	b->is_paused = true;
	SUCCEEDS(a);
}

static void get_ready(void)
{
	start();
	receive_into(first);
	tell_sender();
}

TEST(an_expected_message_needs_no_call_from_its_receiver)
{
	get_ready();
	send_from(a, SIZE - 1, TAG + 3);
	SUCCEEDS(a);
	CHECK(holds(first, SIZE - 1, 1));
	b->is_paused = false;
	receives(first, SIZE - 1);
}

TEST(an_idle_receiver_is_ready_for_a_while)
{
	long idle;

	start();
	idle = process_status("VmPin");
	receive_into(first);
	EQUAL(fi_cq_read(b->cq, &(struct fi_cq_tagged_entry){ 0 }, 1), -FI_EAGAIN);
	EQUAL(process_status("VmPin") - idle, roundup(SIZE, PAGE) / KIB);
	UNTIL (process_status("VmPin") == idle)
		progress();
	send_from(a, SIZE, TAG);
	SUCCEEDS(a);
	receives(first, SIZE);
}

TEST(an_rts_may_cross_the_rtr)
{
	start();
	receive_into(first);
	EQUAL(fi_cq_read(b->cq, &(struct fi_cq_tagged_entry){ 0 }, 1), -FI_EAGAIN);
	send_from(a, SIZE - SHORT, TAG);
	SUCCEEDS(a);
	receives(first, SIZE - SHORT);
}

TEST(an_earlier_message_takes_the_ready_receive)
{
	get_ready();
	receive_into(second);
	send_from(a, SHORT, TAG);
	send_from(a, SIZE, TAG);
	SUCCEEDS(a);
	stays_quiet(a);
	b->is_paused = false;
	receives(first, SHORT);
	receives(second, SIZE);
	SUCCEEDS(a);
}

TEST(a_message_of_another_tag_leaves_the_ready_receive_alone)
{
	get_ready();
	send_from(a, SIZE, TAG + 0x10);
	b->is_paused = false;
	stays_quiet(b);
	CHECK(is_zero(first, SIZE));
	POST(fi_trecv(b->ep, second, SIZE, NULL, b->peer, TAG + 0x10, 0, second));
	receives(second, SIZE);
}

TEST(an_untagged_message_leaves_the_ready_receive_alone)
{
	start();
	POST(fi_trecv(b->ep, first, SIZE, NULL, b->peer, 0, UINT64_MAX, first));
	tell_sender();
	POST(fi_send(a->ep, out, SIZE, NULL, a->peer, NULL));
	b->is_paused = false;
	POST(fi_recv(b->ep, second, SIZE, NULL, b->peer, second));
	receives(second, SIZE);
	CHECK(is_zero(first, SIZE));
}

TEST(a_message_too_long_for_the_ready_receive_is_truncated)
{
	get_ready();
	send_from(a, SIZE + 1, TAG);
	b->is_paused = false;
	EQUAL(ENDS(b, FI_ETRUNC).olen, 1);
	SUCCEEDS(a);
	CHECK(holds(first, SIZE, 1));
}

TEST(another_sender_takes_a_ready_receive_that_is_untouched)
{
	get_ready();
	b->is_paused = false;
	send_from(c, SHORT, TAG);
	receives(first, SHORT);
	send_from(a, SIZE, TAG);
	stays_quiet(a);
	receive_into(second);
	receives(second, SIZE);
	SUCCEEDS(a);
	CHECK(is_zero(first + SHORT, SIZE - SHORT));
}

TEST(another_sender_passes_a_ready_receive_that_has_been_written)
{
	get_ready();
	receive_into(second);
	send_from(c, SHORT, TAG);
	SUCCEEDS(c);
	send_from(a, SIZE, TAG);
	SUCCEEDS(a);
	b->is_paused = false;
	receives(second, SHORT);
	receives(first, SIZE);
}

TEST(a_ready_receive_that_is_untouched_can_be_cancelled)
{
	get_ready();
	OK(fi_cancel(&b->ep->fid, first));
	send_from(a, SIZE, TAG);
	b->is_paused = false;
	ENDS(b, FI_ECANCELED);
	receive_into(second);
	receives(second, SIZE);
	SUCCEEDS(a);
	CHECK(is_zero(first, SIZE));
}

TEST(a_ready_receive_that_has_been_written_cannot_be_cancelled)
{
	get_ready();
	send_from(a, SIZE, TAG);
	SUCCEEDS(a);
	EQUAL(fi_cancel(&b->ep->fid, first), -FI_ENOENT);
	b->is_paused = false;
	receives(first, SIZE);
}

TEST(a_ready_receive_outlives_its_expected_sender)
{
	get_ready();
	side_stop(a);
	b->is_paused = false;
	POST(fi_send(b->ep, out, 1, NULL, b->peer, NULL));
	ENDS(b, FI_ECONNREFUSED);
	send_from(c, SIZE, TAG);
	receives(first, SIZE);
}

TEST(a_closed_endpoint_is_not_written_to)
{
	get_ready();
	side_stop(b);
	send_from(a, SIZE, TAG);
	ENDS(a, FI_ECONNREFUSED);
	CHECK(is_zero(first, SIZE));
}

TEST(a_bad_source_fails_the_ready_receive)
{
	get_ready();
	OK(mprotect(out + SIZE / 2 / PAGE * PAGE, PAGE, PROT_NONE));
	send_from(a, SIZE, TAG);
	b->is_paused = false;
	ENDS(a, FI_EFAULT);
	ENDS(b, FI_ECONNABORTED);
}

/* The first part cannot be read, and the second cannot be pinned. */
TEST(both_sides_fail_if_one_of_two_writes_faults)
{
	struct iovec parts[] = { { NULL, SIZE / 2 }, { NULL, SIZE / 2 } };

	get_ready();
	parts[0].iov_base = mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	parts[1].iov_base = out;
	limit_memlock(process_status("VmPin") * KIB);
	POST(fi_tsendv(a->ep, parts, NULL, 2, a->peer, TAG, NULL));
	b->is_paused = false;
	ENDS(a, FI_EFAULT);
	ENDS(b, FI_ECONNABORTED);
}

/* The write cannot pin its source, and the copy in its place waits for a to poll. */
TEST(a_sender_that_stops_after_its_rts_is_sent_a_cts)
{
	long ready;

	get_ready();
	ready = process_status("VmPin");
	limit_memlock(ready * KIB);
	send_from(a, SIZE, TAG);
	a->is_paused = true;
	b->is_paused = false;
	UNTIL (process_status("VmPin") < ready)
		progress();
	a->is_paused = false;
	SUCCEEDS(a);
	receives(first, SIZE);
}

/* b will handle a's RESET first, and that ends the RTR. */
TEST(a_sender_that_has_reset_its_peer_does_not_answer_an_older_rtr)
{
	get_ready();
	on_host(1, "echo 1 >/sys/class/infiniband/sefa0/sefa/give_up");
	on_host(0, "ip link set host2-0 nomaster");
	POST(fi_write(a->ep, out, 8, NULL, a->peer, 0, 0, NULL));
	ENDS(a, FI_ETIMEDOUT);
	on_host(0, "ip link set host2-0 master br0");
	on_host(1, "echo 10 >/sys/class/infiniband/sefa0/sefa/give_up");
	POST(fi_write(a->ep, out, 0, NULL, a->peer, 0, 0, NULL));
	FOR_SECONDS (1)
		progress();
	send_from(a, SIZE, TAG);
	FOR_SECONDS (0.5)
		progress();
	b->is_paused = false;
	receives(first, SIZE);
}

/* b will learn that its write has failed, and fail the written receive, before it sees the RTS. */
TEST(a_reset_between_write_and_rts_fails_one_receive)
{
	uint64_t timeouts = port_counter(2, "wr_err_timeout");

	get_ready();
	receive_into(second);
	on_host(2, "echo 1 | tee /sys/class/infiniband/*/sefa/give_up");
	on_host(0, "ip link set host2-0 nomaster");
	POST(fi_write(b->ep, out, 8, NULL, b->peer, 0, 0, NULL));
	UNTIL (port_counter(2, "wr_err_timeout") > timeouts)
		;
	on_host(0, "ip link set host2-0 master br0");
	on_host(2, "echo 10 | tee /sys/class/infiniband/*/sefa/give_up");
	send_from(a, SIZE, TAG);
	SUCCEEDS(a);
	EQUAL(fi_cancel(&b->ep->fid, first), -FI_ENOENT);
	b->is_paused = false;
	CHECK(ENDS(b, FI_ETIMEDOUT).op_context == first);
	ENDS(b, FI_ETIMEDOUT);
	ENDS(a, FI_ECONNRESET);
	send_from(a, SHORT, TAG);
	receives(second, SHORT);
}
