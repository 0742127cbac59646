/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A range of bytes in up to IOV_LIMIT parts. */
#ifndef SEFA_FI_BUFFER_H
#define SEFA_FI_BUFFER_H

#include "base/provider.h"

#include <sys/uio.h>

struct buffer {
	size_t length;
	uint32_t count;
	uint32_t hmem_parts; /* a bit for each part that only state/copy.c may touch */
	struct iovec parts[IOV_LIMIT];
	uint64_t mr_ids[IOV_LIMIT]; /* of those parts; 0 for one that came without a descriptor */
};

/* As much of a range as lies in one part. */
struct span {
	char *start;
	size_t length;
	size_t part;
};

static inline void buffer_set_one(struct buffer *buffer, void *start, size_t length)
{
	buffer->length = length;
	buffer->count = 1;
	buffer->hmem_parts = 0;
	buffer->parts[0] = (struct iovec){ start, length };
}

/* Moves the first bytes of a buffer of one part to a new buffer. */
static inline void buffer_split(struct buffer *buffer, size_t length, struct buffer *front)
{
	*front = *buffer;
	front->length = front->parts[0].iov_len = length;
	buffer->length = buffer->parts[0].iov_len -= length;
	buffer->parts[0].iov_base = (char *)buffer->parts[0].iov_base + length;
}

static inline bool buffer_part_is_hmem(const struct buffer *buffer, size_t part)
{
	return buffer->hmem_parts >> part & 1;
}

#define ONE_IOV(start, length) (&(struct iovec){ (void *)(start), (length) })

/* Checks the count, and the total against limit. */
int sfi_buffer_set(struct buffer *buffer, const struct iovec *iov, size_t count, size_t limit);

/* In all that follow, the range must lie within the buffer. */
static inline struct span buffer_span(const struct buffer *buffer, size_t offset, size_t length)
{
	for (size_t i = 0; length && i < buffer->count; i++) {
		const struct iovec *part = &buffer->parts[i];

		if (offset < part->iov_len)
			return (struct span){ (char *)part->iov_base + offset,
					      MIN(length, part->iov_len - offset), i };
		offset -= part->iov_len;
	}
	return (struct span){ 0 };
}

/* These two are for host memory alone. */
void sfi_buffer_read(const struct buffer *buffer, size_t offset, void *to, size_t length);
void sfi_buffer_write(const struct buffer *buffer, size_t offset, const void *from, size_t length,
		      bool ascending);

/* Whether the process may read the range, and write it if writes. It faults the pages in. */
bool sfi_memory_allows(const void *start, size_t length, bool writes);
/* The same for the host memory in a range of a buffer. */
bool sfi_buffer_allows(const struct buffer *buffer, size_t offset, size_t length, bool writes);

/* For memory that a reader polls: each byte once, in rising order, and aligned words whole. */
void sfi_copy_ascending(void *to, const void *from, size_t length);

#endif /* SEFA_FI_BUFFER_H */
