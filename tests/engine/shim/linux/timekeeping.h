/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_TIMEKEEPING_H
#define SHIM_LINUX_TIMEKEEPING_H

#include <linux/time64.h>
#include <linux/types.h>

u64 ktime_get_ns(void);

#endif /* SHIM_LINUX_TIMEKEEPING_H */
