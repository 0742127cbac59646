/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A spin lock that costs nothing when the application promises to serialise. */
#ifndef SEFA_LOCK_H
#define SEFA_LOCK_H

#include <pthread.h>
#include <stdbool.h>

struct sefa_lock {
	pthread_spinlock_t spin;
	bool needed;
};

static inline void sefa_lock_init(struct sefa_lock *lock, bool needed)
{
	pthread_spin_init(&lock->spin, PTHREAD_PROCESS_PRIVATE);
	lock->needed = needed;
}

static inline void sefa_lock(struct sefa_lock *lock)
{
	if (lock->needed)
		pthread_spin_lock(&lock->spin);
}

static inline void sefa_unlock(struct sefa_lock *lock)
{
	if (lock->needed)
		pthread_spin_unlock(&lock->spin);
}

#endif /* SEFA_LOCK_H */
