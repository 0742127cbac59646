/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_BITOPS_H
#define SHIM_LINUX_BITOPS_H

#include <linux/bits.h>
#include <linux/compiler.h>

#define hweight64(x) ((u32)__builtin_popcountll(x))
#define fls(x) (63 - __builtin_clzll(2ULL * (x) + 1))
#define __ffs64(x) ((u32)__builtin_ctzll(x))

/* Only within the first word. */
#define assign_bit(n, word, value)                                                                 \
	((value) ? __atomic_fetch_or(word, BIT(n), __ATOMIC_RELAXED)                               \
		 : __atomic_fetch_and(word, ~BIT(n), __ATOMIC_RELAXED))

#endif /* SHIM_LINUX_BITOPS_H */
