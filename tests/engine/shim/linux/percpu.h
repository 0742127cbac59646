/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Several threads share each CPU number, and run at the same time. */
#ifndef SHIM_LINUX_PERCPU_H
#define SHIM_LINUX_PERCPU_H

#include <linux/slab.h>

#define NR_CPUS 2

/* As in the kernel, the copies of every variable are the same distance apart. */
#define SHIM_STRIDE 1024
#define alloc_percpu(type)                                                                         \
	({                                                                                         \
		_Static_assert(sizeof(type) + 64 <= SHIM_STRIDE, "copies would share a line");     \
		(type *)kzalloc((size_t)NR_CPUS *SHIM_STRIDE, GFP_KERNEL);                         \
	})
#define free_percpu kfree
#define per_cpu_ptr(p, cpu) ((typeof(p))((char *)(p) + (size_t)(cpu)*SHIM_STRIDE))
#define raw_cpu_ptr(p) per_cpu_ptr(p, shim_task.cpu)
#define for_each_possible_cpu(cpu) for ((cpu) = 0; (cpu) < NR_CPUS; (cpu)++)

#define this_cpu_xchg(field, value) xchg(raw_cpu_ptr(&(field)), value)
#define this_cpu_cmpxchg(field, old, new) cmpxchg(raw_cpu_ptr(&(field)), old, new)
#define this_cpu_add(field, n)                                                                     \
	(SHIM_THREADS ? (void)__atomic_fetch_add(raw_cpu_ptr(&(field)), n, __ATOMIC_RELAXED)       \
		      : (void)(*raw_cpu_ptr(&(field)) += (n)))

#endif /* SHIM_LINUX_PERCPU_H */
