/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A domain: one device, one key space, and one lock for everything opened on it.
 * API calls take the lock; everything below them assumes it.
 */
#ifndef SEFA_FI_DOMAIN_H
#define SEFA_FI_DOMAIN_H

#include "base/ids.h"
#include "channel/device.h"
#include "progress/wait.h"

#include <rdma/fi_domain.h>

struct domain {
	struct fid_domain fid;
	struct link link; /* in the fabric */
	struct link exit_link; /* among those that linger as the process exits */
	struct fabric *fabric;
	struct device *device;
	enum fi_threading threading;
	bool needs_lock;
	bool in_call; /* without the lock. Only the process's exit looks at it */
	pthread_mutex_t lock;
	unsigned int objects; /* open children */
	struct list endpoints; /* those enabled */

	uint32_t key_space;
	int mr_mode; /* those of FI_MR_ALLOCATED, _PROV_KEY and _VIRT_ADDR that its opener gave */
	uint64_t secret; /* in its endpoints' addresses; the device's keys are ours XOR this */
	uint64_t iova_offset; /* never told, so that nobody can use a region's 32-bit rkey */
	struct hash mrs_by_key;
	struct ids mrs;

	struct ibv_comp_channel *channel;
	struct list watched; /* peers to look at on each tick */
	uint64_t next_tick;
	bool tick_wakes; /* the timer is set; otherwise only a caller who polls runs the tick */
	bool device_gone;
	uint8_t busy_rounds; /* wraps */
	int timer; /* readable when a tick is overdue */

	bool has_thread;
	bool stopping;
	pthread_t thread;
	struct waiter thread_waiter;
};

static inline struct domain *to_domain(struct fid_domain *fid)
{
	return container_of(fid, struct domain, fid);
}

/* The process's exit may set needs_lock from another thread: see domain_seize. */
static inline void domain_lock(struct domain *domain)
{
	if (!__atomic_load_n(&domain->needs_lock, __ATOMIC_RELAXED)) {
		__atomic_store_n(&domain->in_call, true, __ATOMIC_RELAXED);
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		if (!unlikely(__atomic_load_n(&domain->needs_lock, __ATOMIC_RELAXED)))
			return;
		__atomic_store_n(&domain->in_call, false, __ATOMIC_RELAXED);
	}
	pthread_mutex_lock(&domain->lock);
}

static inline void domain_unlock(struct domain *domain)
{
	if (__atomic_load_n(&domain->in_call, __ATOMIC_RELAXED))
		__atomic_store_n(&domain->in_call, false, __ATOMIC_RELEASE);
	else
		pthread_mutex_unlock(&domain->lock);
}

/*
 * Takes the mutex even of a domain that has done without, for a caller that the application does
 * not serialise. False if a call does not end, as when exit comes from a signal's handler within
 * it.
 */
bool domain_seize(struct domain *domain);

int domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
		void *context);

/* These two take the lock. A child can go only if *users, its count of bindings, is zero. */
void domain_add_object(struct domain *domain);
int domain_remove_object(struct domain *domain, const unsigned int *users);

/* progress.c */
int progress_open(struct domain *domain, bool automatic);
void progress_close(struct domain *domain);
/* Serves every endpoint once. True if there was work, so that there may be more. */
bool progress_run(struct domain *domain);
/* Takes the device's events, and asks for the next. */
void progress_rearm(struct domain *domain);
void domain_schedule_tick(struct domain *domain);

#endif /* SEFA_FI_DOMAIN_H */
