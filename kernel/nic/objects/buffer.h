/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The checked memory of one message: inline bytes, or parts of MRs. */
#ifndef SEFA_NIC_OBJECTS_BUFFER_H
#define SEFA_NIC_OBJECTS_BUFFER_H

#include <sefa/rings.h>

#include "mr.h"

#define SEFA_ORDERED_BLOCK 128

struct sefa_span {
	struct sefa_mr *mr; /* counted */
	u64 offset; /* in the MR */
	u32 length; /* not 0 */
};

struct sefa_buffer {
	u8 *bytes; /* inline data, in place of spans */
	u32 nr_spans;
	struct sefa_span spans[SEFA_RECV_SGES];
};

/* A mapped part of a buffer, whose bytes lie together. */
struct sefa_extent {
	u8 *bytes;
	u32 length;
	struct sefa_backing *backing; /* NULL for inline data */
	u64 offset; /* in the backing */
};

static inline void sefa_buffer_init(struct sefa_buffer *buffer)
{
	buffer->bytes = NULL;
	buffer->nr_spans = 0;
}

/* Takes over a reference. The range must lie in the MR. */
static inline void sefa_buffer_add(struct sefa_buffer *buffer, struct sefa_mr *mr,
				   u64 offset, u32 length)
{
	buffer->spans[buffer->nr_spans++] = (struct sefa_span){
		.mr = mr,
		.offset = offset,
		.length = length,
	};
}

void sefa_buffer_release(struct sefa_buffer *buffer);

/* Fails if an MR has been deregistered. The calls below need it. */
bool sefa_buffer_enter(const struct sefa_buffer *buffer);
void sefa_buffer_leave(const struct sefa_buffer *buffer);

/* Maps the first part of a range, which must lie in the buffer. */
struct sefa_extent sefa_buffer_map(const struct sefa_buffer *buffer, u32 offset, u32 length);
void sefa_extent_unmap(const struct sefa_extent *extent, bool written);

/* Keeps an extent mapped, for a caller that goes through a buffer in small steps. */
struct sefa_view {
	const struct sefa_buffer *buffer;
	u32 reach; /* the most to map at once; not 0 */
	bool writes;
	u32 start; /* of the extent, in the buffer */
	struct sefa_extent extent;
};

static inline struct sefa_view sefa_view_of(const struct sefa_buffer *buffer, u32 reach,
					    bool writes)
{
	return (struct sefa_view){ .buffer = buffer, .reach = reach, .writes = writes };
}

/* Gives the bytes that lie together at offset, and their number. That may pass the buffer's end. */
u8 *sefa_view_at(struct sefa_view *view, u32 offset, u32 *length);
void sefa_view_close(struct sefa_view *view);

/* If ordered, other CPUs see the stores in ascending order. */
void sefa_view_write(struct sefa_view *view, u32 offset, const void *from, u32 length,
		     bool ordered);
void sefa_buffer_write(const struct sefa_buffer *buffer, u32 offset, const void *from, u32 length,
		       bool ordered);
void sefa_buffer_copy(const struct sefa_buffer *to, u32 to_offset, const struct sefa_buffer *from,
		      u32 from_offset, u32 length, bool ordered);

#endif /* SEFA_NIC_OBJECTS_BUFFER_H */
