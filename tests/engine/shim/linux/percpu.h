/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Several threads share each CPU number, and run at the same time. */
#ifndef SHIM_LINUX_PERCPU_H
#define SHIM_LINUX_PERCPU_H

#include <linux/slab.h>

#define NR_CPUS 2

/* Each CPU's copy is on cache lines of its own. */
#define SHIM_STRIDE(type) round_up(sizeof(type), 64)
#define alloc_percpu(type) ((type *)kzalloc(NR_CPUS * SHIM_STRIDE(type), GFP_KERNEL))
#define free_percpu kfree
#define per_cpu_ptr(p, cpu) ((typeof(p))((char *)(p) + (cpu)*SHIM_STRIDE(*(p))))
#define raw_cpu_ptr(p) per_cpu_ptr(p, shim_task.cpu)
#define for_each_possible_cpu(cpu) for ((cpu) = 0; (cpu) < NR_CPUS; (cpu)++)

/* A field does not tell the size of its structure, so all add to the first CPU's. */
#define this_cpu_add(field, n)                                                                     \
	(SHIM_THREADS ? (void)__atomic_fetch_add(&(field), n, __ATOMIC_RELAXED)                    \
		      : (void)((field) += (n)))

#endif /* SHIM_LINUX_PERCPU_H */
