/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_RCUPDATE_H
#define SHIM_LINUX_RCUPDATE_H

#include <shim.h>

struct rcu_head {
	struct shim_job job;
	void (*function)(void *object);
	void *object;
};

static inline void rcu_read_lock(void)
{
	if (SHIM_THREADS && !shim_task.rcu_depth++)
		shim_rcu_cross();
}

static inline void rcu_read_unlock(void)
{
	shim_assert(shim_task.rcu_depth);
	if (SHIM_THREADS && !--shim_task.rcu_depth)
		shim_rcu_cross();
}

/* Acquire, since ThreadSanitizer knows nothing of address dependencies. */
#define rcu_dereference(p) (shim_assert(shim_task.rcu_depth), smp_load_acquire(&(p)))
#define rcu_assign_pointer(p, value) smp_store_release(&(p), value)

void synchronize_rcu(void);
void rcu_barrier(void);
void shim_call_rcu(struct rcu_head *head, void (*function)(void *object), void *object);
void shim_kfree_rcu(struct rcu_head *head, void *object);

#define synchronize_net synchronize_rcu
#define kfree_rcu(p, member) shim_kfree_rcu(&(p)->member, p)

#endif /* SHIM_LINUX_RCUPDATE_H */
