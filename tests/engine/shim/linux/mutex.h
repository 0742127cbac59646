/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_MUTEX_H
#define SHIM_LINUX_MUTEX_H

#include <linux/sched.h>

struct mutex {
	struct shim_lock lock;
};

#define mutex_init(mutex) shim_lock_init(&(mutex)->lock, #mutex)
#define mutex_destroy(mutex) shim_assert(!READ_ONCE((mutex)->lock.owner))
#define mutex_lock(mutex) (might_sleep(), shim_lock(&(mutex)->lock))
#define mutex_unlock(mutex) shim_unlock(&(mutex)->lock)

#endif /* SHIM_LINUX_MUTEX_H */
