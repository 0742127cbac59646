// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/highmem.h>

#include "pages.h"

static struct page **page_at(struct sefa_backing *backing, u64 offset)
{
	struct sefa_pages *pages = container_of(backing, struct sefa_pages, backing);

	return &pages->array[PFN_DOWN(backing->page_offset + offset)];
}

/* The parts of a huge page lie together in the kernel's map too, and so take one copy. */
static bool next_adjoins(struct page *const *page)
{
	return !IS_ENABLED(CONFIG_HIGHMEM) &&
	       page_address(page[1]) == page_address(page[0]) + PAGE_SIZE;
}

void *sefa_pages_map(struct sefa_backing *backing, u64 offset, u32 *length)
{
	u32 in_page = offset_in_page(backing->page_offset + offset);
	struct page **first = page_at(backing, offset), **last = first;
	u64 together = PAGE_SIZE - in_page;

	for (; together < *length && next_adjoins(last); last++)
		together += PAGE_SIZE;
	*length = min_t(u64, *length, together);
	return kmap_local_page(*first) + in_page;
}

void sefa_pages_unmap(struct sefa_backing *backing, u64 offset, void *bytes, u32 written)
{
	struct page **page = page_at(backing, offset);

	kunmap_local(bytes);
	for (; written && page <= page_at(backing, offset + written - 1); page++)
		flush_dcache_page(*page);
}
