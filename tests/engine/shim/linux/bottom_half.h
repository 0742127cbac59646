/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* As on PREEMPT_RT: this is an RCU section, and keeps no other task off the CPU. */
#ifndef SHIM_LINUX_BOTTOM_HALF_H
#define SHIM_LINUX_BOTTOM_HALF_H

#include <linux/rcupdate.h>

static inline void local_bh_disable(void)
{
	shim_task.bh_depth++;
	rcu_read_lock();
}

static inline void local_bh_enable(void)
{
	shim_assert(shim_task.bh_depth);
	rcu_read_unlock();
	shim_task.bh_depth--;
}

#define lockdep_assert_in_softirq() shim_assert(shim_task.bh_depth)

#endif /* SHIM_LINUX_BOTTOM_HALF_H */
