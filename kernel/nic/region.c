// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Not ib_umem: the NIC needs pages by index rather than a DMA list, pins for
 * single requests too, and gives their charge back before it can unpin.
 */
#include <linux/capability.h>
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "../compat.h"
#include "region.h"

/* Between two chances to reschedule. */
#define PAGES_PER_STEP 1024UL

static int charge(struct sefa_region *region)
{
	u64 pinned = atomic64_add_return(region->nr_pages, &region->mm->pinned_vm);

	if (pinned <= rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT || capable(CAP_IPC_LOCK))
		return 0;
	sefa_region_uncharge(region);
	return -EDQUOT;
}

void sefa_region_uncharge(struct sefa_region *region)
{
	atomic64_sub(region->nr_pages, &region->mm->pinned_vm);
}

static void unpin_pages(struct page **pages, unsigned long count, bool dirty)
{
	unsigned long done;

	for (done = 0; done < count; done += PAGES_PER_STEP) {
		unpin_user_pages_dirty_lock(pages + done, min(count - done, PAGES_PER_STEP), dirty);
		cond_resched();
	}
}

static int pin_pages(struct sefa_region *region, unsigned long start)
{
	unsigned int flags = FOLL_LONGTERM;
	unsigned long done = 0;

	if (region->rights & SEFA_MAY_LOCAL_WRITE)
		flags |= FOLL_WRITE;
	while (done < region->nr_pages) {
		int count = min(region->nr_pages - done, PAGES_PER_STEP);
		unsigned long at = start + done * PAGE_SIZE;
		struct page **pages = region->pages + done;
		int pinned;

		if (region->for_one_request)
			pinned = pin_user_pages_fast(at, count, flags, pages);
		else
			pinned = sefa_pin_unshared(at, count, flags, pages);
		if (pinned <= 0) {
			unpin_pages(region->pages, done, false);
			return pinned ?: -EFAULT;
		}
		done += pinned;
		cond_resched();
	}
	return 0;
}

struct sefa_region *sefa_region_pin(u64 start, u64 length, u8 rights, bool for_one_request)
{
	struct sefa_region *region;
	u64 end;
	int err;

	start = untagged_addr(start);
	if (!length || check_add_overflow(start, length, &end) || end > TASK_SIZE_MAX)
		return ERR_PTR(-EFAULT);
	region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);
	if (!region)
		return ERR_PTR(-ENOMEM);
	refcount_set(&region->refs, 1);
	region->length = length;
	region->first_offset = offset_in_page(start);
	region->nr_pages = PFN_UP(end) - PFN_DOWN(start);
	region->rights = rights;
	region->for_one_request = for_one_request;
	region->mm = current->mm;

	err = charge(region);
	if (err)
		goto err_free;
	region->pages = kvmalloc_array(region->nr_pages, sizeof(*region->pages),
				       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	err = region->pages ? pin_pages(region, start & PAGE_MASK) : -ENOMEM;
	if (err)
		goto err_uncharge;
	mmgrab(region->mm);
	return region;

err_uncharge:
	kvfree(region->pages);
	sefa_region_uncharge(region);
err_free:
	kfree(region);
	return ERR_PTR(err);
}

void sefa_region_unpin(struct sefa_region *region)
{
	sefa_gate_close(&region->gate);
	unpin_pages(region->pages, region->nr_pages, region->rights & SEFA_MAY_LOCAL_WRITE);
	kvfree(region->pages);
	mmdrop(region->mm);
	sefa_region_put(region);
}
