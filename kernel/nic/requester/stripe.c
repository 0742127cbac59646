// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Which of the connections to a GID takes a request.
 *
 * All use stripe 0 at first, since a connection costs memory and a share of the network. An AH
 * whose posts keep meeting those of other CPUs there becomes striped. Its requests then take the
 * stripe of the CPU that posts them, once that is established. They have no order to keep.
 */
#include <linux/smp.h>

#include "../link/transmit.h"
#include "../objects/qp.h"
#include "stripe.h"

/* So many meetings within the period make a crowd. */
#define CROWD 32
#define CROWD_PERIOD_NS (20 * NSEC_PER_MSEC)

static struct sefa_peer *lock_or_create(struct sefa_qp *qp, const struct sefa_ah *ah, u32 stripe)
{
	struct sefa_peer *peer = sefa_peer_lock(qp->nic, &ah->gid, stripe);

	/* Not GFP_ATOMIC, which may pass the cgroup's limit. */
	if (unlikely(!peer) && sefa_peer_create(qp->nic, &ah->gid, stripe, qp, GFP_NOWAIT))
		peer = sefa_peer_lock(qp->nic, &ah->gid, stripe);
	return peer;
}

struct sefa_peer *sefa_stripe_lock(struct sefa_qp *qp, const struct sefa_ah *ah,
				   struct sefa_pass *pass)
{
	u32 stripe = READ_ONCE(ah->striped) ? raw_smp_processor_id() % SRD_NR_STRIPES : 0;
	struct sefa_peer *peer = lock_or_create(qp, ah, stripe);
	u64 now;

	if (!stripe || (peer && srd_is_established(&peer->conn)))
		return peer;
	if (peer) {
		__acquire(&peer->lock);
		now = ktime_get_ns();
		srd_connect(&peer->conn, now);
		pass->batches += sefa_peer_transmit(peer, now, SEFA_SEND_BUDGET - pass->batches);
	}
	return lock_or_create(qp, ah, 0);
}

void sefa_stripe_watch(struct sefa_peer *peer, const struct sefa_qp *qp, struct sefa_ah *ah,
		       u64 now)
{
	struct sefa_crowding *crowding = &peer->crowding;
	u32 cpu = raw_smp_processor_id();
	bool meets = crowding->cpu != cpu && crowding->qpn != qp->number &&
		     srd_has_requests(&peer->conn);

	lockdep_assert_held(&peer->lock);
	crowding->cpu = cpu;
	crowding->qpn = qp->number;
	if (likely(!meets) || READ_ONCE(ah->striped))
		return;
	if (now > crowding->since + CROWD_PERIOD_NS) {
		crowding->since = now;
		crowding->count = 0;
	}
	if (++crowding->count < CROWD)
		return;
	WRITE_ONCE(ah->striped, true);
	sefa_count(qp->nic, SEFA_STRIPED_AHS, 1);
}
