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
#include "mr.h"

/* Between two chances to reschedule. */
#define PAGES_PER_STEP 1024UL

static int charge(struct sefa_mr *mr)
{
	u64 pinned = atomic64_add_return(mr->nr_pages, &mr->mm->pinned_vm);

	if (pinned <= rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT || capable(CAP_IPC_LOCK))
		return 0;
	sefa_mr_uncharge(mr);
	return -EDQUOT;
}

void sefa_mr_uncharge(struct sefa_mr *mr)
{
	atomic64_sub(mr->nr_pages, &mr->mm->pinned_vm);
}

static void unpin_pages(struct page **pages, unsigned long count, bool dirty)
{
	unsigned long done;

	for (done = 0; done < count; done += PAGES_PER_STEP) {
		unpin_user_pages_dirty_lock(pages + done, min(count - done, PAGES_PER_STEP), dirty);
		cond_resched();
	}
}

static int pin_pages(struct sefa_mr *mr, unsigned long start)
{
	unsigned int flags = FOLL_LONGTERM;
	unsigned long done = 0;

	if (mr->rights & SEFA_MAY_LOCAL_WRITE)
		flags |= FOLL_WRITE;
	while (done < mr->nr_pages) {
		int count = min(mr->nr_pages - done, PAGES_PER_STEP);
		unsigned long at = start + done * PAGE_SIZE;
		struct page **pages = mr->pages + done;
		int pinned;

		if (mr->for_one_request)
			pinned = pin_user_pages_fast(at, count, flags, pages);
		else
			pinned = sefa_pin_unshared(at, count, flags, pages);
		if (pinned <= 0) {
			unpin_pages(mr->pages, done, false);
			return pinned ?: -EFAULT;
		}
		done += pinned;
		cond_resched();
	}
	return 0;
}

struct sefa_mr *sefa_mr_pin(u64 start, u64 length, u8 rights, bool for_one_request)
{
	struct sefa_mr *mr;
	u64 end;
	int err;

	start = untagged_addr(start);
	if (!length || check_add_overflow(start, length, &end) || end > TASK_SIZE_MAX)
		return ERR_PTR(-EFAULT);
	mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	refcount_set(&mr->refs, 1);
	mr->length = length;
	mr->first_offset = offset_in_page(start);
	mr->nr_pages = PFN_UP(end) - PFN_DOWN(start);
	mr->rights = rights;
	mr->for_one_request = for_one_request;
	mr->mm = current->mm;

	err = charge(mr);
	if (err)
		goto err_free;
	mr->pages = kvmalloc_array(mr->nr_pages, sizeof(*mr->pages),
				   GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	err = mr->pages ? pin_pages(mr, start & PAGE_MASK) : -ENOMEM;
	if (err)
		goto err_uncharge;
	mmgrab(mr->mm);
	return mr;

err_uncharge:
	kvfree(mr->pages);
	sefa_mr_uncharge(mr);
err_free:
	kfree(mr);
	return ERR_PTR(err);
}

void sefa_mr_unpin(struct sefa_mr *mr)
{
	sefa_gate_close(&mr->gate);
	unpin_pages(mr->pages, mr->nr_pages, mr->rights & SEFA_MAY_LOCAL_WRITE);
	kvfree(mr->pages);
	mmdrop(mr->mm);
	sefa_mr_put(mr);
}
