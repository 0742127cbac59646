// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/udp.h>
#include <net/sock.h>

#include "train.h"

#define HEADROOM (ALIGN(LL_MAX_HEADER, 16) + sizeof(struct ipv6hdr) + sizeof(struct udphdr))
/* Up to here a linear buffer is cheaper than page fragments. */
#define LINEAR_LIMIT 1024

static_assert(DIV_ROUND_UP(SEFA_TRAIN_SIZE, PAGE_SIZE) + 1 <= MAX_SKB_FRAGS);

void sefa_train_start(struct sefa_train *train, struct sefa_train_pages *pages, u32 size,
		      u32 packet_size, bool apart)
{
	__skb_queue_head_init(&train->skbs);
	train->last = NULL;
	train->pages = pages;
	train->copied = NULL;
	train->free = NULL;
	train->end = NULL;
	train->packet_size = packet_size;
	train->linear_size = size <= LINEAR_LIMIT ? size : 0;
	train->apart = apart;
}

/* Makes a fragment of what has been copied. */
static void end_copy(struct sefa_train *train)
{
	u32 length = train->free - train->copied;
	struct sk_buff *skb = train->last;
	struct page_frag *page;

	if (!length)
		return;
	page = &train->pages->ring[train->pages->index];
	get_page(page->page);
	skb_fill_page_desc(skb, skb_shinfo(skb)->nr_frags, page->page, page->offset, length);
	skb_len_add(skb, length);
	page->offset += length;
	train->copied = train->free;
}

static bool is_in_flight(const struct page_frag *page)
{
	return page->page && page_ref_count(page->page) > 1;
}

/* The ring grows only while its oldest page is still in flight. */
static struct page_frag *turn_page(struct sefa_train_pages *pages)
{
	u32 next = pages->index + 1;

	if (next == SEFA_TRAIN_PAGES || (!pages->ring[next].page && !is_in_flight(pages->ring)))
		next = 0;
	pages->index = next;
	return &pages->ring[next];
}

static bool find_room(struct sefa_train *train)
{
	struct page_frag *page = &train->pages->ring[train->pages->index];
	/* Only a train's first and last fragments may be less than a page. */
	u32 least = train->end ? PAGE_SIZE : 1;

	end_copy(train);
	if (page->offset == page->size && is_in_flight(page))
		page = turn_page(train->pages);
	if (!skb_page_frag_refill(least, page, GFP_ATOMIC | __GFP_NOWARN))
		return false;
	train->copied = page_address(page->page) + page->offset;
	train->free = train->copied;
	train->end = train->copied + (page->size - page->offset);
	return true;
}

bool sefa_train_packet(struct sefa_train *train)
{
	struct sk_buff *skb;

	if (train->last && !train->apart)
		return true;
	end_copy(train);
	skb = alloc_skb(HEADROOM + train->linear_size, GFP_ATOMIC | __GFP_NOWARN);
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
		memcpy(__skb_put(train->last, length), bytes, length);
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
	memcpy(train->free, bytes, length);
	train->free += length;
	return true;
}

void sefa_train_finish(struct sefa_train *train, struct sefa_route *route, u16 path)
{
	struct sk_buff *skb;

	end_copy(train);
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

void sefa_train_pages_release(struct sefa_train_pages *pages)
{
	int i;

	for (i = 0; i < SEFA_TRAIN_PAGES; i++)
		if (pages->ring[i].page)
			put_page(pages->ring[i].page);
	*pages = (struct sefa_train_pages){};
}
