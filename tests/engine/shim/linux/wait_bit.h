/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A waiter looks again only when it is woken, so a lost wake-up hangs the program. */
#ifndef SHIM_LINUX_WAIT_BIT_H
#define SHIM_LINUX_WAIT_BIT_H

#include <linux/sched.h>

u32 *shim_wakeups(const void *variable);

#define wake_up_var(variable)                                                                      \
	((void)__atomic_fetch_add(shim_wakeups(variable), 1, __ATOMIC_SEQ_CST))
#define wait_var_event(variable, condition)                                                        \
	do {                                                                                       \
		u32 *shim_count = shim_wakeups(variable);                                          \
                                                                                                   \
		might_sleep();                                                                     \
		for (u32 shim_seen; shim_seen = smp_load_acquire(shim_count), !(condition);)       \
			while (READ_ONCE(*shim_count) == shim_seen)                                \
				shim_relax();                                                      \
	} while (0)

#endif /* SHIM_LINUX_WAIT_BIT_H */
