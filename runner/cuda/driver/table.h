/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Ordered sets of disjoint intervals: of addresses, or of single numbers that serve as handles. */
#ifndef CUDA_DRIVER_TABLE_H
#define CUDA_DRIVER_TABLE_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The first member of everything that a table holds. */
struct span {
	uintptr_t base;
	size_t size;
};

struct table {
	void **items;
	size_t count, capacity;
};

/*
 * A table changes under both the driver's lock and this one, so either is enough to read it.
 * Nothing is allocated, freed or unmapped under this one; pointer.c says why.
 */
extern pthread_mutex_t tables_lock;

/* Whether the span has all of these bytes. */
static inline bool span_covers(const struct span *span, uintptr_t base, size_t size)
{
	return base >= span->base && size <= span->size && base - span->base <= span->size - size;
}

static inline bool span_overlaps(const struct span *span, uintptr_t base, size_t size)
{
	return base < span->base ? span->base - base < size : base - span->base < span->size;
}

/* The first item that overlaps these bytes, or NULL. */
void *table_overlap(const struct table *table, uintptr_t base, size_t size);
void *table_find(const struct table *table, uintptr_t key);
/* Takes over an item from malloc, even if there is no memory to add it, which gives NULL. */
void *table_insert(struct table *table, struct span *item);
/* Adds a zeroed item of item_size bytes. NULL if there is no memory. */
void *table_add(struct table *table, size_t item_size, uintptr_t base, size_t size);
/* The same, under a number that is never used again, so that a stale handle is always known. */
void *table_add_handle(struct table *table, size_t item_size);
/* Removes and frees an item. */
void table_delete(struct table *table, void *item);

#endif /* CUDA_DRIVER_TABLE_H */
