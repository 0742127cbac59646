// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/heap.h"

enum {
	FREE,
	FIRST,
	LATER
};

static void take_blocks(struct heap *heap, size_t first, size_t count)
{
	memset(heap->states + first, LATER, count);
	heap->used += count;
	heap->cursor = first + count;
}

char *sfi_heap_take(struct heap *heap, size_t size, size_t spare_blocks)
{
	size_t count = howmany(size, HEAP_BLOCK), run = 0;
	/* A heap that keeps emptying uses only its start, which stays in the cache. */
	size_t at = heap->used ? heap->cursor : 0;

	if (heap->used + count + spare_blocks > heap->blocks)
		return NULL;
	for (size_t steps = heap->blocks + count; steps && run < count; steps--) {
		if (at == heap->blocks)
			at = run = 0;
		run = heap->states[at++] == FREE ? run + 1 : 0;
	}
	if (run < count)
		return NULL;
	take_blocks(heap, at - count, count);
	heap->states[at - count] = FIRST;
	return heap->memory + (at - count) * HEAP_BLOCK;
}

bool sfi_heap_extend(struct heap *heap, const char *end)
{
	size_t last = howmany((size_t)(end - heap->memory), HEAP_BLOCK);

	for (size_t at = heap->cursor; at < last; at++)
		if (at == heap->blocks || heap->states[at] != FREE)
			return false;
	if (last > heap->cursor)
		take_blocks(heap, heap->cursor, last - heap->cursor);
	return true;
}

void sfi_heap_give_back(struct heap *heap, const char *bytes)
{
	uint8_t *state = &heap->states[(bytes - heap->memory) / HEAP_BLOCK];

	do {
		*state++ = FREE;
		heap->used--;
	} while (*state == LATER);
}
