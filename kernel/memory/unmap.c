// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/mm.h>
#include <linux/mmu_notifier.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "unmap.h"

struct sefa_unmap_notifier {
	struct mmu_interval_notifier interval;
	bool *stale;
};

/*
 * The pages stay pinned, so there is nothing to wait for. CLEAR is how pages are discarded.
 * It also comes when a huge page is split or a migration fails, and looks the same.
 */
static bool invalidate(struct mmu_interval_notifier *interval,
		       const struct mmu_notifier_range *range, unsigned long sequence)
{
	struct sefa_unmap_notifier *notifier = container_of(interval, typeof(*notifier), interval);

	mmu_interval_set_seq(interval, sequence);
	if (range->event == MMU_NOTIFY_UNMAP || range->event == MMU_NOTIFY_CLEAR)
		WRITE_ONCE(*notifier->stale, true);
	return true;
}

static const struct mmu_interval_notifier_ops interval_ops = { .invalidate = invalidate };

struct sefa_unmap_notifier *sefa_unmap_follow(u64 start, u64 length, bool *stale)
{
	struct sefa_unmap_notifier *notifier = kzalloc(sizeof(*notifier), GFP_KERNEL_ACCOUNT);
	int err;

	if (!notifier)
		return ERR_PTR(-ENOMEM);
	notifier->stale = stale;
	err = mmu_interval_notifier_insert(&notifier->interval, current->mm, untagged_addr(start),
					   length, &interval_ops);
	if (!err)
		return notifier;
	kfree(notifier);
	return ERR_PTR(err);
}

void sefa_unmap_unfollow(struct sefa_unmap_notifier *notifier)
{
	mmu_interval_notifier_remove(&notifier->interval);
	kfree(notifier);
}
