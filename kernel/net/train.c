// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/highmem.h>
#include <linux/udp.h>
#include <net/sock.h>

#include "../copy.h"
#include "train.h"

#define HEADROOM (ALIGN(LL_MAX_HEADER, 16) + sizeof(struct ipv6hdr) + sizeof(struct udphdr))
/* Up to here a copy is cheaper than page references. */
#define LINEAR_LIMIT 1024
/* A packet's header takes one, and copied bytes may run on into a fresh page. */
#define SPARE_FRAGS 2
/* Of 32 KiB, as a rule. */
#define COPY_PAGES 36

/*
 * Holds copied bytes, so that headers can lie between attached pages. The pages
 * are used in turn, and again once sent: a fresh one may have to be zeroed.
 */
struct copy_space {
	struct page_frag pages[COPY_PAGES];
	u32 current_index;
};

static DEFINE_PER_CPU(struct copy_space, copy_space);

static struct page_frag *current_page(void)
{
	struct copy_space *space = this_cpu_ptr(&copy_space);

	return &space->pages[space->current_index];
}

void sefa_train_start(struct sefa_train *train, u32 size, u32 packet_size, bool apart)
{
	__skb_queue_head_init(&train->skbs);
	train->last = NULL;
	train->copied = NULL;
	train->free = NULL;
	train->end = NULL;
	train->packet_size = packet_size;
	train->linear_size = size <= LINEAR_LIMIT ? size : 0;
	train->apart = apart;
}

static bool add_frag(struct sk_buff *skb, struct page *page, u32 offset, u32 length)
{
	int count = skb_shinfo(skb)->nr_frags;

	if (skb_can_coalesce(skb, count, page, offset)) {
		skb_frag_size_add(&skb_shinfo(skb)->frags[count - 1], length);
	} else if (likely(count < MAX_SKB_FRAGS)) {
		get_page(page);
		skb_fill_page_desc_noacc(skb, count, page, offset, length);
	} else {
		return false;
	}
	skb_len_add(skb, length);
	return true;
}

/* Makes a fragment of what has been copied. */
static bool end_copy(struct sefa_train *train)
{
	u32 length = train->free - train->copied;
	struct page_frag *page;

	if (!length)
		return true;
	page = current_page();
	train->copied = train->free;
	page->offset += length;
	return add_frag(train->last, page->page, page->offset - length, length);
}

static bool is_in_flight(const struct page_frag *page)
{
	return page->page && page_ref_count(page->page) > 1;
}

/* The ring grows only while its oldest page is still in flight. */
static struct page_frag *turn_page(void)
{
	struct copy_space *space = this_cpu_ptr(&copy_space);
	u32 next = space->current_index + 1;

	if (next == COPY_PAGES || (!space->pages[next].page && !is_in_flight(space->pages)))
		next = 0;
	space->current_index = next;
	return &space->pages[next];
}

static noinline bool find_room(struct sefa_train *train)
{
	struct page_frag *page = current_page();

	lockdep_assert_in_softirq();
	if (!end_copy(train))
		return false;
	if (page->offset == page->size && is_in_flight(page))
		page = turn_page();
	if (!skb_page_frag_refill(1, page, GFP_ATOMIC | __GFP_NOWARN))
		return false;
	train->copied = page_address(page->page) + page->offset;
	train->free = train->copied;
	train->end = train->copied + (page->size - page->offset);
	return true;
}

/* From the CPU's own caches, which are cheaper than the slab. */
static struct sk_buff *alloc_buffer(u32 size)
{
	u32 room = SKB_DATA_ALIGN(size) + SKB_DATA_ALIGN(sizeof(struct skb_shared_info));
	void *head = napi_alloc_frag(room);
	struct sk_buff *skb;

	lockdep_assert_in_softirq();
	if (unlikely(!head))
		return NULL;
	skb = napi_build_skb(head, room);
	if (unlikely(!skb))
		skb_free_frag(head);
	return skb;
}

