// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/string.h>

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

struct sefa_extent sefa_buffer_map(const struct sefa_buffer *buffer, u32 offset, u32 length)
{
	const struct sefa_span *span = buffer->spans;
	struct sefa_extent extent;

	if (buffer->bytes)
		return (struct sefa_extent){ .bytes = buffer->bytes + offset, .length = length };
	while (offset >= span->length)
		offset -= span++->length;
	extent.backing = span->mr->backing;
	extent.offset = span->offset + offset;
	extent.length = min(length, span->length - offset);
	extent.bytes = extent.backing->ops->map(extent.backing, extent.offset, &extent.length);
	return extent;
}

void sefa_extent_unmap(const struct sefa_extent *extent, bool written)
{
	if (extent->backing)
		extent->backing->ops->unmap(extent->backing, extent->offset, extent->bytes,
					    written);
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
	struct sefa_extent to;
	u32 done;

	for (done = 0; done < length; done += to.length) {
		to = sefa_buffer_map(buffer, offset + done, length - done);
		if (unlikely(ordered))
			copy_ascending(to.bytes, from + done, to.length);
		else
			memcpy(to.bytes, from + done, to.length);
		sefa_extent_unmap(&to, true);
	}
}

void sefa_buffer_copy(const struct sefa_buffer *to, u32 to_offset, const struct sefa_buffer *from,
		      u32 from_offset, u32 length, bool ordered)
{
	struct sefa_extent part;
	u32 done;

	for (done = 0; done < length; done += part.length) {
		part = sefa_buffer_map(from, from_offset + done, length - done);
		sefa_buffer_write(to, to_offset + done, part.bytes, part.length, ordered);
		sefa_extent_unmap(&part, false);
	}
}
