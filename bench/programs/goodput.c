// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Prints the MB/s at which tagged messages of one size reach a receiver, from any provider.
 * The receiver's process may also have endpoints that it never polls, and that the sender
 * first fills with messages.
 */
#include "endpoint.h"

#include <rdma/fi_tagged.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>

/* Each side keeps this much posted, as far as the provider takes it. */
#define POSTED_BYTES ((size_t)64 << 20)
#define MOST_POSTED 16384
#define WARM_UP_NS 2e9
#define TIMED_NS 3e9
#define MESSAGES_FOR_STOPPED 256

static char *buffer;
static size_t size, posted;

static void post(fi_addr_t to, size_t count)
{
	ssize_t result = 0;

	for (; count && !result; count--) {
		if (to == FI_ADDR_UNSPEC)
			result = fi_trecv(ep, buffer, size, NULL, to, 0, 0, NULL);
		else
			result = fi_tsend(ep, buffer, size, NULL, to, 0, &posted);
		posted += !result;
	}
	CHECK(result == -FI_EAGAIN ? 0 : result);
}

/* Returns how many have completed. */
static size_t keep_posted(fi_addr_t to)
{
	size_t done = poll_cq();

	posted -= done;
	post(to, MIN(POSTED_BYTES / size, MOST_POSTED) - posted);
	return done;
}

/* The time runs from one completion to another, so that no part of a long message counts. */
static double receive_for(double duration)
{
	size_t messages = 0, done;
	double began;

	while (!keep_posted(FI_ADDR_UNSPEC))
		;
	began = nanoseconds();
	do {
		done = keep_posted(FI_ADDR_UNSPEC);
		messages += done;
	} while (!done || nanoseconds() - began < duration);
	return (double)(messages * size) * 1e3 / (nanoseconds() - began);
}

static void fill_stopped(fi_addr_t peer)
{
	for (int i = 0; i < MESSAGES_FOR_STOPPED; i++) {
		ssize_t result = fi_tinject(ep, buffer, 8, peer, 0);

		CHECK(result == -FI_EAGAIN ? 0 : result);
		poll_cq();
	}
}

int main(int argc, char **argv)
{
	size_t endpoints;
	fi_addr_t peer = 0;
	double goodput;
	int connection;

	if (argc != 6 && argc != 7)
		errx(2, "usage: goodput-bench PROVIDER DOMAIN SIZE ENDPOINTS PORT [RECEIVER]");
	size = positive_number(argv[3]);
	endpoints = positive_number(argv[4]);
	REQUIRE(size <= POSTED_BYTES && (buffer = calloc(1, MAX(size, 8))));
	connection = meet(argv[6], argv[5]);
	for (size_t i = 0; i < endpoints; i++) {
		if (!argv[6] || !i)
			open_endpoint(argv[1], NULL, argv[2], FI_TAGGED);
		peer = exchange_addresses(connection);
		if (argv[6] && i < endpoints - 1)
			fill_stopped(peer);
	}
	if (!argv[6]) {
		receive_for(WARM_UP_NS);
		goodput = receive_for(TIMED_NS);
		exchange(connection, &goodput, &goodput, sizeof(goodput));
		/* Closing the endpoint first would fail the sender's messages. */
		recv(connection, &goodput, 1, 0);
	} else {
		while (recv(connection, &goodput, sizeof(goodput), MSG_DONTWAIT) < 0)
			for (int i = 0; i < 100; i++)
				keep_posted(peer);
		REQUIRE(send(connection, &goodput, sizeof(goodput), 0) > 0);
		printf("%f\n", goodput);
		fflush(stdout);
	}
	/* Messages are still under way, and exit() would wait for them. */
	_Exit(0);
}
