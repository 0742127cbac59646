// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "range.h"

#include <stdlib.h>
#include <sys/mman.h>

struct table ranges;

struct range *range_find(uintptr_t address)
{
	return table_find(&ranges, address);
}

/* Host memory that was unmapped while registered leaves a range, whose address is now reused. */
static void forget_stale_registrations(uintptr_t base, size_t size)
{
	struct range *stale;

	while ((stale = table_overlap(&ranges, base, size))) {
		say("the host memory at %#lx was freed while CUDA still knew of it",
		    stale->span.base);
		range_delete(stale);
	}
}

struct range *range_add(struct range fields)
{
	static unsigned long long last_buffer_id;
	const struct block *block = block_find(fields.span.base);
	struct range *range = malloc(sizeof(*range));

	if (!range)
		return NULL;
	*range = fields;
	range->buffer_id = ++last_buffer_id;
	if (range->physical)
		range->bytes = range->physical->backing.bytes;
	else if (block)
		range->bytes = block->backing.bytes + (range->span.base - block->span.base);
	else
		range->bytes = (char *)range->span.base;
	forget_stale_registrations(range->span.base, range->span.size);
	return table_insert(&ranges, &range->span);
}

void range_delete(struct range *range)
{
	table_delete(&ranges, range);
}

void range_free(struct range *range)
{
	const struct range gone = *range;

	range_delete(range);
	if (range_is_on_device(&gone))
		block_free(gone.span.base, gone.span.size);
	else if (gone.kind != RANGE_REGISTERED)
		munmap(gone.bytes, gone.span.size);
}

bool range_is_rdma_capable(const struct range *range)
{
	if (range->physical && !range->physical->properties.allocFlags.gpuDirectRDMACapable)
		return false;
	return range_is_on_device(range) && driver.udmabuf >= 0;
}

unsigned int range_access(const struct range *range, uint64_t devices)
{
	if (range->kind != RANGE_MAPPED || range->writers & devices)
		return CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
	return range->readers & devices ? CU_MEM_ACCESS_FLAGS_PROT_READ
					: CU_MEM_ACCESS_FLAGS_PROT_NONE;
}

size_t range_part(const struct range *range, uintptr_t address, size_t size)
{
	size_t left = range->span.base + range->span.size - address;

	return size < left ? size : left;
}
