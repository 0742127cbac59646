/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Memory regions (MRs). One that cannot be pinned is served by packets alone. */
#ifndef SEFA_FI_MR_H
#define SEFA_FI_MR_H

#include "base/hmem.h"
#include "state/domain.h"

struct mr {
	struct fid_mr fid;
	struct domain *domain;
	struct hash_node node; /* only with remote access */
	uint64_t id; /* the descriptor, and the device's cookie */
	char *start;
	size_t length;
	uint64_t access;
	struct hmem hmem;
	struct ibv_mr *pinned; /* NULL if it is not pinned */
	bool is_stale; /* the device has refused it since it was pinned */
	uint64_t next_pin; /* when it may be pinned again */
	struct counter *counter;
};

/* These two take the domain's lock. The first pins the MR if it can, and gives it its key. */
int sfi_mr_publish(struct mr *mr, const struct dmabuf *dmabuf);
void sfi_mr_withdraw(struct mr *mr);

uint64_t sfi_mr_hash(const struct hash_node *node);
struct mr *sfi_mr_by_key(struct domain *domain, uint64_t key);
/* The MR with this key, if it allows the access to the range, which is then at *bytes. */
struct mr *sfi_mr_for_peer(struct domain *domain, uint64_t key, uint64_t address, uint64_t length,
			   uint64_t access, char **bytes);
/* Pins it again after the device has refused a legal access: it may have been remapped. */
void sfi_mr_refresh(struct mr *mr);
/* Whether the bytes may be touched. A pinned MR is trusted: fi_mr(3) has it stay mapped. */
bool sfi_mr_is_backed(const struct mr *mr, const char *bytes, size_t length, bool writes);
bool sfi_mr_holds(const struct mr *mr, const struct iovec *range);
/* Descriptors are optional, so one that does not cover the range counts as none. */
uint32_t sfi_mr_lkey(struct domain *domain, const void *descriptor, const struct iovec *range,
		     bool writes);

#endif /* SEFA_FI_MR_H */
