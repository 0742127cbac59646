// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Prints the microseconds that a message takes one way, at each size from 8 B to 4 MiB, from any
 * provider. The exchange is fi_pingpong's, but each size is warmed up first. Otherwise the first
 * size of each protocol would pay for its set-up, and on an emulated CPU for translating its code.
 */
#include "endpoint.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define LARGEST ((size_t)4 << 20)
/* Buffers that are a power of two apart evict each other from an emulated CPU's TLB. */
#define GAP ((size_t)37 << 16)
#define WARM_UP_NS 2e7
#define TIMED_NS 1e8
#define LEAST_ROUNDS 4
/* Reading an emulated clock takes as long as a short message does within a host. */
#define BYTES_PER_CLOCK_READ 65536
#define MOST_ROUNDS_PER_CLOCK_READ 32

static fi_addr_t peer;
/* A message begins with its size, or with 0 if it is the last. */
static uint64_t *out, *in;
static size_t due, completed;

static void await_all(void)
{
	while (completed < due)
		completed += poll_cq();
}

static void post_receive(void)
{
	CHECK(fi_recv(ep, in, LARGEST, NULL, FI_ADDR_UNSPEC, NULL));
}

static void send_message(size_t size)
{
	ssize_t result;

	while ((result = size < inject_size
				 ? fi_inject(ep, out, size, peer)
				 : fi_send(ep, out, size, NULL, peer, NULL)) == -FI_EAGAIN)
		completed += poll_cq();
	CHECK(result);
	due += size >= inject_size;
}

/* Also waits for our last send to complete. */
static size_t receive_message(void)
{
	size_t size;

	due++;
	await_all();
	size = *in;
	post_receive();
	return size;
}

static double measure(size_t size, double duration)
{
	size_t step = MIN(BYTES_PER_CLOCK_READ / size + 1, MOST_ROUNDS_PER_CLOCK_READ), rounds = 0;
	double began = nanoseconds(), time;

	*out = size;
	do {
		for (size_t i = 0; i < step; i++, rounds++) {
			send_message(size);
			REQUIRE(receive_message() == size);
		}
		time = nanoseconds() - began;
	} while (time < duration || rounds < LEAST_ROUNDS);
	return time / (double)rounds / 2e3;
}

static void report(size_t size)
{
	measure(size, WARM_UP_NS);
	printf("%zu %f\n", size, measure(size, TIMED_NS));
}

int main(int argc, char **argv)
{
	char farewell = 0;
	int connection;

	if (argc != 4 && argc != 5)
		errx(2, "usage: sizes-bench PROVIDER DOMAIN PORT [SERVER]");
	REQUIRE(in = aligned_alloc(getpagesize(), 2 * LARGEST + GAP));
	memset(in, 1, 2 * LARGEST + GAP);
	out = in + (LARGEST + GAP) / sizeof(*in);
	open_endpoint(argv[1], NULL, argv[2], FI_MSG);
	connection = meet(argv[4], argv[3]);
	peer = exchange_addresses(connection);
	post_receive();
	if (argv[4]) {
		measure(sizeof(*out), 5 * TIMED_NS);
		for (size_t size = sizeof(*out); size < LARGEST; size *= 2) {
			report(size);
			report(size + size / 2);
		}
		report(LARGEST);
		*out = 0;
		send_message(sizeof(*out));
	} else {
		while ((*out = receive_message()))
			send_message(*out);
	}
	await_all();
	exchange(connection, &farewell, &farewell, 1);
	/* The shm provider's file would stay. */
	CHECK(fi_close(&ep->fid));
	return 0;
}
