/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The NIC: one for each netdev, shared by the links on it.
 *
 * Context. Work runs where it is caused: sending in the process that rings a
 * doorbell, receiving in softirq, retries in soft timers. A peer's work item, a
 * work item, goes on past a budget. Every spinlock is taken with bottom halves
 * off, which also counts as an RCU section.
 *
 * Lock order, outermost first:
 *
 *	the list of NICs (mutex)
 *	RTNL, for ports and stacks; or PD->lock (mutex)
 *	peer->lock
 *	qp->sq.lock, qp->rq.lock or nic->peers.lock (never two of them)
 *	cq->lock
 *
 * No lock is held while a packet is sent, or while more than a little payload is
 * copied. The exception is a batch with inline or UD bytes, which the peer's lock keeps.
 *
 * Lifetime. The RDMA core destroys a QP before its CQs and PD, MRs and
 * addresses before their PD, and all of them before the NIC.
 *
 * A remote peer can keep a message half received for seconds, and no verb may
 * wait for that. So such a message holds counted references, which keep only
 * the structures of its QP and MRs. What they own (rings, CQs, the PD,
 * pages) is touched only inside their gates, for a bounded time; destroying
 * closes the gate, and the message fails at its next packet.
 *
 * A request on the same-host path may outlast the responder's NIC in the same way, and
 * holds a reference that keeps only its structure and counters.
 *
 * A port lets go of its netdev as soon as that goes, whatever is still open.
 *
 * A request belongs to one list or one connection at a time, and a QP ends all
 * its requests before it goes. A peer is found under RCU and used under its lock.
 */
#ifndef SEFA_NIC_H
#define SEFA_NIC_H

#include <linux/ratelimit.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "../host.h"
#include "counters.h"
#include "faults.h"
#include "peer.h"

#define SEFA_MAX_SEND 8928
#define SEFA_MAX_RDMA SZ_1G
#define SEFA_NAME_SIZE 64

/* One RDMA device's use of a NIC. */
struct sefa_link {
	u32 give_up_s; /* how long its requests wait for a silent peer */
};

struct sefa_nic {
	struct sefa_port *port;
	struct sefa_peers peers;
	struct sefa_faults faults;
	struct xarray qps; /* by number */
	u16 last_qpn; /* only a hint, so unlocked */
	atomic_t nr_ahs; /* in all PDs */
	struct sefa_counters __percpu *counters;
	refcount_t refs; /* keeps the structure and the counters */

	bool explain;
	struct ratelimit_state explain_limit;
	char name[SEFA_NAME_SIZE]; /* for the log and for tracepoints */
};

extern struct workqueue_struct *sefa_wq;
extern const struct sefa_port_ops sefa_nic_port_ops;

/* The port is opened afterwards, and closed before the NIC is destroyed. NULL for no memory. */
struct sefa_nic *sefa_nic_create(struct sefa_port *port, const char *name);
void sefa_nic_destroy(struct sefa_nic *nic);
/* The longest give-up time of its links. */
void sefa_nic_set_give_up(struct sefa_nic *nic, u32 seconds);
void sefa_nic_put(struct sefa_nic *nic);

static inline void sefa_count(struct sefa_nic *nic, enum sefa_counter counter, u64 amount)
{
	this_cpu_add(nic->counters->value[counter], amount);
}

int sefa_nics_init(void);
void sefa_nics_exit(void);

#endif /* SEFA_NIC_H */
