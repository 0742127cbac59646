// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The life of a QP, whose two halves are the requester's and the responder's. */
#include "responder/rq.h"
#include "requester/control.h"
#include "requester/ring.h"
#include "nic.h"

struct whole_qp {
	struct sefa_qp qp; /* first, since sefa_qp_put() frees it */
	struct sefa_sq sq;
	struct sefa_rq rq;
};

struct sefa_qp *sefa_qp_create(const struct sefa_qp_config *config)
{
	struct whole_qp *whole = kzalloc(sizeof(*whole), GFP_KERNEL_ACCOUNT);
	struct sefa_pd *pd = config->pd;
	struct sefa_qp *qp;

	if (!whole)
		return NULL;
	qp = &whole->qp;
	qp->sq = &whole->sq;
	qp->rq = &whole->rq;
	qp->config = *config;
	qp->nic = pd->nic;
	qp->features = *pd->link->features;
	qp->rnr_retry = SEFA_RNR_FOREVER;
	qp->created_at = ktime_get_ns();
	refcount_set(&qp->refs, 1);
	INIT_LIST_HEAD(&qp->fast_mrs);
	if (sefa_rq_init(qp))
		goto err_free;
	if (sefa_sq_init(qp))
		goto err_destroy_rq;
	qp->memcg = sefa_memcg_of_caller();

	mutex_lock(&pd->lock);
	list_add(&qp->node, &pd->qps);
	mutex_unlock(&pd->lock);
	return qp;

err_destroy_rq:
	sefa_rq_destroy(qp);
err_free:
	kfree(whole);
	return NULL;
}

int sefa_qp_publish(struct sefa_qp *qp, u16 low_bits, u16 mask)
{
	u16 number = READ_ONCE(qp->nic->last_qpn);
	int err;

	do {
		number += 1 + ((low_bits - number - 1) & mask);
	} while (number < SEFA_FIRST_QPN);
	WRITE_ONCE(qp->nic->last_qpn, number);
	qp->number = number;
	err = xa_insert(&qp->nic->qps, number, qp, GFP_KERNEL);
	if (err)
		qp->number = 0;
	return err;
}

/* Leaves the gate closed, and nothing under way in either direction. */
static void stop(struct sefa_qp *qp, bool discard)
{
	WRITE_ONCE(qp->discarding, discard);
	sefa_gate_close(&qp->gate);
	sefa_sq_stop(qp);
	sefa_rq_stop(qp, discard);
	if (discard) {
		sefa_cq_forget(qp->config.send_cq, &qp->sq->held);
		sefa_cq_forget(qp->config.recv_cq, &qp->rq->held);
	}
}

void sefa_qp_set_mode(struct sefa_qp *qp, enum sefa_qp_mode mode)
{
	bool stops = mode == SEFA_QP_RESET || mode == SEFA_QP_FAILED;

	if (stops)
		stop(qp, mode == SEFA_QP_RESET);
	if (mode == SEFA_QP_RESET) {
		sefa_sq_rewind(qp);
		sefa_rq_rewind(qp);
	}
	WRITE_ONCE(qp->mode, mode);
	if (stops) {
		WRITE_ONCE(qp->discarding, false);
		sefa_gate_open(&qp->gate);
	}
	/* Requests may have been posted while the queue stood still. */
	if (qp->features.trapped_doorbell)
		sefa_sq_run(qp, &(struct sefa_pass){ SEFA_IN_WORKER, SEFA_READ_NOTHING });
	else
		sefa_sq_run(qp, &(struct sefa_pass){ SEFA_IN_KICK, SEFA_READ_WORD });
}

void sefa_qp_attach(struct sefa_qp *qp, struct sefa_comp_cntr *counter, u32 op_mask)
{
	int op;

	for (op = 0; op < SEFA_NR_COUNTED_OPS; op++)
		if (op_mask & BIT(op))
			/* Pairs with sefa_qp_count(): the counter has been set up. */
			smp_store_release(&qp->comp_cntrs[op], counter);
}

struct sefa_overflow *sefa_qp_fetch(struct sefa_qp *qp)
{
	return sefa_rq_fetch(qp);
}

int sefa_qp_grow_sq(struct sefa_qp *qp)
{
	int err;

	mutex_lock(&qp->config.pd->lock);
	err = sefa_sq_grow(qp);
	mutex_unlock(&qp->config.pd->lock);
	return err;
}

u16 sefa_qp_sq_consumer(struct sefa_qp *qp)
{
	u16 consumer;

	spin_lock_bh(&qp->sq->lock);
	consumer = qp->sq->consumer;
	spin_unlock_bh(&qp->sq->lock);
	return consumer;
}

void sefa_qp_destroy(struct sefa_qp *qp)
{
	struct sefa_pd *pd = qp->config.pd;

	if (qp->number)
		xa_erase(&qp->nic->qps, qp->number);
	if (xa_empty(&qp->nic->qps))
		sefa_port_less_used(qp->nic->port);
	stop(qp, true);
	mutex_lock(&pd->lock);
	list_del(&qp->node);
	sefa_fast_mrs_invalidate(qp);
	mutex_unlock(&pd->lock);
	sefa_sq_destroy(qp);
	sefa_rq_destroy(qp);
	sefa_memcg_put(qp->memcg);
	sefa_qp_put(qp);
}
