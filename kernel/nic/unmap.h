/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Noticing that an MR's pinned pages are no longer the ones at its address. */
#ifndef SEFA_NIC_UNMAP_H
#define SEFA_NIC_UNMAP_H

#include "mr.h"

#ifdef CONFIG_MMU_NOTIFIER
/* From now on, any change to the pages at start makes the MR stale. */
int sefa_unmap_follow(struct sefa_mr *mr, u64 start);
/* Also for an MR that is not watched. */
void sefa_unmap_unfollow(struct sefa_mr *mr);
#else
static inline int sefa_unmap_follow(struct sefa_mr *mr, u64 start)
{
	return -EOPNOTSUPP;
}

static inline void sefa_unmap_unfollow(struct sefa_mr *mr)
{
}
#endif

#endif /* SEFA_NIC_UNMAP_H */
