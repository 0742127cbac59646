/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_SCHED_H
#define SHIM_LINUX_SCHED_H

#include <shim.h>

#define current ((const struct task_struct *)&shim_task)
#define might_sleep() shim_assert(!shim_task.rcu_depth && !shim_task.mappings)
#define cond_resched() (might_sleep(), shim_preempt())

#endif /* SHIM_LINUX_SCHED_H */
