// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "state/copy.h"
#include "base/cuda.h"

static bool allows_direct(const struct endpoint *endpoint, const struct mr *mr)
{
	return !mr->hmem.is_cuda || endpoint->options.peer_to_peer != FI_HMEM_P2P_DISABLED;
}

char *sfi_copy_view(const struct endpoint *endpoint, const struct mr *mr, const char *bytes)
{
	if (!is_hmem(&mr->hmem))
		return (char *)bytes;
	if (!mr->hmem.window || !allows_direct(endpoint, mr))
		return NULL;
	return mr->hmem.window + ((uintptr_t)bytes - (uintptr_t)mr->start);
}

/* NULL if the part came without a descriptor, or if its MR has been closed since. */
static const struct mr *mr_of_part(const struct endpoint *endpoint, const struct buffer *buffer,
				   size_t part)
{
	return ids_find(&endpoint->domain->mrs, buffer->mr_ids[part]);
}

bool sfi_copy_part_is_direct(const struct endpoint *endpoint, const struct buffer *buffer,
			     size_t part)
{
	const struct mr *mr = mr_of_part(endpoint, buffer, part);

	return mr && mr->pinned && allows_direct(endpoint, mr);
}

char *sfi_copy_view_span(const struct endpoint *endpoint, const struct buffer *buffer,
			 const struct span *span)
{
	const struct mr *mr;

	if (!buffer_part_is_hmem(buffer, span->part))
		return span->start;
	mr = mr_of_part(endpoint, buffer, span->part);
	return mr ? sfi_copy_view(endpoint, mr, span->start) : NULL;
}

static int check_may_stage(const struct endpoint *endpoint, const char *gpu)
{
	const struct options *options = &endpoint->options;

	if (options->cuda_permitted && options->peer_to_peer != FI_HMEM_P2P_REQUIRED)
		return 0;
	return refuse(FI_EOPNOTSUPP, EP_DATA, "only CUDA can copy the memory at %p, but %s",
		      (const void *)gpu,
		      options->cuda_permitted ? "FI_OPT_FI_HMEM_P2P is FI_HMEM_P2P_REQUIRED"
					      : "FI_OPT_CUDA_API_PERMITTED is false");
}

int sfi_copy_stage_in(const struct endpoint *endpoint, char *gpu, const char *from, size_t length)
{
	return length ? check_may_stage(endpoint, gpu) ?: sfi_cuda_write(gpu, from, length) : 0;
}

int sfi_copy_stage_out(const struct endpoint *endpoint, const char *gpu, char *to, size_t length)
{
	return length ? check_may_stage(endpoint, gpu) ?: sfi_cuda_read(gpu, to, length) : 0;
}

/* Returns 1 if the range is HMEM, 0 if it is not, or a negative error. Sets the id of its MR. */
static int classify(const struct endpoint *endpoint, const struct iovec *range, void *descriptor,
		    uint64_t *mr_id)
{
	const struct mr *mr = ids_find(&endpoint->domain->mrs, (uintptr_t)descriptor);
	enum cuda_memory memory;

	*mr_id = 0;
	if (mr && sfi_mr_holds(mr, range)) {
		*mr_id = mr->id;
		if (!is_hmem(&mr->hmem) || sfi_copy_view(endpoint, mr, range->iov_base))
			return is_hmem(&mr->hmem);
		return check_may_stage(endpoint, range->iov_base) ?: 1;
	}
	if (mr && is_hmem(&mr->hmem))
		return refuse(FI_EINVAL, EP_DATA,
			      "%zu bytes at %p are outside their descriptor's region",
			      range->iov_len, range->iov_base);
	if (!(endpoint->caps & FI_HMEM))
		return 0;
	/* Without CUDA to ask, the descriptor is all that tells a GPU's address from the host's. */
	if (!endpoint->options.cuda_permitted)
		return descriptor && !mr ? refuse(FI_EINVAL, EP_DATA,
						  "the descriptor for %p is of no open region",
						  range->iov_base)
					 : 0;
	memory = sfi_cuda_memory_at(range->iov_base);
	if (memory == CUDA_UNKNOWN || memory == CUDA_HOST)
		return 0;
	return check_may_stage(endpoint, range->iov_base) ?: 1;
}

int sfi_copy_find_hmem(const struct endpoint *endpoint, struct buffer *buffer, void **descriptors)
{
	for (size_t i = 0; i < buffer->count; i++) {
		int found = 0;

		if (buffer->parts[i].iov_len)
			found = classify(endpoint, &buffer->parts[i],
					 descriptors ? descriptors[i] : NULL, &buffer->mr_ids[i]);
		if (found < 0)
			return found;
		buffer->hmem_parts |= found << i;
	}
	return 0;
}

/* Its address may be that of a dma-buf, or may have been given to other memory. */
static int check_still_open(const struct endpoint *endpoint, const struct buffer *buffer,
			    const struct span *span)
{
	if (buffer->mr_ids[span->part] && !mr_of_part(endpoint, buffer, span->part))
		return refuse(FI_EFAULT, EP_DATA, "the region of %p was closed while in use",
			      (void *)span->start);
	return 0;
}

int sfi_copy_from_hmem(const struct endpoint *endpoint, const struct buffer *buffer, size_t offset,
		       char *to, size_t length)
{
	int err = 0;

	for (size_t done = 0; done < length && !err;) {
		struct span span = buffer_span(buffer, offset + done, length - done);
		const char *view = sfi_copy_view_span(endpoint, buffer, &span);

		if (view)
			memcpy(to + done, view, span.length);
		else
			err = check_still_open(endpoint, buffer, &span)
				      ?: sfi_copy_stage_out(endpoint, span.start, to + done,
							    span.length);
		done += span.length;
	}
	return err;
}

int sfi_copy_to_hmem(const struct endpoint *endpoint, const struct buffer *buffer, size_t offset,
		     const char *from, size_t length, bool ascending)
{
	int err = 0;

	for (size_t done = 0; done < length && !err;) {
		struct span span = buffer_span(buffer, offset + done, length - done);
		char *view = sfi_copy_view_span(endpoint, buffer, &span);

		if (view && ascending)
			sfi_copy_ascending(view, from + done, span.length);
		else if (view)
			memcpy(view, from + done, span.length);
		else
			err = check_still_open(endpoint, buffer, &span)
				      ?: sfi_copy_stage_in(endpoint, span.start, from + done,
							   span.length);
		done += span.length;
	}
	return err;
}
