// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "common.h"

#include <malloc.h>
#include <netdb.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

double nanoseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

double heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return (double)(heap.uordblks + heap.hblkhd);
}

size_t positive_number(const char *text)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (number <= 0 || *end)
		errx(2, "'%s' is not a positive number", text);
	return number;
}

int meet(const char *host, const char *port)
{
	struct addrinfo *found, hints = { AI_PASSIVE, AF_INET, SOCK_STREAM, .ai_protocol = 0 };
	int error = getaddrinfo(host, port, &hints, &found);
	int connection = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (error)
		errx(1, "%s, port %s: %s", host ?: "any host", port, gai_strerror(error));
	REQUIRE(connection >= 0);
	if (host) {
		REQUIRE(!connect(connection, found->ai_addr, found->ai_addrlen));
	} else {
		int listener = connection;

		REQUIRE(!bind(listener, found->ai_addr, found->ai_addrlen) && !listen(listener, 1));
		REQUIRE((connection = accept(listener, NULL, NULL)) >= 0);
		close(listener);
	}
	freeaddrinfo(found);
	return connection;
}

void exchange(int connection, const void *ours, void *theirs, size_t size)
{
	REQUIRE(send(connection, ours, size, 0) == (ssize_t)size);
	REQUIRE(recv(connection, theirs, size, MSG_WAITALL) == (ssize_t)size);
}
