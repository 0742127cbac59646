// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/highmem.h>

#include "buffer.h"

void sefa_buffer_release(struct sefa_buffer *buffer)
{
	while (buffer->nr_spans)
		sefa_mr_put(buffer->spans[--buffer->nr_spans].mr);
}

static void leave_spans(const struct sefa_buffer *buffer, u32 count)
{
	while (count)
		sefa_gate_leave(&buffer->spans[--count].mr->gate);
}

bool sefa_buffer_enter(const struct sefa_buffer *buffer)
{
	u32 i;

	for (i = 0; i < buffer->nr_spans; i++) {
		if (unlikely(!sefa_gate_enter(&buffer->spans[i].mr->gate))) {
			leave_spans(buffer, i);
			return false;
		}
	}
	return true;
}

void sefa_buffer_leave(const struct sefa_buffer *buffer)
{
	leave_spans(buffer, buffer->nr_spans);
}

/* memcpy() may store in any order, and some bytes twice. */
static void copy_ascending(u8 *to, const u8 *from, u32 length)
{
	const u8 *end = from + length;
	unsigned long word;

	while (from < end) {
		if (IS_ALIGNED((unsigned long)to, sizeof(word)) && end - from >= sizeof(word)) {
			memcpy(&word, from, sizeof(word));
			/* Pairs with a process that polls the last bytes of a block. */
			smp_store_release((unsigned long *)to, word);
			to += sizeof(word);
			from += sizeof(word);
		} else {
			/* As above. */
			smp_store_release(to, *from);
			to++;
			from++;
		}
	}
}

void sefa_buffer_write(const struct sefa_buffer *buffer, u32 offset, const void *from, u32 length,
		       bool ordered)
{
	if (buffer->bytes) {
		memcpy(buffer->bytes + offset, from, length);
		return;
	}
	while (length) {
		struct sefa_extent extent = sefa_buffer_extent(buffer, offset, length);
		void *page = kmap_local_page(extent.page);

		/* Knowing that it is short, gcc would inline a slower copy than memcpy(). */
		OPTIMIZER_HIDE_VAR(extent.length);
		if (unlikely(ordered))
			copy_ascending(page + extent.offset, from, extent.length);
		else
			memcpy(page + extent.offset, from, extent.length);
		kunmap_local(page);
		flush_dcache_page(extent.page);
		from += extent.length;
		offset += extent.length;
		length -= extent.length;
	}
}

void sefa_buffer_copy(const struct sefa_buffer *to, u32 to_offset, const struct sefa_buffer *from,
		      u32 from_offset, u32 length, bool ordered)
{
	if (from->bytes) {
		sefa_buffer_write(to, to_offset, from->bytes + from_offset, length, ordered);
		return;
	}
	while (length) {
		struct sefa_extent extent = sefa_buffer_extent(from, from_offset, length);
		void *page = kmap_local_page(extent.page);

		sefa_buffer_write(to, to_offset, page + extent.offset, extent.length, ordered);
		kunmap_local(page);
		from_offset += extent.length;
		to_offset += extent.length;
		length -= extent.length;
	}
}
