/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sleeping until there is something to do: in the application's waits, and in the thread. */
#ifndef SEFA_FI_WAIT_H
#define SEFA_FI_WAIT_H

#include "state/domain.h"

typedef bool (*wait_condition)(void *argument);

/* fi_control of an EQ with this descriptor, and of a CQ or counter. The second takes the lock. */
int wait_control_fd(int fd, int command, void *argument);
int wait_control(struct waiter *waiter, int command, void *argument);
/* 0 if the condition is false and any change will make exported readable; else -FI_EAGAIN. */
int wait_try(struct waiter *waiter, wait_condition condition, void *argument);
/*
 * Makes progress and sleeps, with the lock dropped, until the condition holds. Gives -FI_ETIMEDOUT
 * at the deadline, and -FI_EINTR if a signal's handler has run.
 */
int wait_until(struct waiter *waiter, wait_condition condition, void *argument, uint64_t deadline);

/* The thread of FI_PROGRESS_AUTO. Both are called without the lock. */
int wait_start_thread(struct domain *domain);
void wait_stop_thread(struct domain *domain);

#endif /* SEFA_FI_WAIT_H */
