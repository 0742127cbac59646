// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rings.h"

#include <sched.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#define RING_PREFIX "/memfd:sefa-ring-"
#define SAMPLE 40

uint64_t device_requests(void)
{
	return port_counter(1, "send_wrs");
}

bool uses_ring(struct side *from, struct side *to)
{
	uint64_t before = 0;

	for (int i = -WARM_UP; i < SAMPLE; i++) {
		if (!i)
			before = device_requests();
		exchange(from, to, 8);
	}
	return device_requests() - before < SAMPLE / 4;
}

int find_rings(struct iovec found[MOST_RINGS])
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512], *end;
	int count = 0;

	CHECK(maps);
	while (fgets(line, sizeof(line), maps)) {
		uintptr_t start = strtoul(line, &end, 16);

		if (!strstr(line, RING_PREFIX))
			continue;
		CHECK(strstr(line, " (deleted)") && count < MOST_RINGS);
		if (found)
			found[count] =
				(struct iovec){ (void *)start, strtoul(end + 1, NULL, 16) - start };
		count++;
	}
	fclose(maps);
	return count;
}

int offered_descriptor(void)
{
	for (int fd = 0; fd < 256; fd++) {
		char path[64], target[64] = "";

		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
		if (readlink(path, target, sizeof(target) - 1) > 0 && strstr(target, RING_PREFIX))
			return fd;
	}
	return -1;
}

static void swap_addresses(struct side *side, int socket)
{
	char address[ADDRESS_SIZE];

	OK(fi_getname(&side->ep->fid, address, &(size_t){ sizeof(address) }));
	EQUAL(write(socket, address, sizeof(address)), sizeof(address));
	EQUAL(read(socket, address, sizeof(address)), sizeof(address));
	EQUAL(fi_av_insert(side->av, address, 1, &side->peer, 0, NULL), 1);
	close(socket);
}

/* The other process may have to share this CPU. */
static void await_receive(struct side *side)
{
	struct fi_cq_tagged_entry entry;
	ssize_t result;

	UNTIL ((result = fi_cq_read(side->cq, &entry, 1)) != -FI_EAGAIN)
		sched_yield();
	EQUAL(result, 1);
}

pid_t start_echo(struct side *side, void (*isolate)(void))
{
	int sockets[2], number;
	pid_t child;

	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
	child = fork_sides();
	close(sockets[!child]);
	if (child) {
		swap_addresses(side, sockets[1]);
		return child;
	}
	if (isolate)
		isolate();
	side = side_open((struct plan){ 0 });
	swap_addresses(side, sockets[0]);
	for (;;) {
		POST(fi_recv(side->ep, &number, sizeof(number), NULL, side->peer, NULL));
		await_receive(side);
		POST(fi_inject(side->ep, &number, sizeof(number), side->peer));
	}
}

bool echo_uses_rings(struct side *side)
{
	uint64_t before = 0;

	for (int i = -WARM_UP, back; i < SAMPLE; i++) {
		if (!i)
			before = device_requests();
		POST(fi_recv(side->ep, &back, sizeof(back), NULL, side->peer, NULL));
		POST(fi_inject(side->ep, &i, sizeof(i), side->peer));
		await_receive(side);
		EQUAL(back, i);
	}
	return device_requests() - before < SAMPLE / 4;
}
