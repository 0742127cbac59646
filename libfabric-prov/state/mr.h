/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Memory regions: one that cannot be pinned is served by packets alone. */
#ifndef SEFA_FI_REGION_H
#define SEFA_FI_REGION_H

#include "state/domain.h"

struct region {
	struct fid_mr fid;
	struct domain *domain;
	struct hash_node node; /* only with remote access */
	uint64_t id; /* the descriptor, and the device's cookie */
	char *start;
	size_t length;
	uint64_t access;
	struct ibv_mr *mr; /* NULL if it is not pinned */
	bool is_stale; /* the device has refused it since it was pinned */
	uint64_t next_pin; /* when it may be pinned again */
	struct counter *counter;
};

extern struct fi_ops_mr region_ops;

uint64_t region_hash(const struct hash_node *node);
struct region *region_by_key(struct domain *domain, uint64_t key);
/* The region, if a peer may use this range of it so; and in *bytes, where the range is. */
struct region *region_for_peer(struct domain *domain, uint64_t key, uint64_t address,
			       uint64_t length, uint64_t access, char **bytes);
/* The device has refused a proper access, so the memory has been mapped anew or was not pinned. */
void region_refresh(struct region *region);
/* Whether bytes of the region can be touched without a fault. */
bool region_is_backed(const struct region *region, const char *bytes, size_t length, bool writes);
/* Descriptors are optional, so one that does not cover the range counts as none. */
uint32_t region_lkey(struct domain *domain, const void *descriptor, const struct iovec *range,
		     bool writes);

#endif /* SEFA_FI_REGION_H */
