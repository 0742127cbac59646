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
					    written ? extent->length : 0);
}

void sefa_view_close(struct sefa_view *view)
{
	sefa_extent_unmap(&view->extent, view->writes);
}

u8 *sefa_view_at(struct sefa_view *view, u32 offset, u32 *length)
{
	/* An offset below the extent has wrapped to a huge one. */
	if (offset - view->start >= view->extent.length) {
		sefa_view_close(view);
		view->extent = sefa_buffer_map(view->buffer, offset, view->reach);
		view->start = offset;
	}
	*length = view->extent.length - (offset - view->start);
	return view->extent.bytes + (offset - view->start);
}

/* memcpy() may store in any order, and some bytes twice. */
static noinline void copy_ascending(u8 *to, const u8 *from, u32 length)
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

void sefa_view_write(struct sefa_view *view, u32 offset, const void *from, u32 length,
		     bool ordered)
{
	u32 done, part;

	for (done = 0; done < length; done += part) {
		u8 *to = sefa_view_at(view, offset + done, &part);

		part = min(part, length - done);
		if (unlikely(ordered))
			copy_ascending(to, from + done, part);
		else
			memcpy(to, from + done, part);
	}
}

void sefa_buffer_write(const struct sefa_buffer *buffer, u32 offset, const void *from, u32 length,
		       bool ordered)
{
	struct sefa_view view = sefa_view_of(buffer, length, true);

	sefa_view_write(&view, offset, from, length, ordered);
	sefa_view_close(&view);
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
