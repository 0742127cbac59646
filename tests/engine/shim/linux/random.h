/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* From the thread's seed, so nothing here is secret. */
#ifndef SHIM_LINUX_RANDOM_H
#define SHIM_LINUX_RANDOM_H

#include <shim.h>

#define get_random_u64() shim_random(&shim_task.random)
#define get_random_u32() ((u32)get_random_u64())
#define get_random_u32_below(limit) (get_random_u32() % (limit))

static inline void get_random_bytes(void *bytes, size_t size)
{
	while (size--)
		((u8 *)bytes)[size] = get_random_u32();
}

#endif /* SHIM_LINUX_RANDOM_H */
