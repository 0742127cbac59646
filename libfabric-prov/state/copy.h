/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Every copy from or to the application's memory, which may be HMEM. That is staged through CUDA
 * unless it has a window that the endpoint may use. Each call returns 0 or a negative error, and
 * only HMEM can fail: it may have been freed, or its MR closed.
 */
#ifndef SEFA_FI_COPY_H
#define SEFA_FI_COPY_H

#include "state/endpoint.h"
#include "state/mr.h"

/* These three are for the inline calls below. */
int sfi_copy_find_hmem(const struct endpoint *endpoint, struct buffer *buffer, void **descriptors);
int sfi_copy_from_hmem(const struct endpoint *endpoint, const struct buffer *buffer, size_t offset,
		       char *to, size_t length);
int sfi_copy_to_hmem(const struct endpoint *endpoint, const struct buffer *buffer, size_t offset,
		     const char *from, size_t length, bool ascending);

/* Notes which parts are HMEM. descriptors may be NULL, and so may each of them. */
static inline int find_hmem(const struct endpoint *endpoint, struct buffer *buffer,
			    void **descriptors)
{
	if (unlikely(domain_has_hmem(endpoint->domain)))
		return sfi_copy_find_hmem(endpoint, buffer, descriptors);
	return 0;
}

static inline int copy_from_buffer(const struct endpoint *endpoint, const struct buffer *buffer,
				   size_t offset, void *to, size_t length)
{
	if (unlikely(buffer->hmem_parts))
		return sfi_copy_from_hmem(endpoint, buffer, offset, to, length);
	sfi_buffer_read(buffer, offset, to, length);
	return 0;
}

static inline int copy_to_buffer(const struct endpoint *endpoint, const struct buffer *buffer,
				 size_t offset, const void *from, size_t length, bool ascending)
{
	if (unlikely(buffer->hmem_parts))
		return sfi_copy_to_hmem(endpoint, buffer, offset, from, length, ascending);
	sfi_buffer_write(buffer, offset, from, length, ascending);
	return 0;
}

/* Whether the device can reach a part that is HMEM, and the endpoint lets it. */
bool sfi_copy_part_is_direct(const struct endpoint *endpoint, const struct buffer *buffer,
			     size_t part);
/* Where the CPU finds the MR's bytes, or NULL if they have to be staged. */
char *sfi_copy_view(const struct endpoint *endpoint, const struct mr *mr, const char *bytes);
/* The same for a span of a buffer. */
char *sfi_copy_view_span(const struct endpoint *endpoint, const struct buffer *buffer,
			 const struct span *span);
/* For bytes that have no view. */
int sfi_copy_stage_in(const struct endpoint *endpoint, char *gpu, const char *from, size_t length);
int sfi_copy_stage_out(const struct endpoint *endpoint, const char *gpu, char *to, size_t length);

#endif /* SEFA_FI_COPY_H */
