/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An open device. */
#ifndef SEFA_CONTEXT_H
#define SEFA_CONTEXT_H

#include <pthread.h>

#include "libibverbs.h"
#include "util.h"

#include <infiniband/sefadv.h>

/* One of the NIC's rings or doorbell pages. A zeroed one maps nothing. */
struct sefa_mapping {
	char *base;
	size_t size;
};

struct sefa_context {
	struct verbs_context verbs;
	struct sefadv_device_attr limits;
	uint32_t max_cqe;
	uint32_t min_sq_wr;
	size_t page_size;
	/* Held across making or destroying a QP, since the kernel reuses numbers. */
	pthread_mutex_t qps_lock;
	struct sefa_qp **qps; /* by the low bits of the number; polling reads it unlocked */
	uint32_t qps_mask;
	struct sefa_mapping watch_words; /* mapped at first use, under the same lock */
};

static inline struct sefa_context *to_sefa_context(struct ibv_context *context)
{
	return container_of(context, struct sefa_context, verbs.context);
}

/* Logs the cause, for VERBS_LOG_LEVEL and VERBS_LOG_FILE, and evaluates to err. */
#define sefa_refuse(ctx, err, format, ...)                                                         \
	(verbs_log(&(ctx)->verbs, VERBS_LOG_ERR, "%s: " format "\n",                               \
		   (ctx)->verbs.context.device->name, ##__VA_ARGS__),                              \
	 (err))

int sefa_map(struct sefa_context *context, struct sefa_mapping *mapping, uint64_t key, size_t size,
	     int protection);
void sefa_unmap(struct sefa_mapping *mapping);

/* Reads a sefadv attribute structure from a caller that may be older or newer. */
int sefa_copy_attr(struct sefa_context *context, void *attr, size_t size, const void *given,
		   size_t given_size);

#endif /* SEFA_CONTEXT_H */
