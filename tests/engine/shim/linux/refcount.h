/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_REFCOUNT_H
#define SHIM_LINUX_REFCOUNT_H

#include <linux/atomic.h>

typedef atomic_t refcount_t;

#define refcount_set atomic_set

static __always_inline void refcount_inc(refcount_t *refs)
{
	int old = __atomic_fetch_add(&refs->counter, 1, __ATOMIC_RELAXED);

	shim_assert(old > 0);
}

static __always_inline bool refcount_inc_not_zero(refcount_t *refs)
{
	int old;

	shim_preempt_at(refs);
	old = atomic_read(refs);
	while (old && !__atomic_compare_exchange_n(&refs->counter, &old, old + 1, true,
						   __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		;
	return old;
}

static __always_inline bool refcount_dec_and_test(refcount_t *refs)
{
	int old = __atomic_fetch_sub(&refs->counter, 1, __ATOMIC_RELEASE);

	shim_assert(old > 0);
	return old == 1 && !atomic_read_acquire(refs);
}

#endif /* SHIM_LINUX_REFCOUNT_H */
