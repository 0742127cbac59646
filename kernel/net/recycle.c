// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Uses the pages of batches again, once the stack has let go of them. With init_on_alloc, as
 * distributions set it, clearing a new page costs half as much as filling it.
 *
 * This is skb_page_frag_refill() with a queue of pages, since one alone is still in a device when
 * the next is needed. A page_pool cannot be made in softirq, and keeps its pages while idle.
 */
#include <linux/percpu.h>
#include <linux/skbuff.h>
#include <linux/workqueue.h>

#include "recycle.h"

/* The host's queue may hold a millisecond of data, which at 25 Gb/s is 3 MB. */
#define MOST_PAGES 128
#define IDLE_TIME (HZ / 4)
#define PAGE_FLAGS (GFP_NOWAIT | __GFP_COMP | __GFP_NOWARN | __GFP_NOMEMALLOC)

struct recycler {
	spinlock_t lock; /* innermost */
	struct page *pages[MOST_PAGES]; /* counted, from the oldest at head up to tail */
	u32 head, tail;
	u32 used; /* bytes of the newest */
	unsigned long used_at; /* in jiffies */
	struct delayed_work trim_work; /* pending while there are pages */
};

static DEFINE_PER_CPU(struct recycler, recyclers);

static struct page *take_oldest(struct recycler *recycler)
{
	return recycler->pages[recycler->head++ % MOST_PAGES];
}

static struct page *find_page(struct recycler *recycler)
{
	u32 count = recycler->tail - recycler->head;
	struct page *page;

	if (count && page_ref_count(recycler->pages[recycler->head % MOST_PAGES]) == 1)
		return take_oldest(recycler);
	page = alloc_pages(PAGE_FLAGS, get_order(SEFA_RECYCLED_SIZE));
	if (page && count == MOST_PAGES)
		put_page(take_oldest(recycler));
	if (page && !count)
		queue_delayed_work(system_long_wq, &recycler->trim_work, IDLE_TIME);
	return page;
}

/* Returns false for lack of memory. */
static bool make_room(struct recycler *recycler, u32 size)
{
	struct page *page;

	if (recycler->head != recycler->tail && recycler->used + size <= SEFA_RECYCLED_SIZE)
		return true;
	page = find_page(recycler);
	if (unlikely(!page))
		return false;
	recycler->pages[recycler->tail++ % MOST_PAGES] = page;
	recycler->used = 0;
	return true;
}

struct page *sefa_recycle_page(u32 size, u32 *offset)
{
	struct recycler *recycler = raw_cpu_ptr(&recyclers);
	struct page *page = NULL;

	spin_lock(&recycler->lock);
	if (likely(make_room(recycler, size))) {
		page = recycler->pages[(recycler->tail - 1) % MOST_PAGES];
		get_page(page);
		*offset = recycler->used;
		recycler->used += SKB_DATA_ALIGN(size);
		recycler->used_at = jiffies;
	}
	spin_unlock(&recycler->lock);
	return page;
}

static void drop_pages(struct recycler *recycler)
{
	while (recycler->head != recycler->tail)
		put_page(take_oldest(recycler));
}

static void recycler_trim_work(struct work_struct *work)
{
	struct recycler *recycler = container_of(work, struct recycler, trim_work.work);

	spin_lock_bh(&recycler->lock);
	if (time_before(jiffies, recycler->used_at + IDLE_TIME))
		queue_delayed_work(system_long_wq, &recycler->trim_work, IDLE_TIME);
	else
		drop_pages(recycler);
	spin_unlock_bh(&recycler->lock);
}

void sefa_recycle_init(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		spin_lock_init(&per_cpu(recyclers, cpu).lock);
		INIT_DELAYED_WORK(&per_cpu(recyclers, cpu).trim_work, recycler_trim_work);
	}
}

void sefa_recycle_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		cancel_delayed_work_sync(&per_cpu(recyclers, cpu).trim_work);
		drop_pages(per_cpu_ptr(&recyclers, cpu));
	}
}
