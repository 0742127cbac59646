// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Sends 8-byte messages, each with its own tag, before any has a receive. Prints the seconds
 * until all have arrived, and what each cost while it waited: the heap's growth at the sender
 * and at the receiver, in bytes.
 */
#include "endpoint.h"

#include <rdma/fi_tagged.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t *words;
static size_t count, completed;

#define INSIST(call)                                                                               \
	({                                                                                         \
		ssize_t result;                                                                    \
                                                                                                   \
		while ((result = (call)) == -FI_EAGAIN)                                            \
			completed += poll_cq();                                                    \
		CHECK(result);                                                                     \
	})

static void await(size_t total)
{
	while (completed < total)
		completed += poll_cq();
}

static void receive(size_t tag)
{
	INSIST(fi_trecv(ep, &words[tag], sizeof(*words), NULL, FI_ADDR_UNSPEC, tag, 0, NULL));
}

/* The last message has a receive from the start, and shows that all others are there. */
static double receive_all(bool in_reverse)
{
	double heap;

	receive(count);
	await(1);
	heap = heap_bytes();
	for (size_t i = 0; i < count; i++)
		receive(in_reverse ? count - 1 - i : i);
	await(count + 1);
	for (size_t tag = 0; tag <= count; tag++)
		if (words[tag] != tag)
			errx(1, "the message with tag %zu is wrong", tag);
	return heap;
}

static double send_all(fi_addr_t peer)
{
	double heap;

	for (size_t tag = 0; tag <= count; tag++) {
		words[tag] = tag;
		INSIST(fi_tsend(ep, &words[tag], sizeof(*words), NULL, peer, tag, NULL));
	}
	heap = heap_bytes();
	await(count + 1);
	return heap;
}

int main(int argc, char **argv)
{
	double began, before, ours, theirs;
	int connection;
	fi_addr_t peer;

	if (argc != 6 && argc != 7)
		errx(2,
		     "usage: waiting-bench PROVIDER DOMAIN COUNT forward|reverse PORT [RECEIVER]");
	count = positive_number(argv[3]);
	REQUIRE((words = calloc(count + 1, sizeof(*words))));
	open_endpoint(argv[1], NULL, argv[2], FI_TAGGED);
	connection = meet(argv[6], argv[5]);
	peer = exchange_addresses(connection);
	before = heap_bytes();
	began = nanoseconds();
	ours = argv[6] ? send_all(peer) : receive_all(!strcmp(argv[4], "reverse"));
	ours = (ours - before) / (double)count;
	exchange(connection, &ours, &theirs, sizeof(ours));
	if (argv[6])
		printf("%f %.0f %.0f\n", (nanoseconds() - began) / 1e9, ours, theirs);
	return 0;
}