bool sefa_train_packet(struct sefa_train *train, u32 pages)
{
	struct sk_buff *skb = train->last;

	if (skb && !train->apart &&
	    skb_shinfo(skb)->nr_frags + pages + SPARE_FRAGS <= MAX_SKB_FRAGS)
		return true;
	if (!end_copy(train))
		return false;
	skb = alloc_buffer(HEADROOM + train->linear_size);
	if (unlikely(!skb))
		return false;
	skb_reserve(skb, HEADROOM);
	__skb_queue_tail(&train->skbs, skb);
	train->last = skb;
	return true;
}

bool sefa_train_copy(struct sefa_train *train, const void *bytes, u32 length)
{
	if (train->linear_size) {
		sefa_copy(__skb_put(train->last, length), bytes, length);
		return true;
	}
	while (unlikely(length > train->end - train->free)) {
		u32 part = train->end - train->free;

		if (part)
			memcpy(train->free, bytes, part);
		train->free += part;
		bytes += part;
		length -= part;
		if (!find_room(train))
			return false;
	}
	sefa_copy(train->free, bytes, length);
	train->free += length;
	return true;
}

bool sefa_train_attach(struct sefa_train *train, struct page *page, u32 offset, u32 length)
{
	struct folio *folio = page_folio(page);

	if (train->linear_size) {
		memcpy_from_page(__skb_put(train->last, length), page, offset, length);
		return true;
	}
	/* Without this, ESP would decrypt in place, into the process's memory. */
	skb_shinfo(train->last)->flags |= SKBFL_SHARED_FRAG;
	/* Counted from the head, the pages of a huge page join into one fragment. */
	return end_copy(train) &&
	       add_frag(train->last, &folio->page, folio_page_idx(folio, page) * PAGE_SIZE + offset,
			length);
}

/* Hangs all later buffers on the first, so that they cross the stack as one. */
static void join(struct sefa_train *train)
{
	struct sk_buff *head = __skb_dequeue(&train->skbs);
	struct sk_buff **tail = &skb_shinfo(head)->frag_list;
	struct sk_buff *skb;

	while ((skb = __skb_dequeue(&train->skbs))) {
		*tail = skb;
		tail = &skb->next;
		head->len += skb->len;
		head->data_len += skb->len;
		head->truesize += skb->truesize;
		skb_shinfo(head)->flags |= skb_shinfo(skb)->flags & SKBFL_SHARED_FRAG;
	}
	__skb_queue_tail(&train->skbs, head);
}

/* A list is cut up in software unless the device takes it, so one that could cut loses by it. */
static bool gains_by_list(const struct net_device *netdev)
{
	return netdev->features & NETIF_F_FRAGLIST || !(netdev->features & NETIF_F_GSO_UDP_L4);
}

bool sefa_train_finish(struct sefa_train *train, struct sefa_route *route, u16 path)
{
	struct sk_buff *skb;

	if (!end_copy(train))
		return false;
	if (skb_queue_len(&train->skbs) > 1 && !train->apart && gains_by_list(route->dst->dev))
		join(train);
	skb_queue_walk(&train->skbs, skb) {
		if (skb->len > train->packet_size) {
			skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
			skb_shinfo(skb)->gso_size = train->packet_size;
			skb_shinfo(skb)->gso_segs = DIV_ROUND_UP(skb->len, train->packet_size);
		}
		sefa_route_address(route, skb, path);
	}
	return true;
}

void sefa_train_discard(struct sefa_train *train)
{
	__skb_queue_purge(&train->skbs);
}

void sefa_trains_exit(void)
{
	int cpu, i;

	for_each_possible_cpu(cpu)
		for (i = 0; i < COPY_PAGES; i++)
			if (per_cpu(copy_space, cpu).pages[i].page)
				put_page(per_cpu(copy_space, cpu).pages[i].page);
}
