/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The wait object of a CQ or counter. progress/wait.c sleeps on it. */
#ifndef SEFA_FI_WAITER_H
#define SEFA_FI_WAITER_H

#include "base/provider.h"

#include <rdma/fi_eq.h>

struct domain;

/*
 * Threads asleep in our calls and those asleep on the exported descriptor have separate signals,
 * so that neither kind clears a signal that the other has yet to see.
 */
struct waiter {
	struct domain *domain;
	int signal; /* an eventfd; -1 with FI_WAIT_NONE */
	bool armed; /* someone may be asleep in sfi_wait_until */
	unsigned int sleepers;
	unsigned int unwoken; /* sleepers that have yet to see the last signal */
	uint64_t signals;

	/* Both are -1 until the application asks for a descriptor. */
	int exported; /* epoll of the device's events, the domain's timer and exported_signal */
	int exported_signal;
	bool exported_armed; /* since fi_trywait */
};

int sfi_wait_check_kind(enum fi_wait_obj kind);
int sfi_waiter_open(struct waiter *waiter, struct domain *domain, enum fi_wait_obj kind);
/* It is called without the domain's lock. */
void sfi_waiter_close(struct waiter *waiter);
void sfi_waiter_arm_exported(struct waiter *waiter, bool armed);
/* Wakes whoever sleeps on it. It needs the domain's lock. */
void sfi_waiter_wake(struct waiter *waiter);
/* Makes both signals readable, without the lock. */
void sfi_waiter_interrupt(struct waiter *waiter);

#endif /* SEFA_FI_WAITER_H */
