/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Memory regions: the application chooses the key, and peers address them by offset. */
#ifndef SEFA_FI_REGION_H
#define SEFA_FI_REGION_H

#include "domain.h"

struct region {
	struct fid_mr fid;
	struct domain *domain;
	struct hash_node node; /* only with remote access */
	uint64_t id; /* the descriptor, and the device's cookie */
	char *start;
	size_t length;
	uint64_t access;
	struct ibv_mr *mr; /* NULL if empty */
	struct counter *counter;
};

extern struct fi_ops_mr region_ops;

uint64_t region_hash(const struct hash_node *node);
struct region *region_by_key(struct domain *domain, uint64_t key);
/* The region, if a peer may use this range of it so. */
struct region *region_for_peer(struct domain *domain, uint64_t key, uint64_t offset,
			       uint64_t length, uint64_t access);
/* Descriptors are optional, so one that does not cover the range counts as none. */
uint32_t region_lkey(struct domain *domain, const void *descriptor, const struct iovec *range,
		     bool writes);

#endif /* SEFA_FI_REGION_H */
