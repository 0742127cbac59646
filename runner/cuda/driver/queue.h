/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The work that streams have not done yet, in one queue, in the order of submission.
 *
 * Work is late on purpose, so that a missing synchronisation shows. It runs when a thread
 * waits for it, or for later work that CUDA orders after it; or else when its delay is over.
 *
 * Waiting can drop the driver's lock. So work names streams, events and memory by their
 * handles and addresses, and a caller looks its own objects up again after a wait.
 */
#ifndef CUDA_DRIVER_QUEUE_H
#define CUDA_DRIVER_QUEUE_H

#include "range.h"

/* What decides the order of work. */
struct lane {
	CUcontext context;
	CUstream stream; /* NULL for the default stream. */
	bool blocking; /* Ordered with the default stream. */
};

struct work {
	struct lane lane;
	uint64_t after; /* The ticket of other work that it waits for, or 0. */
	bool at_once; /* Submitting waits for it. */
	/* Under the lock. May be NULL. */
	void (*run)(const struct work *work);
	/* A host function, which runs on the stand-in's thread, without the lock. */
	CUhostFn function;
	CUstreamCallback callback;
	void *data; /* For the above. */
	uintptr_t to, from; /* The memory that it touches, or 0. */
	size_t size;
	void *staged; /* Freed with the work. */
	uint32_t pattern;
	size_t pattern_size;

	/* Set by the queue: */
	uint64_t ticket;
	uint64_t due_ns;
	struct work *next;
};

uint64_t now_ns(void);
/* Queues a copy of work, and sets work->ticket. It owns work->staged, even if this fails. */
CUresult queue_submit(struct work *work);
bool queue_is_done(uint64_t ticket);
void queue_wait(uint64_t ticket);
/* Says whether it was done. If not, it brings it as far as it can without waiting. */
bool queue_poll(uint64_t ticket);
/* The same for all that new work on the lane would wait for. */
bool queue_poll_lane(const struct lane *lane);
void queue_finish_context(CUcontext context);
/* Finds the range at an address, once no work that touches it is left. */
struct range *queue_idle_range(uintptr_t address);

#endif /* CUDA_DRIVER_QUEUE_H */
