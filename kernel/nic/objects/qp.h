/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A queue pair, as the NIC sees it. */
#ifndef SEFA_NIC_OBJECTS_QP_H
#define SEFA_NIC_OBJECTS_QP_H

#include <linux/slab.h>
#include <sefa/abi.h>

#include "../base/gate.h"
#include "../base/state.h"
#include "comp_cntr.h"
#include "cq.h"
#include "pd.h"

struct sefa_qp;

#define SEFA_RNR_FOREVER 7
/* 0 and 1 mean special QPs to the RDMA core. */
#define SEFA_FIRST_QPN 2

enum sefa_qp_mode {
	SEFA_QP_RESET,
	SEFA_QP_IDLE,
	SEFA_QP_RECEIVING,
	SEFA_QP_RUNNING,
	SEFA_QP_FAILED,
};

/* The owner keeps what this points to until sefa_qp_destroy() has returned. */
struct sefa_qp_config {
	struct sefa_pd *pd;
	struct sefa_cq *send_cq;
	struct sefa_cq *recv_cq;
	u8 send_sub_cq, recv_sub_cq;
	struct mm_struct *mm; /* where unregistered buffers lie */
	bool unreliable;
	bool req_id_64; /* in the send queue */
	u8 ops; /* a bit for each enum sefa_op */
	u16 flags; /* SEFA_CREATE_QP_* */
	u32 key_space;
	u16 wanted_number; /* 0 for any */

	void *sq_ring;
	struct sefa_sq_doorbell *sq_doorbell;
	u32 sq_depth; /* a power of two up to 16384, or 0 */
	u32 wqe_size;
	u32 max_inline;
	u32 max_batch; /* WQEs for one trapped doorbell, or 0 for any number */
	struct sefa_recv_desc *rq_ring;
	struct sefa_rq_doorbell *rq_doorbell;
	u32 rq_depth; /* a power of two up to 32768, or 0 */
	u64 pool_addr;
	u32 pool_lkey;
	u32 pool_size; /* 0 if sends take posted receives */
	u32 overflow_size;

	/* For a trapped doorbell. Called in softirq until sefa_doorbell_stop_polling(). */
	void (*polling_idle)(struct sefa_qp *qp);
	void *owner;
};

struct sefa_qp {
	struct sefa_qp_config config;
	struct sefa_nic *nic;
	struct sefa_features features; /* its link's */
	struct mem_cgroup *memcg; /* of its maker; pays for what softirqs allocate for it */
	u64 created_at;
	u16 number; /* 0 until published */

	/* Written by the owner, one call at a time. */
	enum sefa_qp_mode mode;
	u32 qkey;
	u8 rnr_retry;
	bool discarding; /* requests end without a completion */
	/* Each is set once, before the QP receives or runs, and kept as the CQs are. */
	struct sefa_comp_cntr *comp_cntrs[SEFA_NR_COUNTED_OPS];

	refcount_t refs; /* keeps the structure */
	struct sefa_gate gate; /* keeps memcg, and what config points to */
	struct sefa_sq *sq; /* the requester's; both are freed with the structure */
	struct sefa_rq *rq; /* the responder's */
	struct list_head node; /* in the PD */
	struct list_head fast_mrs; /* under the PD's lock, as is their number */
	u32 nr_fast_mrs;
	struct rcu_head rcu;
};

/* A send that has found its QP's pool full. */
struct sefa_overflow {
	struct list_head node;
	u32 length;
	u8 bytes[];
};

/* What a completion that waits for room in its CQ counts for, against overflow_size. */
#define SEFA_HELD_COMPLETION_COST 512

static inline u32 sefa_qp_max_send(const struct sefa_qp *qp)
{
	return qp->config.pool_size && !qp->config.unreliable ? SEFA_MAX_POOLED_SEND :
								SEFA_MAX_SEND;
}

static inline bool sefa_qp_counts(const struct sefa_qp *qp, enum sefa_counted_op op)
{
	return unlikely(READ_ONCE(qp->comp_cntrs[op]));
}

/* Wherever a CQ of the QP may be used. It comes before the CQE, so whoever has that finds it. */
static inline void sefa_qp_count(const struct sefa_qp *qp, enum sefa_counted_op op, u8 status)
{
	struct sefa_comp_cntr *counter = READ_ONCE(qp->comp_cntrs[op]);

	if (unlikely(counter))
		sefa_tally_add(status ? &counter->errors : &counter->successes, 1);
}

static inline void sefa_qp_put(struct sefa_qp *qp)
{
	if (refcount_dec_and_test(&qp->refs))
		kfree_rcu(qp, rcu);
}

#endif /* SEFA_NIC_OBJECTS_QP_H */
