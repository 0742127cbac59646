/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The libfabric provider "sefa": settings, limits and logging for every file.
 * docs/libfabric.md has a map of the sources.
 */
#ifndef SEFA_FI_PROVIDER_H
#define SEFA_FI_PROVIDER_H

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <rdma/providers/fi_log.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

#undef container_of
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))

#define PROVIDER_NAME "sefa"
#define MAX_TRANSFER_SIZE ((size_t)MIN(1ull << 40, SIZE_MAX / 8))
#define IOV_LIMIT 4
#define DEFAULT_QUEUE_SIZE 1024
#define PAGE_BYTES 4096
/* FI_MR_BASIC and FI_MR_SCALABLE, whose names now draw warnings. */
#define LEGACY_MR_BASIC 1
#define LEGACY_MR_SCALABLE 2
/*
 * The ep_attr->protocol for a caller that offered FI_CONTEXT, and so may follow every context that
 * it is given. Unlike a mode bit, this brings the offer from the hints to fi_endpoint for free.
 * The top bit marks a protocol as a provider's own.
 */
#define PROTOCOL_WITH_CONTEXTS (1u << 31 | 1)

/* A switch that the environment may leave to the application. */
enum choice {
	CHOICE_OPEN = -1,
	CHOICE_OFF,
	CHOICE_ON,
};

struct settings {
	char *device;
	size_t eager_size;
	size_t unexpected_size;
	size_t pin_size;
	size_t rx_buffers;
	size_t tx_buffers;
	size_t linger;
	int use_device_rdma; /* enum choice */
	int shared_memory; /* enum choice */
};

extern struct fi_provider provider;
extern struct settings settings;

#define log_warn(subsystem, format, ...)                                                           \
	FI_WARN(&provider, FI_LOG_##subsystem, format "\n", ##__VA_ARGS__)
#define log_info(subsystem, format, ...)                                                           \
	FI_INFO(&provider, FI_LOG_##subsystem, format "\n", ##__VA_ARGS__)

/* Says why, and gives the negative error to return. */
#define refuse(err, subsystem, ...)                                                                \
	({                                                                                         \
		log_warn(subsystem, __VA_ARGS__);                                                  \
		-(err);                                                                            \
	})

#define MEMLOCK_CURE "raise the memlock limit (ulimit -l, or memlock in /etc/security/limits.conf)"

/* libfabric calls through its tables unchecked, so each slot needs a function of its own type. */
#define UNSUPPORTED(type, name, ...)                                                               \
	type name(__VA_ARGS__)                                                                     \
	{                                                                                          \
		return -FI_ENOSYS;                                                                 \
	}

int no_bind(struct fid *fid, struct fid *other, uint64_t flags);
int no_control(struct fid *fid, int command, void *argument);
int no_ops_open(struct fid *fid, const char *name, uint64_t flags, void **ops, void *context);

#define FID_OPS(close_call, bind_call, control_call)                                               \
	{                                                                                          \
		.size = sizeof(struct fi_ops), .close = (close_call), .bind = (bind_call),         \
		.control = (control_call), .ops_open = no_ops_open,                                \
	}

/* These two return 0 or a negative error. */
int fill_random(void *bytes, size_t size);
/* Whole pages, and small enough that no address wraps when it is added. */
int random_iova_offset(uint64_t *offset);

/* For the strerror calls: copies text to buffer, if there is one. */
const char *return_text(const char *text, char *buffer, size_t size);

/* The capabilities with the kinds and roles that they imply. */
uint64_t info_full_caps(uint64_t caps);
int info_get(uint32_t version, const char *node, const char *service, uint64_t flags,
	     const struct fi_info *hints, struct fi_info **info);

#endif /* SEFA_FI_PROVIDER_H */
