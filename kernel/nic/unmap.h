/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Noticing that a region's pinned pages are no longer the ones at its address. */
#ifndef SEFA_NIC_UNMAP_H
#define SEFA_NIC_UNMAP_H

#include "region.h"

#ifdef CONFIG_MMU_NOTIFIER
/* From now on, any change to the pages at start makes the region stale. */
int sefa_unmap_watch(struct sefa_region *region, u64 start);
/* Also for a region that is not watched. */
void sefa_unmap_unwatch(struct sefa_region *region);
#else
static inline int sefa_unmap_watch(struct sefa_region *region, u64 start)
{
	return -EOPNOTSUPP;
}

static inline void sefa_unmap_unwatch(struct sefa_region *region)
{
}
#endif

#endif /* SEFA_NIC_UNMAP_H */
