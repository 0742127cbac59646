// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Reading a received batch in place. None of it is in high memory. */
#include <linux/skbuff.h>

#include "../host.h"

/* As skb_seq_read(), but two cursors can walk one buffer at once, since neither maps it. */
bool sefa_gro_advance(struct sefa_gro_cursor *cursor)
{
	const struct sk_buff *skb = cursor->buffer, *next = cursor->next;
	u32 size;

	if (skb && cursor->index < skb_shinfo(skb)->nr_frags) {
		const skb_frag_t *frag = &skb_shinfo(skb)->frags[cursor->index];

		/* It is in a device's memory. */
		if (unlikely(!skb_frag_page(frag)))
			return false;
		cursor->index++;
		cursor->block = skb_frag_address(frag);
		size = skb_frag_size(frag);
	} else {
		/* Only the first buffer may have a list of others. */
		if (unlikely(!next || (skb && skb_has_frag_list(next))))
			return false;
		cursor->buffer = next;
		cursor->next = skb ? next->next : skb_shinfo(next)->frag_list;
		cursor->index = 0;
		cursor->block = next->data;
		size = skb_headlen(next);
	}
	cursor->block_start = cursor->block_end;
	cursor->block_end += size;
	return true;
}
