// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* How much memory things take. These count the heap, so they run without sanitizers. */
#include "side.h"

#include <sys/mman.h>

/* What malloc keeps for reuse, and tables that have grown. */
#define SLACK (24 * KIB)

/* Addresses on the other host, of endpoints that do not exist. */
static void insert_absent(struct side *side, const struct side *model, uint32_t count)
{
	char *addresses = pages((size_t)count * ADDRESS_SIZE);
	size_t size = ADDRESS_SIZE;

	for (uint32_t i = 0; i < count; i++) {
		uint32_t qkey = i + 1;

		OK(fi_getname(&model->ep->fid, addresses + i * size, &size));
		memcpy(addresses + i * size + 16, &qkey, sizeof(qkey));
	}
	EQUAL(fi_av_insert(side->av, addresses, count, NULL, 0, NULL), count);
}

static void talk(struct side *side, fi_addr_t count)
{
	for (fi_addr_t to = 0; to < count; to++) {
		POST(fi_inject(side->ep, "", 1, to));
		ENDS(side, FI_ECONNREFUSED);
	}
}

TEST(the_av_owns_the_peers)
{
	enum {
		ADDRESSES = 1000000,
		ENDPOINTS = 3,
		USED = 2000
	};
	struct side *other = side_open((struct plan){ .host = 2 }), *sides[ENDPOINTS];
	size_t before, small, per_peer;

	sides[0] = side_open((struct plan){ 0 });
	before = heap_bytes();
	sides[1] = side_open((struct plan){ .shares = sides[0] });
	small = heap_bytes() - before;
	before = heap_bytes();
	insert_absent(sides[0], other, ADDRESSES);
	CHECK(heap_bytes() - before <= 64 * ADDRESSES);
	before = heap_bytes();
	sides[2] = side_open((struct plan){ .shares = sides[0] });
	CHECK(heap_bytes() - before <= small + 4096);

	before = heap_bytes();
	for (int i = 0; i < ENDPOINTS; i++)
		talk(sides[i], USED);
	per_peer = (heap_bytes() - before) / ENDPOINTS / USED;
	CHECK(per_peer > 100 && per_peer <= 256);

	before = heap_bytes();
	side_stop(sides[0]);
	CHECK(before - heap_bytes() >= USED * (per_peer - 16));
	before = heap_bytes();
	for (fi_addr_t index = 0; index < USED; index++)
		OK(fi_av_remove(sides[1]->av, &index, 1, 0));
	CHECK(before - heap_bytes() + SLACK >= 2 * USED * (per_peer - 16));

	/* A reused index, and perhaps a reused endpoint pointer, start afresh. */
	EQUAL(introduce(sides[1], other), 0);
	exchange(sides[1], other, 8);
	exchange(side_open((struct plan){ .shares = sides[1] }), other, 8);
}

TEST(unexpected_messages_are_bounded_and_stall_nothing)
{
	enum {
		COUNT = 3000,
		SIZE = 60000
	};
	char *out = pages(SIZE), *in = pages(SIZE);
	struct side *a, *b;
	size_t before;

	open_pair(&a, &b, (struct plan){ .bind_flags = FI_SELECTIVE_COMPLETION });
	fill(out, SIZE, 1);
	before = heap_bytes();
	for (int i = 0; i < COUNT; i++) {
		POST(fi_tsend(a->ep, out, SIZE, NULL, a->peer, i, NULL));
		progress();
	}
	OK(fi_control(&b->ep->fid, FI_SETOPSFLAG, &(uint64_t){ FI_RECV | FI_COMPLETION }));
	POST(fi_trecv(b->ep, in, SIZE, NULL, b->peer, COUNT - 1, 0, NULL));
	SUCCEEDS(b);
	CHECK(heap_bytes() - before > 32 * MIB && heap_bytes() - before < 40 * MIB);
	for (int i = 0; i < COUNT - 1; i++) {
		in[SIZE - 1] = 0;
		POST(fi_trecv(b->ep, in, SIZE, NULL, b->peer, 0, ~0ull, NULL));
		EQUAL(SUCCEEDS(b).tag, i);
		CHECK(i % 50 ? in[SIZE - 1] : holds(in, SIZE, 1));
	}
	stays_quiet(a);
	CHECK(heap_bytes() - before < MIB);
}

