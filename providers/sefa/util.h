/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Small things that every file of the provider uses. */
#ifndef SEFA_UTIL_H
#define SEFA_UTIL_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* Zero stays zero. The caller keeps value at or below 2^31. */
static inline uint32_t round_up_pow2(uint32_t value)
{
	return value <= 1 ? value : 1u << (32 - __builtin_clz(value - 1));
}

/* How a call that returns a pointer fails. */
static inline void *null_with_errno(int err)
{
	errno = err;
	return NULL;
}

#endif /* SEFA_UTIL_H */
