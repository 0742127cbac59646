/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The NIC, as the driver sees it. There is one for each netdev, shared by the links on it.
 *
 * Context. Work runs where it is caused: sending in the process that rings a
 * doorbell, receiving in softirq, retries in soft timers. Work items go on past
 * a budget. Every spinlock is taken with bottom halves off, which also counts
 * as an RCU section.
 *
 * Lock order, outermost first:
 *
 *	pd->lock (mutex)
 *	peer->lock
 *	sq->lock, rq->lock or peers->lock (never two of them)
 *	cq->lock or tally->lock
 *	faults->lock, or a lock of the host's
 *
 * No spinlock is held while a packet is sent, or while more than a little payload
 * is copied. The exceptions, under the peer's lock, are a batch with inline or UD bytes, which
 * that keeps, and a staged send.
 *
 * Lifetime. The driver destroys a QP before its CQs, counters and PD, MRs and AHs
 * before their PD, and all of them before the NIC.
 *
 * A peer can keep a message half received until the give-up time, and no verb may
 * wait for that. So such a message holds counted references, which keep only the
 * structures of its QP and MRs. What they own (rings, CQs, the PD, the backing) is
 * touched only inside their gates. Nobody waits for the network inside a gate, so
 * closing one takes as long as the work that other CPUs have in hand. The message
 * then fails at its next packet.
 *
 * A request on the same-host path may outlast the responder's NIC in the same way,
 * and holds a reference that keeps only its structure and counters.
 *
 * A request belongs to one list or one connection at a time, and a QP ends all
 * its requests before it goes. A peer is found under RCU and used under its lock.
 */
#ifndef SEFA_NIC_NIC_H
#define SEFA_NIC_NIC_H

#include "../srd/srd.h"
#include "base/report.h"
#include "objects/ah.h"
#include "objects/cq.h"
#include "objects/keys.h"
#include "objects/qp.h"
#include "requester/doorbell.h"

struct seq_file;

/* nic.c */
int sefa_nics_init(void);
void sefa_nics_exit(void);

extern const struct sefa_port_ops sefa_nic_port_ops;

/* The port is opened afterwards, and closed before the NIC is destroyed. NULL for no memory. */
struct sefa_nic *sefa_nic_create(struct sefa_port *port, const char *name);
/* Before the port is closed. Tells every peer, and returns false if there was none. */
bool sefa_nic_say_goodbye(struct sefa_nic *nic);
void sefa_nic_destroy(struct sefa_nic *nic);
/* The longest give-up time of its links. */
void sefa_nic_set_give_up(struct sefa_nic *nic, u32 seconds);
void sefa_nic_show_peers(struct sefa_nic *nic, struct seq_file *file);

/* pd.c */
int sefa_pd_init(struct sefa_pd *pd, struct sefa_nic *nic, const struct sefa_link *link);
void sefa_pd_destroy(struct sefa_pd *pd);
/* Handles for one GID share an AH. The last one to go flushes the requests that use it. */
struct sefa_ah *sefa_pd_get_ah(struct sefa_pd *pd, const struct in6_addr *gid);
void sefa_pd_put_ah(struct sefa_pd *pd, struct sefa_ah *ah);

/* fast_mr.c */
/* Takes the MR over, even on failure. It ends with the QP at the latest. */
int sefa_fast_mr_register(struct sefa_qp *qp, struct sefa_mr *mr, u32 *rkey, u64 *iova);
/* Nothing writes to it after this. Returns 1 if a write has begun, 0 if not, or -ENOENT. */
int sefa_fast_mr_invalidate(struct sefa_qp *qp, u32 rkey);
/* All of the QP's, under its PD's lock. */
void sefa_fast_mrs_invalidate(struct sefa_qp *qp);

/* qp.c */
struct sefa_qp *sefa_qp_create(const struct sefa_qp_config *config);
/* Gives it the next number with those low bits, so that one comes back late. -EBUSY if in use. */
int sefa_qp_publish(struct sefa_qp *qp, u16 low_bits, u16 mask);
/* RESET discards all work, and FAILED flushes it. */
void sefa_qp_set_mode(struct sefa_qp *qp, enum sefa_qp_mode mode);
/* In RESET or IDLE. op_mask has a bit for each enum sefa_counted_op that has no counter yet. */
void sefa_qp_attach(struct sefa_qp *qp, struct sefa_comp_cntr *counter, u32 op_mask);
/* The oldest send that has overflowed the QP's pool, for the caller to free; or NULL. */
struct sefa_overflow *sefa_qp_fetch(struct sefa_qp *qp);
/* Doubles the requests that may be under way. The ring stays as it is. */
int sefa_qp_grow_sq(struct sefa_qp *qp);
/* The WQEs before this position have been copied, so their slots may be written again. */
u16 sefa_qp_sq_consumer(struct sefa_qp *qp);
void sefa_qp_destroy(struct sefa_qp *qp);

#endif /* SEFA_NIC_NIC_H */
