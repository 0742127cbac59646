/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The device address space: blocks of addresses that the CPU cannot touch. */
#ifndef CUDA_DRIVER_BLOCK_H
#define CUDA_DRIVER_BLOCK_H

#include "backing.h"

struct block {
	struct span span;
	struct backing backing; /* Has no memfd in a block from cuMemAddressReserve. */
	/* For a block that small allocations share: */
	char *taken; /* A byte for each slot. */
	size_t free_slots;
	CUcontext context;
};

struct block *block_find(uintptr_t address);
CUresult block_reserve(size_t size, size_t alignment, uintptr_t hint, struct block **block);
/* Takes away what backing_map() put there. */
void block_clear(uintptr_t address, size_t size);
/* Gives a backing an address. The block owns it then; if this fails, it is destroyed. */
CUresult block_create(struct backing *backing, struct block **block);
void block_destroy(struct block *block);
/* As in CUDA, small allocations of one context share a block. */
CUresult block_allocate(CUcontext context, struct device *device, size_t size, uintptr_t *address);
void block_free(uintptr_t address, size_t size);

#endif /* CUDA_DRIVER_BLOCK_H */
