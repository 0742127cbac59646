// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What is in flight on a path with a round trip of 20 ms or more. */
#include "side.h"

#include <sys/mman.h>

#define TOTAL (16 * MIB)

static struct side *a, *b;
static char *out, *in;

/* After this each knows the round trip, and that the other polls. */
static void begin(void)
{
	limit_memlock(8 * MIB);
	open_pair(&a, &b, (struct plan){ 0 });
	for (int i = 0; i < 3; i++)
		exchange(a, b, 128 * KIB);
	exchange(b, a, 8);
	out = pages(TOTAL);
	in = pages(TOTAL);
	fill(out, TOTAL, 1);
}

static void check_pins(void)
{
	CHECK(process_status("VmPin") <= 2 * 2048);
}

/* The sender makes no call once it has posted them, and its target none at all. */
static void stream(size_t size, size_t total)
{
	uint64_t arrived;

	begin();
	arrived = port_counter(2, "recv_bytes");
	for (size_t at = 0; at < total; at += size)
		OK(fi_send(a->ep, out + at, size, NULL, a->peer, NULL));
	fi_cq_read(a->cq, NULL, 0);
	check_pins();
	UNTIL (port_counter(2, "recv_bytes") - arrived >= total)
		;
	for (size_t at = 0; at < total; at += size) {
		POST(fi_recv(b->ep, in + at, size, NULL, b->peer, NULL));
		SUCCEEDS(b);
		SUCCEEDS(a);
	}
	CHECK(holds(in, total, 1));
}

TEST(short_messages_fill_the_path)
{
	stream(KIB, 2500 * KIB);
}

TEST(eager_messages_fill_the_path)
{
	stream(64 * KIB, 12 * MIB);
}

TEST(a_long_message_fills_the_path)
{
	uint64_t arrived;

	begin();
	arrived = port_counter(2, "recv_bytes");
	POST(fi_send(a->ep, out, TOTAL, NULL, a->peer, NULL));
	stays_quiet(b);
	POST(fi_recv(b->ep, in, TOTAL, NULL, b->peer, NULL));
	/* With only the pinned ranges it would stop at 1 MiB, for the target's next CTS. */
	UNTIL (port_counter(2, "recv_bytes") - arrived >= TOTAL - 2 * MIB) {
		fi_cq_read(a->cq, NULL, 0);
		check_pins();
	}
	SUCCEEDS(b);
	SUCCEEDS(a);
	CHECK(holds(in, TOTAL, 1));
}

TEST(a_long_write_fills_the_path)
{
	begin();
	limit_memlock(8 * MIB + TOTAL);
	expose(b, in, TOTAL, 0);
	OK(fi_write(a->ep, out, TOTAL, NULL, a->peer, 0, 0, NULL));
	UNTIL (*(volatile char *)&in[TOTAL - 1])
		;
	SUCCEEDS(a);
	CHECK(holds(in, TOTAL, 1));
}

TEST(a_bad_buffer_that_would_be_copied_fails_its_operation_alone)
{
	begin();
	expose(b, pages(2 * MIB), 2 * MIB, 0);
	OK(mprotect(in + 2 * MIB - PAGE, PAGE, PROT_NONE));
	for (int bad_source = 0; bad_source < 2; bad_source++) {
		POST(fi_recv(b->ep, bad_source ? out : in, 2 * MIB, NULL, b->peer, NULL));
		POST(fi_send(a->ep, bad_source ? in : out, 2 * MIB, NULL, a->peer, NULL));
		ENDS(b, bad_source ? FI_ECONNABORTED : FI_EFAULT);
		ENDS(a, bad_source ? FI_EFAULT : FI_ECONNABORTED);
	}
	POST(fi_write(a->ep, in, 2 * MIB, NULL, a->peer, 0, 0, NULL));
	ENDS(a, FI_EFAULT);
	exchange(a, b, MIB);
}
