/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reading a GRO batch in place, and writing a GSO batch. Both only go forward. */
#ifndef SEFA_NIC_LINK_CURSOR_H
#define SEFA_NIC_LINK_CURSOR_H

#include <linux/minmax.h>
#include <linux/string.h>

#include "../../host.h"

static inline struct sefa_gro_cursor sefa_cursor_of(const struct sefa_gro *gro)
{
	return (struct sefa_gro_cursor){ .next = gro->buffer };
}

/* Gives the bytes that lie together at offset, and returns their number. 0 if unreadable. */
static inline u32 sefa_cursor_peek(struct sefa_gro_cursor *cursor, u32 offset, const u8 **bytes)
{
	while (offset >= cursor->block_end)
		if (unlikely(!sefa_gro_advance(cursor)))
			return 0;
	*bytes = cursor->block + (offset - cursor->block_start);
	return cursor->block_end - offset;
}

static inline bool sefa_cursor_copy(struct sefa_gro_cursor *cursor, u32 offset, u8 *to, u32 length)
{
	const u8 *bytes;
	u32 done, part;

	for (done = 0; done < length; done += part) {
		part = min(sefa_cursor_peek(cursor, offset + done, &bytes), length - done);
		if (unlikely(!part))
			return false;
		memcpy(to + done, bytes, part);
	}
	return true;
}

/* It starts zeroed, but for gso. */
struct sefa_gso_cursor {
	struct sefa_gso *gso;
	u8 *at;
	u32 room; /* in this block */
	u32 next; /* block */
};

static inline void sefa_cursor_append(struct sefa_gso_cursor *cursor, const u8 *bytes, u32 length)
{
	u32 part;

	for (; length; length -= part, bytes += part) {
		if (!cursor->room)
			cursor->at = sefa_gso_block(cursor->gso, cursor->next++, &cursor->room);
		part = min(length, cursor->room);
		memcpy(cursor->at, bytes, part);
		cursor->at += part;
		cursor->room -= part;
	}
}

#endif /* SEFA_NIC_LINK_CURSOR_H */
