/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Completion queues. They grow, so the size that the application gives is no limit. */
#ifndef SEFA_FI_CQ_H
#define SEFA_FI_CQ_H

#include "domain.h"

struct completion {
	struct fi_cq_tagged_entry entry; /* every other format is a prefix of this one */
	fi_addr_t source;
	size_t overflow;
	int err;
	int device_status;
};

struct cq {
	struct fid_cq fid;
	struct domain *domain;
	unsigned int users;
	size_t entry_size;
	struct completion *ring;
	size_t capacity; /* a power of two */
	size_t head, tail;
	bool overrun;
	bool interrupted; /* by fi_cq_signal, without the lock */
	struct waiter waiter;
};

int cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **fid, void *context);
int cq_try_wait(struct cq *cq);
/* A NULL CQ takes and drops anything. */
void cq_add(struct cq *cq, const struct completion *completion);

#endif /* SEFA_FI_CQ_H */
