/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sleeping until a CQ or counter changes. Calls that take a waiter need the domain's lock. */
#ifndef SEFA_FI_WAIT_H
#define SEFA_FI_WAIT_H

#include "provider.h"

#include <errno.h>
#include <pthread.h>
#include <rdma/fi_eq.h>
#include <time.h>

struct domain;

struct waiter {
	struct domain *domain;
	int fd; /* epoll of the device's events, the domain's timer and signal; or -1 */
	int signal;
	bool armed; /* someone may be asleep */
	unsigned int sleepers;
	unsigned int unwoken; /* sleepers that have yet to see the last signal */
	uint64_t signals;
};

typedef bool (*wait_condition)(void *argument);

uint64_t now_milliseconds(clockid_t clock);
/* A negative timeout never ends, and then there are always -1 milliseconds left. */
uint64_t deadline_after(int timeout);
int milliseconds_until(uint64_t deadline);

int wait_check_kind(enum fi_wait_obj kind);
int wait_control(int fd, int command, void *argument);

int waiter_open(struct waiter *waiter, struct domain *domain, enum fi_wait_obj kind);
void waiter_close(struct waiter *waiter);
void waiter_signal(struct waiter *waiter);

static inline void waiter_wake(struct waiter *waiter)
{
	if (unlikely(waiter->armed))
		waiter_signal(waiter);
}

/* 0 if the condition is false and any change will make fd readable; else -FI_EAGAIN. */
int waiter_prepare(struct waiter *waiter, wait_condition condition, void *argument);
/* Makes progress and sleeps until the condition holds, or gives -FI_ETIMEDOUT. */
int waiter_wait(struct waiter *waiter, wait_condition condition, void *argument, int timeout);

#endif /* SEFA_FI_WAIT_H */
