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
#include "pages.h"
#include "pinned.h"

/* Between two chances to reschedule. */
#define PAGES_PER_STEP 1024UL

struct pinned {
	struct sefa_pages pages;
	struct mm_struct *mm;
	bool writable;
	struct page *array[];
};

static struct pinned *pinned_of(struct sefa_backing *backing)
{
	return container_of(backing, struct pinned, pages.backing);
}

static void pinned_uncharge(struct sefa_backing *backing)
{
	atomic64_sub(pinned_of(backing)->pages.count, &pinned_of(backing)->mm->pinned_vm);
}

static void unpin_pages(struct page **pages, unsigned long count, bool dirty)
{
	unsigned long done;

	for (done = 0; done < count; done += PAGES_PER_STEP) {
		unpin_user_pages_dirty_lock(pages + done, min(count - done, PAGES_PER_STEP), dirty);
		cond_resched();
	}
}

static void pinned_release(struct sefa_backing *backing)
{
	struct pinned *pinned = pinned_of(backing);

	unpin_pages(pinned->array, pinned->pages.count, pinned->writable);
	mmdrop(pinned->mm);
	kvfree(pinned);
}

static const struct sefa_backing_ops pinned_ops = {
	.map = sefa_pages_map,
	.unmap = sefa_pages_unmap,
	.uncharge = pinned_uncharge,
	.release = pinned_release,
};

/* Pins pages for reading that will still be the process's own once it has written to them. */
static int pin_unshared(unsigned long start, int count, struct page **pages)
{
	int pinned = pin_user_pages_fast(start, count, FOLL_LONGTERM | FOLL_WRITE | FOLL_FORCE,
					 pages);

	/* A shared mapping that is read-only has no copy to make. It may end after one page. */
	return pinned > 0 ? pinned : pin_user_pages_fast(start, 1, FOLL_LONGTERM, pages);
}

static int pin_pages(struct pinned *pinned, unsigned long start, bool unshare)
{
	unsigned int flags = FOLL_LONGTERM | (pinned->writable ? FOLL_WRITE : 0);
	unsigned long done;
	int count;

	for (done = 0; done < pinned->pages.count; done += count, start += count * PAGE_SIZE) {
		count = min(pinned->pages.count - done, PAGES_PER_STEP);
		if (unshare)
			count = pin_unshared(start, count, pinned->array + done);
		else
			count = pin_user_pages_fast(start, count, flags, pinned->array + done);
		if (count <= 0) {
			unpin_pages(pinned->array, done, false);
			return count ?: -EFAULT;
		}
		cond_resched();
	}
	return 0;
}

static struct sefa_backing *pin(u64 start, u64 length, bool writable, bool unshare)
{
	struct mm_struct *mm = current->mm;
	struct pinned *pinned = NULL;
	unsigned long nr_pages;
	int err = -EDQUOT;
	u64 end;

	start = untagged_addr(start);
	if (!length || check_add_overflow(start, length, &end) || end > TASK_SIZE_MAX)
		return ERR_PTR(-EFAULT);
	nr_pages = PFN_UP(end) - PFN_DOWN(start);
	if (atomic64_add_return(nr_pages, &mm->pinned_vm) > rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT &&
	    !capable(CAP_IPC_LOCK))
		goto err_uncharge;

	err = -ENOMEM;
	pinned = kvmalloc(struct_size(pinned, array, nr_pages), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!pinned)
		goto err_uncharge;
	pinned->pages = (struct sefa_pages){
		.backing = { &pinned_ops, offset_in_page(start) },
		.array = pinned->array,
		.count = nr_pages,
	};
	pinned->mm = mm;
	pinned->writable = writable;
	err = pin_pages(pinned, start & PAGE_MASK, unshare);
	if (err)
		goto err_uncharge;
	mmgrab(mm);
	return &pinned->pages.backing;

err_uncharge:
	kvfree(pinned);
	atomic64_sub(nr_pages, &mm->pinned_vm);
	return ERR_PTR(err);
}

struct sefa_backing *sefa_pin_for_mr(u64 start, u64 length, bool writable)
{
	return pin(start, length, writable, !writable && !SEFA_READ_PINS_UNSHARE);
}

struct sefa_backing *sefa_pin_for_request(struct mm_struct *mm, u64 start, u64 length,
					  bool writable)
{
	return mm == current->mm ? pin(start, length, writable, false) : ERR_PTR(-EPERM);
}

bool sefa_copy_for_request(struct mm_struct *mm, void *to, u64 start, u32 length)
{
	return mm == current->mm && !copy_from_user(to, u64_to_user_ptr(start), length);
}
