// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "block.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SLOT 512
#define SLOTS (GPU_PAGE / SLOT)
#define LARGEST_SHARED (GPU_PAGE / 2)
#define RESERVATION (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static struct table blocks;

struct block *block_find(uintptr_t address)
{
	return table_find(&blocks, address);
}

/* Returns 0 if there is no room. */
static uintptr_t reserve_addresses(size_t size, size_t alignment, uintptr_t hint)
{
	uintptr_t start, base;
	void *mapping;

	if (hint && hint % alignment == 0) {
		mapping = mmap((void *)hint, size, PROT_NONE, RESERVATION | MAP_FIXED_NOREPLACE, -1,
			       0);
		if (mapping != MAP_FAILED)
			return (uintptr_t)mapping;
	}
	if (size > SIZE_MAX - alignment)
		return 0;
	mapping = mmap(NULL, size + alignment, PROT_NONE, RESERVATION, -1, 0);
	if (mapping == MAP_FAILED)
		return 0;
	start = (uintptr_t)mapping;
	base = round_up(start, alignment);
	if (base != start)
		munmap(mapping, base - start);
	munmap((void *)(base + size), start + alignment - base);
	return base;
}

CUresult block_reserve(size_t size, size_t alignment, uintptr_t hint, struct block **block)
{
	uintptr_t base = reserve_addresses(size, alignment, hint);

	if (!base)
		return CUDA_ERROR_OUT_OF_MEMORY;
	*block = table_add(&blocks, sizeof(**block), base, size);
	if (*block)
		return CUDA_SUCCESS;
	munmap((void *)base, size);
	return CUDA_ERROR_OUT_OF_MEMORY;
}

void block_clear(uintptr_t address, size_t size)
{
	if (mmap((void *)address, size, PROT_NONE, RESERVATION | MAP_FIXED, -1, 0) == MAP_FAILED)
		say("cannot unmap device memory: %m");
}

CUresult block_create(struct backing *backing, struct block **block)
{
	CUresult error = block_reserve(backing->size, GPU_PAGE, 0, block);

	if (error) {
		backing_destroy(backing);
		return error;
	}
	(*block)->backing = *backing;
	error = backing_map(backing, (*block)->span.base, backing->size);
	if (error)
		block_destroy(*block);
	return error;
}

void block_destroy(struct block *block)
{
	munmap((void *)block->span.base, block->span.size);
	if (block->backing.memfd)
		backing_destroy(&block->backing);
	free(block->taken);
	table_delete(&blocks, block);
}

static size_t slots_for(size_t size)
{
	return round_up(size, SLOT) / SLOT;
}

static bool take_slots(struct block *block, size_t count, uintptr_t *address)
{
	static const char vacant[LARGEST_SHARED / SLOT];
	char *first = block->free_slots < count ? NULL : memmem(block->taken, SLOTS, vacant, count);

	if (!first)
		return false;
	memset(first, 1, count);
	block->free_slots -= count;
	*address = block->span.base + (first - block->taken) * SLOT;
	return true;
}

CUresult block_allocate(CUcontext context, struct device *device, size_t size, uintptr_t *address)
{
	struct backing backing;
	struct block *block;

	for (size_t i = 0; size <= LARGEST_SHARED && i < blocks.count; i++) {
		block = blocks.items[i];
		if (block->context == context && take_slots(block, slots_for(size), address))
			return CUDA_SUCCESS;
	}
	if (size > SIZE_MAX - GPU_PAGE)
		return CUDA_ERROR_OUT_OF_MEMORY;
	TRY(backing_create(&backing, device, round_up(size, GPU_PAGE), false));
	TRY(block_create(&backing, &block));
	*address = block->span.base;
	if (size > LARGEST_SHARED)
		return CUDA_SUCCESS;
	block->taken = calloc(SLOTS, 1);
	if (!block->taken) {
		block_destroy(block);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	block->context = context;
	block->free_slots = SLOTS;
	take_slots(block, slots_for(size), address);
	return CUDA_SUCCESS;
}

void block_free(uintptr_t address, size_t size)
{
	struct block *block = block_find(address);

	if (block->taken) {
		memset(block->taken + (address - block->span.base) / SLOT, 0, slots_for(size));
		block->free_slots += slots_for(size);
	}
	if (!block->taken || block->free_slots == SLOTS)
		block_destroy(block);
}
