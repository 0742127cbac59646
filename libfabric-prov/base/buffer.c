// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/buffer.h"

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int sfi_buffer_set(struct buffer *buffer, const struct iovec *iov, size_t count, size_t limit)
{
	if (unlikely(count > IOV_LIMIT))
		return refuse(FI_EINVAL, EP_DATA, "%zu iovs; the limit is %d", count, IOV_LIMIT);
	buffer->length = 0;
	buffer->count = count;
	buffer->hmem_parts = 0;
	for (size_t i = 0; i < count; i++) {
		if (unlikely(iov[i].iov_len > limit - buffer->length))
			return refuse(FI_EMSGSIZE, EP_DATA, "this call takes at most %zu bytes",
				      limit);
		buffer->parts[i] = iov[i];
		buffer->length += iov[i].iov_len;
	}
	return 0;
}

void sfi_buffer_read(const struct buffer *buffer, size_t offset, void *to, size_t length)
{
	struct span span;

	for (size_t done = 0; (span = buffer_span(buffer, offset + done, length - done)).length;
	     done += span.length)
		memcpy((char *)to + done, span.start, span.length);
}

void sfi_buffer_write(const struct buffer *buffer, size_t offset, const void *from, size_t length,
		      bool ascending)
{
	struct span span;

	for (size_t done = 0; (span = buffer_span(buffer, offset + done, length - done)).length;
	     done += span.length) {
		if (unlikely(ascending))
			sfi_copy_ascending(span.start, (const char *)from + done, span.length);
		else
			memcpy(span.start, (const char *)from + done, span.length);
	}
}

/*
 * A private futex call touches its word as the process itself would, on any kind of mapping, and
 * gives EFAULT in place of a signal. These two leave the word as it is: one ORs it with 0.
 */
static bool page_allows(uintptr_t page, bool writes)
{
	uint32_t unused = 0;
	long result;

	if (writes)
		result = syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0L, 0L, page,
				 FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, 1234));
	else
		result = syscall(SYS_futex, page, FUTEX_CMP_REQUEUE_PRIVATE, 0L, 0L, &unused, 0L);
	return result >= 0 || errno != EFAULT;
}

bool sfi_memory_allows(const void *start, size_t length, bool writes)
{
	uintptr_t at = (uintptr_t)start, end = at + length, page = getpagesize();

	/* This fails for some memory that is good, such as a device's. */
	if (!madvise((void *)(at - at % page), length + at % page,
		     writes ? MADV_POPULATE_WRITE : MADV_POPULATE_READ))
		return true;
	for (; at < end; at += page - at % page)
		if (!page_allows(at - at % page, writes))
			return false;
	return true;
}

bool sfi_buffer_allows(const struct buffer *buffer, size_t offset, size_t length, bool writes)
{
	struct span span;

	for (size_t done = 0; (span = buffer_span(buffer, offset + done, length - done)).length;
	     done += span.length)
		if (!buffer_part_is_hmem(buffer, span.part) &&
		    !sfi_memory_allows(span.start, span.length, writes))
			return false;
	return true;
}

/* Copies one value if it is aligned and there is room for it. */
#define STORE_WHOLE(type, to, from, length)                                                        \
	({                                                                                         \
		bool fits = (length) >= sizeof(type) && !((uintptr_t)(to) % sizeof(type));         \
		type value;                                                                        \
                                                                                                   \
		if (fits) {                                                                        \
			memcpy(&value, from, sizeof(value));                                       \
			__atomic_store_n((type *)(to), value, __ATOMIC_RELEASE);                   \
		}                                                                                  \
		fits ? sizeof(type) : 0;                                                           \
	})

void sfi_copy_ascending(void *to, const void *from, size_t length)
{
	while (length) {
		size_t step = STORE_WHOLE(uint64_t, to, from, length);

		step = step ?: STORE_WHOLE(uint32_t, to, from, length);
		step = step ?: STORE_WHOLE(uint16_t, to, from, length);
		step = step ?: STORE_WHOLE(uint8_t, to, from, length);
		to = (char *)to + step;
		from = (const char *)from + step;
		length -= step;
	}
}
