// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "table.h"

#include <stdlib.h>
#include <string.h>

/* The index of the first item that ends after key. */
static size_t position(const struct table *table, uintptr_t key)
{
	size_t low = 0, high = table->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct span *span = table->items[middle];

		if (span->base + span->size <= key)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void *table_overlap(const struct table *table, uintptr_t base, size_t size)
{
	size_t index = position(table, base);

	if (index == table->count || !span_overlaps(table->items[index], base, size))
		return NULL;
	return table->items[index];
}

void *table_find(const struct table *table, uintptr_t key)
{
	return table_overlap(table, key, 1);
}

void *table_add(struct table *table, size_t item_size, uintptr_t base, size_t size)
{
	size_t index = position(table, base);
	struct span *span;

	if (table->count == table->capacity) {
		size_t capacity = 2 * table->capacity + 16;
		void **items = reallocarray(table->items, capacity, sizeof(*items));

		if (!items)
			return NULL;
		table->items = items;
		table->capacity = capacity;
	}
	span = calloc(1, item_size);
	if (!span)
		return NULL;
	*span = (struct span){ base, size };
	memmove(table->items + index + 1, table->items + index,
		(table->count++ - index) * sizeof(void *));
	table->items[index] = span;
	return span;
}

void *table_add_handle(struct table *table, size_t item_size)
{
	/* Handles look like aligned pointers, and stay clear of those of the default streams. */
	static uintptr_t last = 0x1000;

	last += 16;
	return table_add(table, item_size, last, 1);
}

void table_delete(struct table *table, void *item)
{
	size_t index = position(table, ((struct span *)item)->base);

	memmove(table->items + index, table->items + index + 1,
		(--table->count - index) * sizeof(void *));
	free(item);
}
