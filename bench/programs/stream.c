// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Prints how many 8-byte tagged messages a second reach one receiver, from any provider. */
#include "endpoint.h"

#include <rdma/fi_tagged.h>
#include <stdio.h>

/* The receiver answers each window, and the sender stays two ahead, as MPI's rate tests do. */
#define WINDOW 128
#define WINDOWS_AHEAD 2
#define WARM_UP_WINDOWS 16

static fi_addr_t peer;
static uint64_t inbox[WINDOWS_AHEAD * WINDOW];
static uint64_t posted, received, sent;

static void poll_once(void)
{
	struct fi_cq_entry entries[WINDOW];
	ssize_t count = fi_cq_read(cq, entries, WINDOW);

	if (count != -FI_EAGAIN)
		check(count < 0 ? count : 0, "fi_cq_read");
	for (ssize_t i = 0; i < count; i++)
		if (*(uint64_t *)entries[i].op_context != received++)
			errx(1, "a message is missing, or out of order");
}

static void post_receives(size_t count)
{
	while (count--) {
		uint64_t *slot = &inbox[posted++ % (sizeof(inbox) / sizeof(*inbox))];

		CHECK(fi_trecv(ep, slot, sizeof(*slot), NULL, FI_ADDR_UNSPEC, 0, 0, slot));
	}
}

static void send_messages(size_t count)
{
	for (uint64_t end = sent + count; sent < end; sent++) {
		ssize_t result;

		while ((result = fi_tinject(ep, &sent, sizeof(sent), peer, 0)) == -FI_EAGAIN)
			poll_once();
		CHECK(result);
	}
}

static void await(uint64_t count)
{
	while (received < count)
		poll_once();
}

static void receive_windows(size_t windows)
{
	post_receives((size_t)WINDOWS_AHEAD * WINDOW);
	for (size_t done = 1; done <= windows; done++) {
		await(done * WINDOW);
		post_receives(WINDOW);
		send_messages(1);
	}
}

static void send_windows(size_t windows)
{
	for (size_t i = 0; i < windows; i++) {
		if (posted >= WINDOWS_AHEAD)
			await(posted - WINDOWS_AHEAD + 1);
		post_receives(1);
		send_messages(WINDOW);
	}
	await(posted);
}

int main(int argc, char **argv)
{
	char farewell = 0;
	size_t windows;
	int connection;
	double began;

	if (argc != 5 && argc != 6)
		errx(2, "usage: stream-bench PROVIDER DOMAIN COUNT PORT [RECEIVER]");
	windows = positive_number(argv[3]) / WINDOW + 1;
	open_endpoint(argv[1], NULL, argv[2], FI_TAGGED);
	connection = meet(argv[5], argv[4]);
	peer = exchange_addresses(connection);
	if (argv[5]) {
		send_windows(WARM_UP_WINDOWS);
		began = nanoseconds();
		send_windows(windows);
		printf("%.0f\n", (double)windows * WINDOW * 1e9 / (nanoseconds() - began));
	} else {
		receive_windows(WARM_UP_WINDOWS + windows);
	}
	exchange(connection, &farewell, &farewell, 1);
	return 0;
}
