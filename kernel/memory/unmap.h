/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Noticing that pinned pages are no longer the ones at their address. */
#ifndef SEFA_MEMORY_UNMAP_H
#define SEFA_MEMORY_UNMAP_H

#include <linux/err.h>

struct sefa_unmap_notifier;

#ifdef CONFIG_MMU_NOTIFIER
/* From now on, any change to the caller's pages in that range sets *stale. */
struct sefa_unmap_notifier *sefa_unmap_follow(u64 start, u64 length, bool *stale);
void sefa_unmap_unfollow(struct sefa_unmap_notifier *notifier);
#else
#define sefa_unmap_follow(...) ERR_PTR(-EOPNOTSUPP)
#define sefa_unmap_unfollow(...) do {} while (0)
#endif

#endif /* SEFA_MEMORY_UNMAP_H */
