/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* As in the kernel, an operation orders other accesses only if it returns a value. */
#ifndef SHIM_LINUX_ATOMIC_H
#define SHIM_LINUX_ATOMIC_H

#include <shim.h>

typedef struct {
	int counter;
} atomic_t;

typedef struct {
	s64 counter;
} atomic64_t;

#define SHIM_ORDERED(operation, p, value)                                                          \
	({                                                                                         \
		shim_preempt_at(p);                                                                \
		__auto_type shim_result = __atomic_##operation(p, value, __ATOMIC_SEQ_CST);        \
		shim_preempt_at(p);                                                                \
		shim_result;                                                                       \
	})

#define xchg(p, value) SHIM_ORDERED(exchange_n, p, value)
#define cmpxchg(p, old, new) (shim_preempt_at(p), __sync_val_compare_and_swap(p, old, new))

#define atomic_read(a) READ_ONCE((a)->counter)
#define atomic_read_acquire(a) smp_load_acquire(&(a)->counter)
#define atomic_set(a, value) WRITE_ONCE((a)->counter, value)
#define atomic_set_release(a, value) smp_store_release(&(a)->counter, value)
#define atomic_add(n, a) ((void)__atomic_fetch_add(&(a)->counter, n, __ATOMIC_RELAXED))
#define atomic_inc(a) atomic_add(1, a)
#define atomic_dec(a) atomic_add(-1, a)
#define atomic_inc_return(a) SHIM_ORDERED(add_fetch, &(a)->counter, 1)
#define atomic_dec_return(a) SHIM_ORDERED(sub_fetch, &(a)->counter, 1)
#define atomic_dec_and_test(a) (atomic_dec_return(a) == 0)
#define atomic_fetch_or(bits, a) SHIM_ORDERED(fetch_or, &(a)->counter, bits)
#define atomic64_read atomic_read
#define atomic64_set atomic_set

static __always_inline bool atomic_inc_unless_negative(atomic_t *a)
{
	int old;

	do {
		old = atomic_read(a);
		if (old < 0)
			return false;
	} while (cmpxchg(&a->counter, old, old + 1) != old);
	return true;
}

#endif /* SHIM_LINUX_ATOMIC_H */
