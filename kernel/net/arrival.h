/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A received GRO batch, and reading it in place. */
#ifndef SEFA_NET_ARRIVAL_H
#define SEFA_NET_ARRIVAL_H

#include <linux/in6.h>
#include <linux/skbuff.h>

/* Each queued batch brings a call from its socket, so a call may leave some behind. */
#define SEFA_ARRIVALS_PER_CALL 4

/* Packets from one sender, back to back. Only the last may be shorter. */
struct sefa_arrival {
	const struct sk_buff *skb; /* none of it is in high memory */
	struct in6_addr from;
	u32 size;
	u32 packet_size;
	bool congested;
};

/* As skb_seq_read(), but inline, and two can walk one buffer at once since neither maps it. */
struct sefa_cursor {
	const struct sk_buff *skb;
	const struct sk_buff *next;
	u32 next_frag;
	const u8 *block;
	u32 block_start;
	u32 block_end;
};

static inline struct sefa_cursor sefa_arrival_cursor(const struct sefa_arrival *arrival)
{
	const struct sk_buff *skb = arrival->skb;

	return (struct sefa_cursor){
		.skb = skb,
		.next = skb_shinfo(skb)->frag_list,
		.block = skb->data,
		.block_end = skb_headlen(skb),
	};
}

static inline bool sefa_cursor_advance(struct sefa_cursor *cursor)
{
	const struct skb_shared_info *info = skb_shinfo(cursor->skb);
	const struct sk_buff *next = cursor->next;
	u32 size;

	if (cursor->next_frag < info->nr_frags) {
		const skb_frag_t *frag = &info->frags[cursor->next_frag];

		/* It is in a device's memory. */
		if (unlikely(!skb_frag_page(frag)))
			return false;
		cursor->next_frag++;
		cursor->block = skb_frag_address(frag);
		size = skb_frag_size(frag);
	} else {
		if (unlikely(!next || skb_has_frag_list(next)))
			return false;
		cursor->skb = next;
		cursor->next = next->next;
		cursor->next_frag = 0;
		cursor->block = next->data;
		size = skb_headlen(next);
	}
	cursor->block_start = cursor->block_end;
	cursor->block_end += size;
	return true;
}

/* The bytes that lie together at offset, which must never go back. 0 if unreadable. */
static inline u32 sefa_cursor_peek(struct sefa_cursor *cursor, u32 offset, const u8 **bytes)
{
	while (offset >= cursor->block_end)
		if (unlikely(!sefa_cursor_advance(cursor)))
			return 0;
	*bytes = cursor->block + (offset - cursor->block_start);
	return cursor->block_end - offset;
}

static inline bool sefa_cursor_copy(struct sefa_cursor *cursor, u32 offset, u8 *to, u32 length)
{
	while (length) {
		const u8 *bytes;
		u32 part = sefa_cursor_peek(cursor, offset, &bytes);

		if (likely(part >= length)) {
			memcpy(to, bytes, length);
			break;
		}
		if (unlikely(!part))
			return false;
		memcpy(to, bytes, part);
		to += part;
		offset += part;
		length -= part;
	}
	return true;
}

#endif /* SEFA_NET_ARRIVAL_H */
