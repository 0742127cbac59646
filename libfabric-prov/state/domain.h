/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A domain: one device, one key space, and one lock for everything opened on it.
 * API calls take the lock; everything below them assumes it.
 */
#ifndef SEFA_FI_DOMAIN_H
#define SEFA_FI_DOMAIN_H

#include "base/ids.h"
#include "channel/device.h"
#include "state/waiter.h"

#include <rdma/fi_domain.h>
#include <sched.h>

struct domain {
	struct fid_domain fid;
	struct link link; /* in the fabric */
	struct domain *next_seized; /* NULL but during exit */
	struct fabric *fabric;
	struct device *device;
	enum fi_threading threading;
	bool needs_lock;
	bool in_call; /* a call is running without the mutex; only sfi_domain_seize asks */
	pthread_mutex_t lock;
	unsigned int objects; /* open children */
	struct list endpoints; /* those enabled */

	uint32_t key_space;
	int mr_mode; /* those of FI_MR_ALLOCATED, _PROV_KEY and _VIRT_ADDR that its opener gave */
	uint64_t secret; /* in its endpoints' addresses; the device's keys are ours XOR this */
	uint64_t iova_offset; /* kept secret, so that guessing an MR's 32-bit rkey is no use */
	struct hash mrs_by_key;
	struct ids mrs;
	bool has_hmem; /* FI_HMEM has been asked of it or of an endpoint, so CUDA is loaded */

	struct ibv_comp_channel *comp_channel; /* shared by the CQs of its channels */
	struct list watched; /* peers to look at on each tick */
	uint64_t next_tick;
	bool tick_wakes; /* the timer is set; otherwise only a caller who polls runs the tick */
	unsigned int sleepers; /* threads in our waits, and descriptors armed by fi_trywait */
	bool owes_yield; /* once the lock is dropped, so that no thread waits for it meanwhile */
	bool device_gone;
	bool exiting; /* so the application's buffers may be gone, and must not be touched */
	uint8_t busy_rounds; /* of progress; each time it wraps, the clock is read */
	int timer; /* readable when a tick is overdue */

	bool has_thread;
	bool stopping;
	pthread_t thread;
	struct waiter thread_waiter;
};

/* It needs no lock, since it is only ever set. */
static inline bool domain_has_hmem(const struct domain *domain)
{
	return __atomic_load_n(&domain->has_hmem, __ATOMIC_ACQUIRE);
}

/* The process's exit may set needs_lock from another thread: see sfi_domain_seize. */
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
	bool yields = domain->owes_yield;

	domain->owes_yield = false;
	if (__atomic_load_n(&domain->in_call, __ATOMIC_RELAXED))
		__atomic_store_n(&domain->in_call, false, __ATOMIC_RELEASE);
	else
		pthread_mutex_unlock(&domain->lock);
	if (unlikely(yields))
		sched_yield();
}

static inline void unlock_guarded_domain(struct domain **domain)
{
	domain_unlock(*domain);
}

/* Holds the domain's lock until the end of the block. */
#define GUARD(locked)                                                                              \
	struct domain *guarded __attribute__((cleanup(unlock_guarded_domain))) = (locked);         \
	domain_lock(guarded)

/*
 * Takes the mutex even of a domain that has done without, for a caller that the application does
 * not serialise. False if a call does not end, as when a signal handler exits from within it.
 */
bool sfi_domain_seize(struct domain *domain);

/* These two take the lock. A child can go only if users, its count of bindings, is zero. */
void sfi_domain_add_object(struct domain *domain);
int sfi_domain_remove_object(struct domain *domain, const unsigned int *users);

/* The next tick is a second after now. If wakes, it also wakes a thread that sleeps. */
void sfi_domain_set_tick(struct domain *domain, uint64_t now, bool wakes);
/* Makes sure that a tick comes, even if the application only sleeps. */
void sfi_domain_schedule_tick(struct domain *domain);

#endif /* SEFA_FI_DOMAIN_H */
