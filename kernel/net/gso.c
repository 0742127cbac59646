// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Sending a batch of packets as one buffer, which the netdev or the stack cuts up.
 *
 * Payload is copied, never attached by reference. A packet can wait in the stack
 * or in a device for any time and cannot be called back, so one that referred to
 * a process's pages could carry what is written there after its request has ended.
 */
#include <net/inet_ecn.h>
#include <net/ip6_route.h>
#include <net/udp_tunnel.h>

#include "../compat.h"
#include "queue.h"
#include "recycle.h"
#include "route.h"

#define HEADROOM (ALIGN(LL_MAX_HEADER, 16) + sizeof(struct ipv6hdr) + sizeof(struct udphdr))
#define FIRST_SOURCE_PORT 49152

/* In skb->cb. */
struct envelope {
	struct in6_addr from;
	struct in6_addr to;
	struct sock *tether;
	__be16 source_port;
};

static_assert(sizeof(struct envelope) <= sizeof_field(struct sk_buff, cb));
static_assert(DIV_ROUND_UP(SEFA_GSO_MAX_SIZE, PAGE_SIZE) <= MAX_SKB_FRAGS);

static struct sk_buff *skb_of(struct sefa_gso *gso)
{
	return (struct sk_buff *)gso;
}

static struct sk_buff *alloc_on_recycled_pages(u32 size)
{
	struct sk_buff *skb = alloc_skb(HEADROOM, GFP_ATOMIC | __GFP_NOWARN);

	while (skb && skb->len < size) {
		u32 part = min(size - skb->len, SEFA_RECYCLED_SIZE), offset;
		struct page *page = sefa_recycle_page(part, &offset);

		if (unlikely(!page)) {
			kfree_skb(skb);
			return NULL;
		}
		skb_add_rx_frag(skb, skb_shinfo(skb)->nr_frags, page, offset, part,
				SKB_DATA_ALIGN(part));
	}
	return skb;
}

/* This makes do with single pages if it must. */
static struct sk_buff *alloc_anew(u32 size)
{
	u32 paged = size > SKB_MAX_HEAD(HEADROOM) ? size : 0;
	int err;

	return alloc_skb_with_frags(HEADROOM + size - paged, paged, PAGE_ALLOC_COSTLY_ORDER, &err,
				    GFP_ATOMIC | __GFP_NOWARN);
}

struct sefa_gso *sefa_gso_alloc(u32 size, u32 segment_size)
{
	struct sk_buff *skb = size > SKB_MAX_HEAD(HEADROOM) ? alloc_on_recycled_pages(size) : NULL;

	skb = skb ?: alloc_anew(size);
	if (unlikely(!skb))
		return NULL;
	skb_reserve(skb, HEADROOM);
	if (skb_shinfo(skb)->nr_frags) {
		skb->data_len = size;
		skb->len = size;
	} else {
		__skb_put(skb, size);
	}
	if (size > segment_size) {
		skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
		skb_shinfo(skb)->gso_size = segment_size;
		skb_shinfo(skb)->gso_segs = DIV_ROUND_UP(size, segment_size);
		/* The tunnel helpers ask for checksum offload only on a single packet. */
		skb->ip_summed = CHECKSUM_PARTIAL;
		skb->csum_start = skb_headroom(skb) - sizeof(struct udphdr);
		skb->csum_offset = offsetof(struct udphdr, check);
	}
	return (struct sefa_gso *)skb;
}

/* A batch is all in the head or all in fragments, and none of it is in high memory. */
void *sefa_gso_block(struct sefa_gso *gso, u32 index, u32 *size)
{
	struct sk_buff *skb = skb_of(gso);
	const skb_frag_t *frag = &skb_shinfo(skb)->frags[index];

	*size = skb->data_len ? skb_frag_size(frag) : skb->len;
	return skb->data_len ? skb_frag_address(frag) : skb->data;
}

bool sefa_gso_address(struct sefa_gso *gso, const struct sefa_route *route, u16 path)
{
	struct sk_buff *skb = skb_of(gso);

	if (unlikely(!route->dst))
		return false;
	*(struct envelope *)skb->cb = (struct envelope){
		.from = route->from,
		.to = route->to,
		.tether = route->tether,
		.source_port = htons(FIRST_SOURCE_PORT + path),
	};
	skb_dst_set(skb, dst_clone(route->dst));
	sefa_queue_claim(skb, route, path);
	return true;
}

void sefa_gso_send(struct sefa_gso *gso)
{
	struct sk_buff *skb = skb_of(gso);
	struct envelope envelope = *(struct envelope *)skb->cb;
	__be16 port = htons(sefa_udp_port);
	struct dst_entry *dst = skb_dst(skb);

	*(struct envelope *)skb->cb = (struct envelope){};
	/* The tunnel helpers take the route's reference as an argument. */
	skb->_skb_refdst = 0;
	if (ipv6_addr_v4mapped(&envelope.to))
		sefa_udp4_xmit(container_of(dst, struct rtable, dst), envelope.tether, skb,
			       envelope.from.s6_addr32[3], envelope.to.s6_addr32[3], INET_ECN_ECT_0,
			       ip4_dst_hoplimit(dst), htons(IP_DF), envelope.source_port, port,
			       false, false);
	else
		sefa_udp6_xmit(dst, envelope.tether, skb, NULL, &envelope.from, &envelope.to,
			       INET_ECN_ECT_0, ip6_dst_hoplimit(dst), 0, envelope.source_port, port,
			       false);
}

void sefa_gso_free(struct sefa_gso *gso)
{
	kfree_skb(skb_of(gso));
}
