/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the kinds of backing share: an array of pages, and the way to their bytes. */
#ifndef SEFA_MEMORY_PAGES_H
#define SEFA_MEMORY_PAGES_H

#include "../host.h"

struct page;

struct sefa_pages {
	struct sefa_backing backing;
	struct page **array;
	unsigned long count;
};

/* For struct sefa_backing_ops. */
void *sefa_pages_map(struct sefa_backing *backing, u64 offset, u32 *length);
void sefa_pages_unmap(struct sefa_backing *backing, u64 offset, void *bytes, u32 written);

#endif /* SEFA_MEMORY_PAGES_H */