TEST(a_gibibyte_fits_the_usual_memlock_limit)
{
	size_t size = 1024 * MIB + 1;
	char *out = pages(size), *in = pages(size);
	struct side *a, *b;

	limit_memlock(8 * MIB);
	open_pair(&a, &b, (struct plan){ 0 });
	CHECK(process_status("VmPin") <= 2 * 2048);
	fill(out, size, 1);
	POST(fi_send(a->ep, out, size, NULL, a->peer, NULL));
	stays_quiet(a);
	CHECK(process_status("VmPin") <= 2 * 2048);
	POST(fi_recv(b->ep, in, size, NULL, FI_ADDR_UNSPEC, NULL));
	UNTIL (in[size / 2])
		progress();
	EQUAL(SUCCEEDS(b).len, size);
	SUCCEEDS(a);
	CHECK(holds(in, size, 1));
}

/* Both ways at once, in unaligned pieces of all sizes. */
TEST(an_endpoint_never_pins_more_than_2_mib)
{
	enum {
		COUNT = 100
	};
	char *out = pages(4 * MIB), *in = pages(4 * MIB);
	struct fi_cq_tagged_entry entry;
	long most = 0, done = 0;
	struct side *a;

	limit_memlock(8 * MIB);
	a = side_open((struct plan){ .option = OPT_SHARED_MEMORY_PERMITTED });
	introduce(a, a);
	for (size_t i = 0; i < COUNT; i++) {
		size_t size = i % 10 ? 128 * KIB + 1 + i * 100 : 3 * MIB;

		POST(fi_send(a->ep, out + 4095, size, NULL, a->peer, NULL));
		POST(fi_recv(a->ep, in + 4095, size, NULL, a->peer, NULL));
	}
	UNTIL (done == 2L * COUNT) {
		long pinned = process_status("VmPin");

		most = pinned > most ? pinned : most;
		done += fi_cq_read(a->cq, &entry, 1) == 1;
	}
	CHECK(most > 1200 && most <= 2048);
}

TEST(endpoints_open_only_once_they_can_pin)
{
	struct side *a = side_open((struct plan){ .stays_disabled = true });
	struct side *b = side_open((struct plan){ .host = 2, .stays_disabled = true });

	limit_memlock(64 * KIB);
	EQUAL(fi_enable(a->ep), -FI_ENOMEM);
	EQUAL(fi_enable(b->ep), -FI_ENOMEM);
	limit_memlock(8 * MIB);
	OK(fi_enable(a->ep));
	OK(fi_enable(b->ep));
	introduce(a, b);
	introduce(b, a);
	exchange(a, b, MIB);
}

TEST(transfers_work_with_no_memlock_to_spare)
{
	char *window = pages(MIB), *unpinned = pages(MIB), *local = pages(MIB);
	struct side *a, *b;

	open_pair(&a, &b, (struct plan){ 0 });
	expose(b, window, MIB, 0);
	limit_memlock(process_status("VmPin") * KIB);
	expose(b, unpinned, MIB, 1);
	exchange(a, b, 3 * MIB);
	fill(local, MIB, 1);
	POST(fi_writedata(a->ep, local, MIB, NULL, 1, a->peer, 0, 0, NULL));
	EQUAL(SUCCEEDS(b).len, MIB);
	SUCCEEDS(a);
	memset(local, 0, MIB);
	POST(fi_read(a->ep, local, MIB, NULL, a->peer, 0, 0, NULL));
	SUCCEEDS(a);
	CHECK(holds(local, MIB, 1));
	POST(fi_write(a->ep, local, MIB, NULL, a->peer, 0, 1, NULL));
	SUCCEEDS(a);
	CHECK(holds(unpinned, MIB, 1));
}

TEST(a_server_forgets_clients_that_have_gone)
{
	enum {
		CLIENTS = 60
	};
	struct side *server = side_open((struct plan){ .host = 2 }),
		    *first = side_open((struct plan){ 0 });
	size_t before;

	introduce(first, server);
	for (int i = 0; i < CLIENTS; i++) {
		struct side *client = side_open((struct plan){ .shares = first });

		POST(fi_recv(server->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL));
		POST(fi_inject(client->ep, NULL, 0, client->peer));
		side_stop(client);
	}
	for (int i = 0; i < CLIENTS; i++)
		SUCCEEDS(server);
	before = heap_bytes();
	/* malloc keeps the first few for reuse. */
	UNTIL (heap_bytes() + CLIENTS * 3 / 4 * 200 < before)
		progress();
}
