/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_HRTIMER_H
#define SHIM_LINUX_HRTIMER_H

#include <linux/timekeeping.h>
#include <shim.h>

enum hrtimer_restart {
	HRTIMER_NORESTART,
};

enum hrtimer_mode {
	HRTIMER_MODE_ABS_SOFT,
	HRTIMER_MODE_REL_SOFT,
};

struct hrtimer {
	struct shim_job job;
	enum hrtimer_restart (*function)(struct hrtimer *timer);
};

void shim_hrtimer_setup(struct hrtimer *timer, enum hrtimer_restart (*function)(struct hrtimer *));
void hrtimer_start_range_ns(struct hrtimer *timer, u64 time, u64 slack, enum hrtimer_mode mode);
void hrtimer_cancel(struct hrtimer *timer);

#define hrtimer_is_queued(timer) READ_ONCE((timer)->job.pending)
#define hrtimer_setup(timer, function, clock, mode) shim_hrtimer_setup(timer, function)
#define hrtimer_start(timer, time, mode)                                                           \
	(shim_preempt_at(timer), hrtimer_start_range_ns(timer, time, 0, mode))

#endif /* SHIM_LINUX_HRTIMER_H */
