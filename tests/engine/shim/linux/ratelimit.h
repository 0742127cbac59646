/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sets no limit. */
#ifndef SHIM_LINUX_RATELIMIT_H
#define SHIM_LINUX_RATELIMIT_H

#include <linux/printk.h>

struct ratelimit_state {
	int burst;
};

#define ratelimit_state_init(state, interval, lines) ((state)->burst = (lines))
#define ___ratelimit(state, name) ((state)->burst > 0)

#endif /* SHIM_LINUX_RATELIMIT_H */
