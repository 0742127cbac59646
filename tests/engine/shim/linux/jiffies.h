/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_JIFFIES_H
#define SHIM_LINUX_JIFFIES_H

#include <linux/timekeeping.h>

#define HZ 1000
#define TICK_NSEC (NSEC_PER_SEC / HZ)
#define jiffies (ktime_get_ns() / TICK_NSEC)
#define msecs_to_jiffies(ms) (ms)

#endif /* SHIM_LINUX_JIFFIES_H */
