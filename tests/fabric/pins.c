// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Long messages and the pin budget: its size, how peers share it, and how a sender waits. */
#include "side.h"

#include <sched.h>

static struct side *a, *b;
static unsigned long yields;

/* The provider calls this one. No test needs the real thing, as each has one thread that polls. */
int sched_yield(void)
{
	__atomic_add_fetch(&yields, 1, __ATOMIC_RELAXED);
	return 0;
}

/* Returns the KiB that a receive pins while its sender does nothing. */
static long pinned_for_receive(size_t size)
{
	char *out = pages(size), *in = pages(size);
	long idle, pinned;

	open_pair(&a, &b, (struct plan){ 0 });
	fill(out, size, 1);
	POST(fi_send(a->ep, out, size, NULL, a->peer, NULL));
	stays_quiet(b);
	idle = process_status("VmPin");
	POST(fi_recv(b->ep, in, size, NULL, b->peer, NULL));
	pinned = process_status("VmPin") - idle;
	SUCCEEDS(b);
	SUCCEEDS(a);
	CHECK(holds(in, size, 1));
	return pinned;
}

TEST(the_budget_is_one_mib_under_the_usual_memlock_limit)
{
	limit_memlock(8 * MIB);
	EQUAL(pinned_for_receive(2 * MIB), 1024);
}

TEST(the_budget_is_a_sixteenth_of_a_higher_limit)
{
	limit_memlock(48 * MIB);
	EQUAL(pinned_for_receive(4 * MIB), 3 * 1024);
}

/* The first peer's CTS takes all that there is for receives, and that peer stops. */
TEST(long_messages_pass_a_peer_that_holds_the_budget)
{
	enum {
		PEERS = 4,
		SIZE = 1 << 20
	};
	char *out = pages(SIZE), *in = pages(2 * PEERS * SIZE);
	struct side *peers[PEERS];

	limit_memlock(16 * MIB);
	a = side_open((struct plan){ .host = 1 });
	fill(out, SIZE, 1);
	for (size_t i = 0; i < PEERS; i++) {
		b = peers[i] = side_open((struct plan){ .host = 2 });
		b->peer = introduce(b, a);
		a->peer = introduce(a, b);
		POST(fi_send(b->ep, out, SIZE, NULL, b->peer, NULL));
		POST(fi_recv(b->ep, in + 2 * i * SIZE, SIZE, NULL, b->peer, NULL));
		stays_quiet(a);
	}
	peers[0]->is_paused = true;
	for (fi_addr_t i = 0; i < PEERS; i++) {
		POST(fi_send(a->ep, out, SIZE, NULL, i, CONTEXT(1 + i)));
		POST(fi_recv(a->ep, in + (2 * i + 1) * SIZE, SIZE, NULL, i, CONTEXT(1 + i)));
	}
	for (int i = 0; i < 2 * (PEERS - 1); i++)
		CHECK(SUCCEEDS(a).op_context != CONTEXT(1));
	peers[0]->is_paused = false;
	SUCCEEDS(a);
	SUCCEEDS(a);
	for (size_t i = 0; i < (size_t)2 * PEERS; i++) {
		SUCCEEDS(peers[i / 2]);
		CHECK(holds(in + i * SIZE, SIZE, 1));
	}
}

static unsigned long yields_in_idle_polls(struct side *side)
{
	unsigned long before = yields;

	for (int i = 0; i < 1000; i++)
		EQUAL(fi_cq_read(side->cq, &(struct fi_cq_tagged_entry){ 0 }, 1), -FI_EAGAIN);
	return yields - before;
}

TEST(polling_yields_the_cpu_only_while_a_long_send_waits)
{
	char *bytes = pages(MIB);

	open_pair(&a, &b, (struct plan){ 0 });
	EQUAL(yields_in_idle_polls(a), 0);
	POST(fi_send(a->ep, bytes, MIB, NULL, a->peer, NULL));
	CHECK(yields_in_idle_polls(a) >= 10);
	POST(fi_recv(b->ep, pages(MIB), MIB, NULL, b->peer, NULL));
	SUCCEEDS(b);
	SUCCEEDS(a);
	EQUAL(yields_in_idle_polls(a), 0);
}

static uint64_t kicks_in_idle_polls(struct side *side, int host)
{
	uint64_t before = port_counter(host, "doorbells");

	yields_in_idle_polls(side);
	return port_counter(host, "doorbells") - before;
}

TEST(polling_kicks_the_device_only_while_a_buffer_is_pinned)
{
	a = side_open((struct plan){ .host = 1 });
	b = side_open((struct plan){ .host = 2 });
	a->peer = introduce(a, b);
	b->peer = introduce(b, a);
	POST(fi_send(a->ep, pages(MIB), MIB, NULL, a->peer, NULL));
	stays_quiet(b);
	CHECK(kicks_in_idle_polls(a, 1) < 5);
	CHECK(kicks_in_idle_polls(b, 2) < 5);
	POST(fi_recv(b->ep, pages(MIB), MIB, NULL, b->peer, NULL));
	CHECK(kicks_in_idle_polls(b, 2) >= 10);
	SUCCEEDS(b);
	SUCCEEDS(a);
	CHECK(kicks_in_idle_polls(b, 2) < 5);
}

TEST(a_wait_that_spins_yields_as_it_goes)
{
	open_pair(&a, &b, (struct plan){ .threading = FI_THREAD_DOMAIN, .wait = FI_WAIT_NONE });
	POST(fi_send(a->ep, pages(MIB), MIB, NULL, a->peer, NULL));
	EQUAL(fi_cq_sread(a->cq, &(struct fi_cq_tagged_entry){ 0 }, 1, NULL, 1000), -FI_EAGAIN);
	CHECK(yields > 1);
}
