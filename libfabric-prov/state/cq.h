/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Completion queues. They grow, so the size that the application gives is no limit. */
#ifndef SEFA_FI_CQ_H
#define SEFA_FI_CQ_H

#include "state/domain.h"

struct completion {
	struct fi_cq_tagged_entry entry; /* every other format is a prefix of this one */
	fi_addr_t source;
	size_t overflow;
	int err;
	int device_status;
	bool fails_read; /* a read gives err itself, once, before it gives -FI_EAVAIL */
};

struct cq {
	struct fid_cq fid;
	struct domain *domain;
	unsigned int users;
	size_t entry_size;
	struct completion *ring;
	size_t capacity; /* a power of two, or 0 */
	size_t head, tail;
	bool overrun;
	unsigned int signals; /* calls of fi_cq_signal, which takes no lock */
	unsigned int signals_seen; /* those that have ended a wait */
	struct waiter waiter;
};

/* A NULL CQ takes and drops anything. */
void sfi_cq_add(struct cq *cq, const struct completion *completion);
/* For want of memory, an entry is missing. Reads give -FI_EOVERRUN after the others. */
void sfi_cq_overrun(struct cq *cq);
/* Returns what fi_cq_readfrom does. */
ssize_t sfi_cq_take(struct cq *cq, char *buffer, size_t count, fi_addr_t *sources);
/* The next entry if it is an error, or else NULL. It lasts until the next sfi_cq_add. */
const struct completion *sfi_cq_take_error(struct cq *cq);

#endif /* SEFA_FI_CQ_H */
