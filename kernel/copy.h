/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SEFA_COPY_H
#define SEFA_COPY_H

#include <linux/string.h>
#include <linux/types.h>

/* As memcpy(), but with no call for a header or a small message, where that is most of the cost. */
static inline void sefa_copy(void *to, const void *from, u32 length)
{
	if (length > 96 || length < 8) {
		memcpy(to, from, length);
	} else if (length > 64) {
		__builtin_memcpy(to, from, 64);
		__builtin_memcpy(to + length - 32, from + length - 32, 32);
	} else if (length > 32) {
		__builtin_memcpy(to, from, 32);
		__builtin_memcpy(to + length - 32, from + length - 32, 32);
	} else if (length > 16) {
		__builtin_memcpy(to, from, 16);
		__builtin_memcpy(to + length - 16, from + length - 16, 16);
	} else {
		__builtin_memcpy(to, from, 8);
		__builtin_memcpy(to + length - 8, from + length - 8, 8);
	}
}

#endif /* SEFA_COPY_H */
