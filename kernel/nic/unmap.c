// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/mm.h>
#include <linux/mmu_notifier.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "unmap.h"

struct sefa_unmap_notifier {
	struct mmu_interval_notifier interval;
	struct sefa_mr *mr;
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
		WRITE_ONCE(notifier->mr->stale, true);
	return true;
}

static const struct mmu_interval_notifier_ops interval_ops = { .invalidate = invalidate };

int sefa_unmap_follow(struct sefa_mr *mr, u64 start)
{
	struct sefa_unmap_notifier *notifier = kzalloc(sizeof(*notifier), GFP_KERNEL_ACCOUNT);
	int err;

	if (!notifier)
		return -ENOMEM;
	notifier->mr = mr;
	err = mmu_interval_notifier_insert(&notifier->interval, mr->mm, untagged_addr(start),
					   mr->length, &interval_ops);
	if (err)
		kfree(notifier);
	else
		mr->notifier = notifier;
	return err;
}

void sefa_unmap_unfollow(struct sefa_mr *mr)
{
	if (!mr->notifier)
		return;
	mmu_interval_notifier_remove(&mr->notifier->interval);
	kfree(mr->notifier);
}
