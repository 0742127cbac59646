// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "table.h"

#include <stdlib.h>
#include <string.h>

pthread_mutex_t tables_lock = PTHREAD_MUTEX_INITIALIZER;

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

static bool grow(struct table *table)
{
	size_t capacity = 2 * table->capacity + 16;
	void **old = table->items, **items = calloc(capacity, sizeof(*items));

	if (!items)
		return false;
	if (old)
		memcpy(items, old, table->count * sizeof(*items));
	pthread_mutex_lock(&tables_lock);
	table->items = items;
	pthread_mutex_unlock(&tables_lock);
	table->capacity = capacity;
	free(old);
	return true;
}

void *table_insert(struct table *table, struct span *item)
{
	size_t index = position(table, item->base);

	if (table->count == table->capacity && !grow(table)) {
		free(item);
		return NULL;
	}
	pthread_mutex_lock(&tables_lock);
	memmove(table->items + index + 1, table->items + index,
		(table->count++ - index) * sizeof(void *));
	table->items[index] = item;
	pthread_mutex_unlock(&tables_lock);
	return item;
}

void *table_add(struct table *table, size_t item_size, uintptr_t base, size_t size)
{
	struct span *item = calloc(1, item_size);

	if (!item)
		return NULL;
	*item = (struct span){ base, size };
	return table_insert(table, item);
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

	pthread_mutex_lock(&tables_lock);
	memmove(table->items + index, table->items + index + 1,
		(--table->count - index) * sizeof(void *));
	pthread_mutex_unlock(&tables_lock);
	free(item);
}
