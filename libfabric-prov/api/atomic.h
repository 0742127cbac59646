/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Atomics run in the target's provider, in the order of their packets. */
#ifndef SEFA_FI_ATOMIC_H
#define SEFA_FI_ATOMIC_H

#include "state/peer.h"

#include <rdma/fi_atomic.h>

int atomic_query(struct fid_domain *domain, enum fi_datatype datatype, enum fi_op operation,
		 struct fi_atomic_attr *attr, uint64_t flags);
void target_take_atomic(struct peer *peer, const struct packet *packet);

#endif /* SEFA_FI_ATOMIC_H */
