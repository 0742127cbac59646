/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A receive queue: claiming posted receives, and completing them or giving them back. */
#ifndef SEFA_NIC_RESPONDER_RQ_H
#define SEFA_NIC_RESPONDER_RQ_H

#include "inbound.h"

struct sefa_rq {
	spinlock_t lock; /* for this group */
	u32 epoch; /* counts stops; a message of an earlier one is void */
	u16 consumer;
	u32 taken; /* receives */
	struct list_head claimed; /* messages that hold a receive */
	struct list_head spare; /* abandoned ones, whose receive comes next */
	struct sefa_pool pool;

	/* Under the CQ's lock. */
	u32 reported; /* of those taken */
	struct list_head held; /* completions that the CQ has no room for */

	/* Most often one message at a time is under way, and it needs no allocation. */
	u32 own_is_taken;
	struct sefa_inbound own;
};

int sefa_rq_init(struct sefa_qp *qp);
void sefa_rq_destroy(struct sefa_qp *qp);

/*
 * Inside the QP's gate. Gives the message the next receive, if that has room.
 * Returns 0, REMOTE_RNR, or REMOTE_BAD_LENGTH with the room that there is.
 */
u8 sefa_rq_claim(struct sefa_inbound *inbound, u32 *room);
/* The same, for a place in the QP's pool. False if there is none. */
bool sefa_rq_claim_pooled(struct sefa_inbound *inbound);
/* The oldest send that has overflowed, for the caller to free; or NULL. */
struct sefa_overflow *sefa_rq_fetch(struct sefa_qp *qp);
/* These two take the message over, with bottom halves off. False if the QP has stopped since. */
bool sefa_rq_complete(struct sefa_inbound *inbound);
void sefa_rq_abandon(struct sefa_inbound *inbound);

/* With bottom halves off. Counts RDMA that has no CQE, unless the QP has stopped since epoch. */
void sefa_rq_count(struct sefa_qp *qp, u32 epoch, enum sefa_counted_op op);

/* These two need the QP's gate closed. */
void sefa_rq_stop(struct sefa_qp *qp, bool discard);
void sefa_rq_rewind(struct sefa_qp *qp);

#endif /* SEFA_NIC_RESPONDER_RQ_H */
