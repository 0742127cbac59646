/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Shares out one range of memory in runs of blocks, which may come back in any order. */
#ifndef SEFA_FI_HEAP_H
#define SEFA_FI_HEAP_H

#include "base/provider.h"

#define HEAP_BLOCK 256

struct heap {
	char *memory;
	uint8_t *states; /* one for each block, and one more; zeroed at first */
	size_t blocks, used;
	size_t cursor; /* the end of the last run taken */
};

static inline bool heap_holds(const struct heap *heap, const char *bytes)
{
	return (uintptr_t)bytes - (uintptr_t)heap->memory < heap->blocks * HEAP_BLOCK;
}

/* NULL unless that many blocks stay free. */
char *sfi_heap_take(struct heap *heap, size_t size, size_t spare_blocks);
/* Makes the last run taken reach as far as end, if it can. */
bool sfi_heap_extend(struct heap *heap, const char *end);
/* The address may be any in the run's first block. */
void sfi_heap_give_back(struct heap *heap, const char *bytes);

#endif /* SEFA_FI_HEAP_H */
