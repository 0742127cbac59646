/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sleeping until a CQ or counter changes. Calls that take a waiter need the domain's lock. */
#ifndef SEFA_FI_WAIT_H
#define SEFA_FI_WAIT_H

#include "base/provider.h"

#include <errno.h>
#include <pthread.h>
#include <rdma/fi_eq.h>
#include <time.h>

struct domain;

/*
 * Threads asleep in our calls and those asleep on the exported descriptor have separate signals,
 * so that neither kind clears a signal that the other has yet to see.
 */
struct waiter {
	struct domain *domain;
	int signal; /* an eventfd; -1 with FI_WAIT_NONE */
	bool armed; /* someone may be asleep in waiter_wait */
	unsigned int sleepers;
	unsigned int unwoken; /* sleepers that have yet to see the last signal */
	uint64_t signals;

	/* Both are -1 until the application asks for a descriptor. */
	int exported; /* epoll of the device's events, the domain's timer and exported_signal */
	int exported_signal;
	bool exported_armed; /* since fi_trywait */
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
/* fi_control of a CQ or counter. It takes the lock. */
int waiter_control(struct waiter *waiter, int command, void *argument);
void waiter_signal(struct waiter *waiter);
/* Makes both signals readable, without the lock. */
void waiter_interrupt(struct waiter *waiter);

static inline void waiter_wake(struct waiter *waiter)
{
	if (unlikely(waiter->armed || waiter->exported_armed))
		waiter_signal(waiter);
}

/* 0 if the condition is false and any change will make exported readable; else -FI_EAGAIN. */
int waiter_try(struct waiter *waiter, wait_condition condition, void *argument);
/*
 * Makes progress and sleeps until the condition holds. Gives -FI_ETIMEDOUT at the deadline, and
 * -FI_EINTR if a signal's handler has run.
 */
int waiter_wait(struct waiter *waiter, wait_condition condition, void *argument, uint64_t deadline);

#endif /* SEFA_FI_WAIT_H */
