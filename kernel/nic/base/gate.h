/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Lets any context use something for a short time, and its owner shut them all out. */
#ifndef SEFA_NIC_BASE_GATE_H
#define SEFA_NIC_BASE_GATE_H

#include <linux/atomic.h>
#include <linux/limits.h>
#include <linux/sched.h>
#include <linux/wait_bit.h>

#define SEFA_GATE_CLOSED INT_MIN

/* Open when zeroed. */
struct sefa_gate {
	atomic_t users;
};

static inline bool sefa_gate_enter(struct sefa_gate *gate)
{
	return atomic_inc_unless_negative(&gate->users);
}

static inline void sefa_gate_leave(struct sefa_gate *gate)
{
	if (unlikely(atomic_dec_return(&gate->users) == SEFA_GATE_CLOSED))
		wake_up_var(gate);
}

static inline bool sefa_gate_is_closed(const struct sefa_gate *gate)
{
	return atomic_read(&gate->users) < 0;
}

/* Returns when the last user has left. */
static inline void sefa_gate_close(struct sefa_gate *gate)
{
	might_sleep();
	atomic_fetch_or(SEFA_GATE_CLOSED, &gate->users);
	wait_var_event(gate, atomic_read_acquire(&gate->users) == SEFA_GATE_CLOSED);
}

static inline void sefa_gate_open(struct sefa_gate *gate)
{
	atomic_set_release(&gate->users, 0);
}

#endif /* SEFA_NIC_BASE_GATE_H */
