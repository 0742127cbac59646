// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/highmem.h>
#include <linux/udp.h>
#include <net/sock.h>

#include "train.h"

#define HEADROOM (ALIGN(LL_MAX_HEADER, 16) + sizeof(struct ipv6hdr) + sizeof(struct udphdr))
/* Up to here a copy is cheaper than page references. */
#define LINEAR_LIMIT 1024
/* A packet's header takes one, and copied bytes may run on into a fresh page. */
#define SPARE_FRAGS 2

/* Holds copied bytes, so that headers can lie between attached pages. */
static DEFINE_PER_CPU(struct page_frag, copy_space);

void sefa_train_start(struct sefa_train *train, u32 size, u32 packet_size, bool apart)
{
	__skb_queue_head_init(&train->skbs);
	train->last = NULL;
	train->packet_size = packet_size;
	train->linear_size = size <= LINEAR_LIMIT ? size : 0;
	train->apart = apart;
}

bool sefa_train_packet(struct sefa_train *train, u32 pages)
{
	struct sk_buff *skb = train->last;

	if (skb && !train->apart &&
	    skb_shinfo(skb)->nr_frags + pages + SPARE_FRAGS <= MAX_SKB_FRAGS)
		return true;
	skb = alloc_skb(HEADROOM + train->linear_size, GFP_ATOMIC | __GFP_NOWARN);
	if (unlikely(!skb))
		return false;
	skb_reserve(skb, HEADROOM);
	__skb_queue_tail(&train->skbs, skb);
	train->last = skb;
	return true;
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

bool sefa_train_copy(struct sefa_train *train, const void *bytes, u32 length)
{
	struct page_frag *space = this_cpu_ptr(&copy_space);

	lockdep_assert_in_softirq();
	if (train->linear_size) {
		__skb_put_data(train->last, bytes, length);
		return true;
	}
	while (length) {
		u32 part;

		if ((!space->page || space->size - space->offset < SMP_CACHE_BYTES) &&
		    !skb_page_frag_refill(SMP_CACHE_BYTES, space, GFP_ATOMIC | __GFP_NOWARN))
			return false;
		part = min_t(u32, length, space->size - space->offset);
		memcpy(page_address(space->page) + space->offset, bytes, part);
		if (unlikely(!add_frag(train->last, space->page, space->offset, part)))
			return false;
		space->offset += part;
		bytes += part;
		length -= part;
	}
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
	return add_frag(train->last, &folio->page, folio_page_idx(folio, page) * PAGE_SIZE + offset,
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

void sefa_train_finish(struct sefa_train *train, const struct sefa_route *route, u16 path)
{
	struct sk_buff *skb;

	/* Elsewhere a list would cost the device's own segmentation. */
	if (skb_queue_len(&train->skbs) > 1 && !train->apart &&
	    route->dst->dev->features & NETIF_F_FRAGLIST)
		join(train);
	skb_queue_walk(&train->skbs, skb) {
		if (skb->len > train->packet_size) {
			skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
			skb_shinfo(skb)->gso_size = train->packet_size;
			skb_shinfo(skb)->gso_segs = DIV_ROUND_UP(skb->len, train->packet_size);
		}
		sefa_route_address(route, skb, path);
	}
}

void sefa_train_discard(struct sefa_train *train)
{
	__skb_queue_purge(&train->skbs);
}

void sefa_trains_exit(void)
{
	int cpu;

	for_each_possible_cpu(cpu)
		if (per_cpu(copy_space, cpu).page)
			put_page(per_cpu(copy_space, cpu).page);
}
