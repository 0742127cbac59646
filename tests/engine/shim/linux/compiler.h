/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_COMPILER_H
#define SHIM_LINUX_COMPILER_H

#include <linux/types.h>
#include <sys/cdefs.h>

#define __packed __attribute__((packed))
#define __aligned(n) __attribute__((aligned(n)))
#define __printf(string, first) __attribute__((format(printf, string, first)))
#define __flatten __attribute__((flatten))
#define noinline __attribute__((noinline))
#define fallthrough __attribute__((fallthrough))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#undef static_assert
#define static_assert(condition) _Static_assert(condition, #condition)

/* Annotations for sparse and for the module loader. */
#define __force
#define __init
#define __percpu
#define __rcu
#define __must_hold(lock)
#define __acquires(lock)
#define __releases(lock)
#define __acquire(lock) ((void)0)
#define __release(lock) ((void)0)

#define barrier() __asm__ volatile("" ::: "memory")

/* ThreadSanitizer takes these as marked accesses that order nothing, as KCSAN does. */
#define READ_ONCE(x) __atomic_load_n(&(x), __ATOMIC_RELAXED)
#define WRITE_ONCE(x, value) __atomic_store_n(&(x), value, __ATOMIC_RELAXED)
#define smp_load_acquire(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define smp_store_release(p, value) __atomic_store_n(p, value, __ATOMIC_RELEASE)
#define smp_mb() __atomic_thread_fence(__ATOMIC_SEQ_CST)

#endif /* SHIM_LINUX_COMPILER_H */
