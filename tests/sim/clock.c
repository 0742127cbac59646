// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The clock and the dice. */
#include "sim.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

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

void clock_start(u64 new_seed)
{
	seed = new_seed;
	dice = seed;
	now = SECOND;
}

void clock_advance(u64 duration)
{
	u64 end = now + duration;

	while (events && heap[0].time <= end) {
		struct event event = pop();

		now = event.time;
		event.run(event.argument, event.value);
	}
	now = end;
}

void clock_run(u64 end)
{
	while (events) {
		struct event event = pop();

		now = event.time;
		check(now < end, "still busy, long after the network has healed");
		event.run(event.argument, event.value);
	}
	check(!open_links(), "a connection has not expired");
}
