// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Prints one figure about a provider's address vector. It works on sefa and on efa. */
#include "endpoint.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Both providers' addresses have a GID, and then 16 bits that tell endpoints apart. */
#define GID_SIZE 16
#define FIRST_HOST 2
#define CALLS 100000
/* The same for every size of AV, or the figures would be those of the CPU's caches. */
#define WORKING_SET 100

static char *addresses;
static size_t address_size = MAX_ADDRESS_SIZE;

/* Of endpoints that do not exist, 65,536 to a host. */
static void invent_addresses(size_t count)
{
	char own[MAX_ADDRESS_SIZE];

	CHECK(fi_getname(&ep->fid, own, &address_size));
	addresses = calloc(count, address_size);
	CHECK(addresses ? 0 : FI_ENOMEM);
	for (size_t i = 0; i < count; i++) {
		char *address = memcpy(addresses + i * address_size, own, address_size);
		uint16_t number = i;

		address[GID_SIZE - 1] = (char)(FIRST_HOST + (i >> 16));
		memcpy(address + GID_SIZE, &number, sizeof(number));
	}
}

/* An address that is in the AV already is only looked up. */
static fi_addr_t insert(size_t number)
{
	fi_addr_t index;
	int inserted = fi_av_insert(av, addresses + number * address_size, 1, &index, 0, NULL);

	check(inserted == 1 ? 0 : FI_EADDRNOTAVAIL, "fi_av_insert");
	return index;
}

static void insert_all(size_t count)
{
	for (size_t i = 0; i < count; i++)
		insert(i);
}

static double bytes_per_address(size_t count)
{
	double before = heap_bytes();

	insert_all(count);
	return (heap_bytes() - before) / (double)count;
}

/* The send fails, since nobody is there, and leaves the peer's state with nothing in flight. */
static void talk_to(fi_addr_t peer)
{
	struct fi_cq_err_entry entry = { 0 };
	ssize_t result;

	while ((result = fi_send(ep, NULL, 0, NULL, peer, NULL)) == -FI_EAGAIN)
		fi_cq_read(cq, NULL, 0);
	CHECK(result);
	while ((result = fi_cq_read(cq, &entry, 1)) == -FI_EAGAIN)
		;
	check(result == -FI_EAVAIL && fi_cq_readerr(cq, &entry, 0) == 1 ? 0 : FI_EOTHER,
	      "a send to nobody");
}

static double bytes_per_pair(size_t count)
{
	double before;

	insert_all(count);
	/* The first send also fills pools that do not grow with the peers. */
	talk_to(0);
	before = heap_bytes();
	for (fi_addr_t peer = 1; peer < count; peer++)
		talk_to(peer);
	return (heap_bytes() - before) / (double)(count - 1);
}

/* This one includes the AV's growth, and the first touch of its memory. */
static double fill_time(size_t count)
{
	double began = nanoseconds();

	insert_all(count);
	return (nanoseconds() - began) / (double)count;
}

/* Into an AV that is as full as count says. */
static double insertion_time(size_t count)
{
	fi_addr_t indices[WORKING_SET];
	double spent = 0;

	insert_all(count);
	for (size_t i = 0; i < WORKING_SET; i++)
		indices[i] = insert(i * count / WORKING_SET);
	for (size_t calls = 0; calls < CALLS; calls += WORKING_SET) {
		double began;

		CHECK(fi_av_remove(av, indices, WORKING_SET, 0));
		began = nanoseconds();
		for (size_t i = 0; i < WORKING_SET; i++)
			indices[i] = insert(i * count / WORKING_SET);
		spent += nanoseconds() - began;
	}
	return spent / CALLS;
}

/* From address to index and back. */
static double look_up_time(size_t count)
{
	char address[MAX_ADDRESS_SIZE];
	double began;

	insert_all(count);
	began = nanoseconds();
	for (size_t i = 0; i < CALLS; i++) {
		size_t size = sizeof(address);

		CHECK(fi_av_lookup(av, insert(i % WORKING_SET * count / WORKING_SET), address,
				   &size));
	}
	return (nanoseconds() - began) / CALLS;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		double (*measure)(size_t count);
	} figures[] = {
		{ "address-bytes", bytes_per_address },
		{ "pair-bytes", bytes_per_pair },
		{ "fill", fill_time },
		{ "insert", insertion_time },
		{ "look-up", look_up_time },
	};
	size_t count = argc == 4 ? strtoul(argv[3], NULL, 10) : 0;

	for (size_t i = 0; count >= WORKING_SET && i < sizeof(figures) / sizeof(*figures); i++) {
		if (strcmp(argv[2], figures[i].name) != 0)
			continue;
		open_endpoint(argv[1], argv[1], NULL, FI_MSG);
		invent_addresses(count);
		printf("%.1f\n", figures[i].measure(count));
		return 0;
	}
	fprintf(stderr,
		"usage: av-bench PROVIDER address-bytes|pair-bytes|fill|insert|look-up COUNT\n");
	return 2;
}
