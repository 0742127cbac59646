/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What every file uses: limits, logging, time and random numbers. See docs/libfabric.md. */
#ifndef SEFA_FI_PROVIDER_H
#define SEFA_FI_PROVIDER_H

#include <errno.h>
#include <pthread.h>
#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <rdma/providers/fi_log.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#undef container_of
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
/* The object behind one of libfabric's handles, of either form: fid_cq, or its fid. */
#define OBJECT(handle, type) container_of(handle, struct type, fid)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

#define PROVIDER_NAME "sefa"
#define MAX_TRANSFER_SIZE ((size_t)MIN(1ull << 40, SIZE_MAX / 8))
#define IOV_LIMIT 4
#define NO_DEADLINE UINT64_MAX

extern struct fi_provider sfi_provider;

#define log_warn(subsystem, format, ...)                                                           \
	FI_WARN(&sfi_provider, FI_LOG_##subsystem, format "\n", ##__VA_ARGS__)
#define log_info(subsystem, format, ...)                                                           \
	FI_INFO(&sfi_provider, FI_LOG_##subsystem, format "\n", ##__VA_ARGS__)

/* Logs the reason, and gives the negative error to return. */
#define refuse(err, subsystem, ...)                                                                \
	({                                                                                         \
		log_warn(subsystem, __VA_ARGS__);                                                  \
		-(err);                                                                            \
	})

#define MEMLOCK_CURE "raise the memlock limit (ulimit -l, or memlock in /etc/security/limits.conf)"

static inline void unlock_guarded_mutex(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

/* Holds the mutex until the end of the block. */
#define GUARD_MUTEX(mutex)                                                                         \
	pthread_mutex_t *guarded __attribute__((cleanup(unlock_guarded_mutex))) = (mutex);         \
	pthread_mutex_lock(guarded)

/* Returns 0 or a negative error. */
int sfi_fill_random(void *bytes, size_t size);

uint64_t sfi_now_milliseconds(clockid_t clock);
/* A negative timeout gives NO_DEADLINE, until which there are always -1 milliseconds. */
uint64_t sfi_deadline_after(int timeout);
int sfi_milliseconds_until(uint64_t deadline);

#endif /* SEFA_FI_PROVIDER_H */
