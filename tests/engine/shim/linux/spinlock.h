/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_SPINLOCK_H
#define SHIM_LINUX_SPINLOCK_H

#include <linux/bottom_half.h>

typedef struct shim_lock spinlock_t;

#define spin_lock_init(lock) shim_lock_init(lock, #lock)

/* Softirqs take every spinlock of the NIC's, so each needs bottom halves off. */
static __always_inline void spin_lock(spinlock_t *lock)
{
	lockdep_assert_in_softirq();
	shim_lock(lock);
	shim_task.spinlocks += SHIM_THREADS;
}

static __always_inline void spin_unlock(spinlock_t *lock)
{
	shim_task.spinlocks -= SHIM_THREADS;
	shim_unlock(lock);
}

#define spin_lock_bh(lock) (local_bh_disable(), spin_lock(lock))
#define spin_unlock_bh(lock) (spin_unlock(lock), local_bh_enable())

#endif /* SHIM_LINUX_SPINLOCK_H */
