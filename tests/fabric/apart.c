// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The two halves of a test between an x86-64 host and an arm64 one. Each is a process in its own
 * VM, and the argument is the number of its host.
 */
#include "side.h"

#include <complex.h>
#include <stdio.h>

#define LONG_SIZE (MIB + 77)
#define KEY 1

struct window {
	uint64_t integer;
	double real;
	long double extended;
	long double complex pair;
	char bytes[LONG_SIZE];
};

static struct side *open_here(void)
{
	return side_open((struct plan){ .host = (int)strtol(test_argument, NULL, 10) });
}

/* Prints its address, and serves until a message comes. */
TEST(serves_another_kind_of_cpu)
{
	struct window *window = pages(sizeof(*window));
	struct side *side = open_here();
	unsigned char address[ADDRESS_SIZE];
	size_t size = sizeof(address);
	char *message = pages(LONG_SIZE);

	window->integer = 40;
	window->real = 1.5;
	window->extended = window->pair = 1.5L;
	expose(side, window, sizeof(*window), KEY);
	POST(fi_recv(side->ep, message, LONG_SIZE, NULL, FI_ADDR_UNSPEC, NULL));
	OK(fi_getname(&side->ep->fid, address, &size));
	for (size_t i = 0; i < size; i++)
		printf("%02x", address[i]);
	puts(" is serving");
	fflush(stdout);
	SUCCEEDS(side);
	CHECK(holds(message, LONG_SIZE, 1) && holds(window->bytes, LONG_SIZE, 1));
	CHECK(window->integer == 42 && window->real == 3.5);
	CHECK(window->extended == 1.5L && window->pair == 1.5L);
	stays_quiet(side);
}

#define ADD(side, member, datatype, result)                                                        \
	({                                                                                         \
		typeof(((struct window *)0)->member) two = 2, old = 0;                             \
                                                                                                   \
		POST(fi_fetch_atomic((side)->ep, &two, 1, NULL, &old, NULL, (side)->peer,          \
				     offsetof(struct window, member), KEY, datatype, FI_SUM,       \
				     NULL));                                                       \
		ENDS(side, result);                                                                \
		old;                                                                               \
	})

/* Reads the other half's address. */
TEST(uses_another_kind_of_cpu)
{
	char address[ADDRESS_SIZE], *out = pages(LONG_SIZE), *in = pages(LONG_SIZE);
	struct side *side = open_here();
	size_t bytes = offsetof(struct window, bytes);

	EQUAL(fread(address, 1, sizeof(address), stdin), sizeof(address));
	EQUAL(fi_av_insert(side->av, address, 1, &side->peer, 0, NULL), 1);
	CHECK(ADD(side, integer, FI_UINT64, 0) == 40);
	CHECK(ADD(side, extended, FI_LONG_DOUBLE, FI_EOPNOTSUPP) == 0);
	CHECK(ADD(side, pair, FI_LONG_DOUBLE_COMPLEX, FI_EOPNOTSUPP) == 0);
	CHECK(ADD(side, real, FI_DOUBLE, 0) == 1.5);
	fill(out, LONG_SIZE, 1);
	POST(fi_write(side->ep, out, LONG_SIZE, NULL, side->peer, bytes, KEY, NULL));
	SUCCEEDS(side);
	POST(fi_read(side->ep, in, LONG_SIZE, NULL, side->peer, bytes, KEY, NULL));
	SUCCEEDS(side);
	CHECK(holds(in, LONG_SIZE, 1));
	POST(fi_send(side->ep, out, LONG_SIZE, NULL, side->peer, NULL));
	SUCCEEDS(side);
}
