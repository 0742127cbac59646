/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Both calls need bottom halves off, and RCU. */
#ifndef SEFA_NIC_REQUESTER_STRIPE_H
#define SEFA_NIC_REQUESTER_STRIPE_H

#include "../link/peer.h"
#include "../objects/ah.h"
#include "pass.h"

/* The peer for the QP's next requests, as from sefa_peer_lock(). NULL for lack of memory. */
struct sefa_peer *sefa_stripe_lock(struct sefa_qp *qp, const struct sefa_ah *ah,
				   struct sefa_pass *pass);
/* Under the peer's lock, before those requests are queued. */
void sefa_stripe_watch(struct sefa_peer *peer, const struct sefa_qp *qp, struct sefa_ah *ah,
		       u64 now);

#endif /* SEFA_NIC_REQUESTER_STRIPE_H */
