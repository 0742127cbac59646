// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/highmem.h>

#include "pages.h"

static struct page *page_at(struct sefa_backing *backing, u64 offset)
{
	struct sefa_pages *pages = container_of(backing, struct sefa_pages, backing);

	return pages->array[PFN_DOWN(backing->page_offset + offset)];
}

void *sefa_pages_map(struct sefa_backing *backing, u64 offset, u32 *length)
{
	u32 in_page = offset_in_page(backing->page_offset + offset);

	*length = min_t(u32, *length, PAGE_SIZE - in_page);
	return kmap_local_page(page_at(backing, offset)) + in_page;
}

void sefa_pages_unmap(struct sefa_backing *backing, u64 offset, void *bytes, bool written)
{
	kunmap_local(bytes);
	if (written)
		flush_dcache_page(page_at(backing, offset));
}
