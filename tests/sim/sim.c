// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* sefa-sim FIRST_SEED [COUNT]: the clock, the dice, and the choice of a scenario. */
#include "sim.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Past the last request: a give-up, an idle expiry, and time for a slow link to drain. */
#define LONGEST_AFTERMATH (400 * SECOND)

struct event {
	u64 time, order, value;
	void (*run)(void *argument, u64 value);
	void *argument;
};

struct scenario scenario;
u64 now;
bool healed;

static u64 seed, dice, scheduled;
static struct event *heap;
static size_t events, capacity;

void fail(const char *format, ...)
{
	va_list arguments;

	fprintf(stderr, "seed %llu, at %.6f s: ", seed, (double)now / SECOND);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	_Exit(1);
}

void *allocate(size_t size)
{
	void *memory = calloc(1, size);

	check(memory, "out of memory");
	return memory;
}

/* SplitMix64 */
u64 random_bits(void)
{
	u64 bits = dice += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return bits ^ bits >> 31;
}

u64 random_below(u64 limit)
{
	return limit ? random_bits() % limit : 0;
}

bool chance(u32 odds)
{
	return odds && random_below(10000) < odds;
}

static bool precedes(const struct event *a, const struct event *b)
{
	return a->time != b->time ? a->time < b->time : a->order < b->order;
}

void schedule(u64 time, void (*run)(void *argument, u64 value), void *argument, u64 value)
{
	struct event event = { max(time, now), scheduled++, value, run, argument };
	size_t at = events++;

	if (events > capacity) {
		struct event *larger = reallocarray(heap, 2 * events, sizeof(*heap));

		check(larger, "out of memory");
		heap = larger;
		capacity = 2 * events;
	}
	for (; at && precedes(&event, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = event;
}

static struct event pop(void)
{
	struct event first = heap[0], last = heap[--events];
	size_t at = 0, child;

	while ((child = 2 * at + 1) < events) {
		child += child + 1 < events && precedes(&heap[child + 1], &heap[child]);
		if (!precedes(&heap[child], &last))
			break;
		heap[at] = heap[child];
		at = child;
	}
	heap[at] = last;
	return first;
}

#define PICK(...)                                                                                  \
	({                                                                                         \
		static const u64 choices[] = { __VA_ARGS__ };                                      \
		choices[random_below(ARRAY_SIZE(choices))];                                        \
	})

/* One statement each, because the order within an initialiser is the compiler's choice. */
static void choose_scenario(void)
{
	scenario.nics = 1 + random_below(MAX_NICS);
	scenario.paths = 1 + random_below(MAX_PATHS);
	scenario.mtu = PICK(1232, 1472, 1472, 8972, 8972);
	scenario.requests = PICK(20, 100, 100, 400, 3000);
	scenario.delay = PICK(5 * US, 20 * US, 200 * US, 5 * MS);
	scenario.jitter = PICK(0, 0, 10 * US, 2 * MS);
	scenario.span = PICK(1 * MS, 50 * MS, 2 * SECOND, 200 * SECOND);
	scenario.bytes_per_us = PICK(125, 1250, 12500);
	scenario.queue_bytes = PICK(32 << 10, 256 << 10, 4 << 20);
	scenario.mark_bytes = PICK(UINT32_MAX, 24 << 10);
	scenario.loss = PICK(0, 0, 10, 100, 500, 1500);
	scenario.burst_loss = PICK(0, 0, 20);
	scenario.duplication = PICK(0, 100, 1000);
	scenario.long_delay = PICK(0, 0, 30);
	scenario.failed_allocations = PICK(0, 0, 0, 500);
	scenario.refusals = PICK(0, 200, 3000);
	scenario.cancels = PICK(0, 0, 1000);
	scenario.slow_copies = PICK(0, 3000);
	scenario.black_hole = PICK(0, 0, 0, 0, 1300);
	scenario.dead_path = scenario.paths > 1 && chance(2000);
	scenario.partitions = chance(2000);
	scenario.restarts = chance(2000);
	scenario.wraps = chance(5000);
}

static void run_seed(void)
{
	u64 end;

	dice = seed;
	now = SECOND;
	healed = false;
	choose_scenario();
	end = now + scenario.span + LONGEST_AFTERMATH;
	nics_start();
	network_start();
	workload_start();
	while (events) {
		struct event event = pop();

		now = event.time;
		check(now < end, "still busy, long after the network has healed");
		event.run(event.argument, event.value);
	}
	workload_verify();
	check(!open_links(), "a connection has not expired");
}

int main(int argc, char **argv)
{
	u64 first = argc > 1 ? strtoull(argv[1], NULL, 0) : 0;
	u64 count = argc > 2 ? strtoull(argv[2], NULL, 0) : 1;

	if (argc < 2 || argc > 3 || !count) {
		fputs("usage: sefa-sim FIRST_SEED [COUNT]\n", stderr);
		return 2;
	}
	for (seed = first; seed - first < count; seed++)
		run_seed();
	printf("seeds %llu succeeded %llu refused %llu failed %llu bytes %llu resent %llu\n", count,
	       totals.succeeded, totals.refused, totals.failed, totals.bytes, totals.resent);
	free(heap);
	return 0;
}
