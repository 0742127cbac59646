/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An open RDMA device. All domains on it share one context, one PD and its address handles. */
#ifndef SEFA_FI_DEVICE_H
#define SEFA_FI_DEVICE_H

#include "base/hash.h"
#include "base/list.h"
#include "base/settings.h"

#include <infiniband/sefadv.h>

/* A GID's address handle. It lives as long as the device, so a completion's AH number is safe. */
struct host {
	struct hash_node node;
	union ibv_gid gid;
	struct ibv_ah *ah;
	bool is_local; /* the device has a same-host path to it */
	uint32_t round_trip; /* the least, in microseconds; 0 if unknown. Any domain may store it */
};

static inline uint32_t host_round_trip(const struct host *host)
{
	return __atomic_load_n(&host->round_trip, __ATOMIC_RELAXED);
}

struct device {
	struct link link;
	unsigned int users;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_device_attr attr;

	pthread_mutex_t lock; /* for what follows */
	uint32_t key_spaces;
	struct hash hosts;
	struct host **hosts_by_number; /* read without the lock */
};

/* Calls visit for each sefa device until one call fails. */
int sfi_device_for_each(int (*visit)(struct device *device, void *argument), void *argument);
int sfi_device_open(const char *name, struct device **device);
void sfi_device_close(struct device *device);

static inline const char *device_name(const struct device *device)
{
	return ibv_get_device_name(device->context->device);
}

/* Fails if the netdev has no address. */
int sfi_device_gid(struct device *device, uint8_t *gid);
/* Never 0. */
uint32_t sfi_device_new_key_space(struct device *device);
struct host *sfi_device_host(struct device *device, const uint8_t *gid);
struct host *sfi_device_host_by_number(struct device *device, uint16_t number);

#endif /* SEFA_FI_DEVICE_H */
