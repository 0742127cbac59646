/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A domain: one device, one key space, and one lock for everything opened on it.
 * API calls take the lock; everything below them assumes it.
 */
#ifndef SEFA_FI_DOMAIN_H
#define SEFA_FI_DOMAIN_H

#include "device.h"
#include "ids.h"
#include "wait.h"

#include <rdma/fi_domain.h>

struct domain {
	struct fid_domain fid;
	struct link link; /* in the fabric */
	struct fabric *fabric;
	struct device *device;
	enum fi_threading threading;
	bool needs_lock;
	pthread_mutex_t lock;
	unsigned int objects; /* open children */
	struct list endpoints; /* those enabled */

	uint32_t key_space;
	struct hash regions_by_key;
	struct ids regions;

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

static inline void domain_lock(struct domain *domain)
{
	if (domain->needs_lock)
		pthread_mutex_lock(&domain->lock);
}

static inline void domain_unlock(struct domain *domain)
{
	if (domain->needs_lock)
		pthread_mutex_unlock(&domain->lock);
}

int domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **fid,
		void *context);

/* These two take the lock. A child can go only if *users, its count of bindings, is zero. */
void domain_add_object(struct domain *domain);
int domain_remove_object(struct domain *domain, const unsigned int *users);

/* progress.c */
int progress_open(struct domain *domain, bool automatic);
void progress_close(struct domain *domain);
/* Serves every endpoint once. True if there was work, so that there may be more. */
bool domain_progress(struct domain *domain);
/* Takes the device's events, and asks for the next. */
void domain_rearm(struct domain *domain);
void domain_schedule_tick(struct domain *domain);

#endif /* SEFA_FI_DOMAIN_H */
