// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rq.h"

/*
 * Charging costs time, so it is for those that will have to wait for room in the CQ.
 * It is without __GFP_HIGH, which would let the charge pass the cgroup's limit.
 */
static struct sefa_inbound *alloc_inbound(const struct sefa_qp *qp, gfp_t flags)
{
	if (likely(!READ_ONCE(qp->rq->own_is_taken) && !xchg(&qp->rq->own_is_taken, true)))
		return &qp->rq->own;
	if (likely(!sefa_cq_backlog(qp->config.recv_cq)))
		return kmalloc(sizeof(struct sefa_inbound), flags);
	return sefa_memcg_zalloc(qp->memcg, sizeof(struct sefa_inbound), flags & ~__GFP_HIGH);
}

struct sefa_inbound *sefa_inbound_alloc(struct sefa_qp *qp, gfp_t flags)
{
	struct sefa_inbound *inbound = alloc_inbound(qp, flags);

	if (unlikely(!inbound))
		return NULL;
	refcount_inc(&qp->refs);
	inbound->qp = qp;
	inbound->epoch = READ_ONCE(qp->rq->epoch);
	sefa_buffer_init(&inbound->buffer);
	inbound->transport.staged = false;
	inbound->place = (struct sefa_place){};
	inbound->completion.sub_cq = qp->config.recv_sub_cq;
	inbound->completion.message = NULL;
	inbound->completion.cqe = (struct sefa_cqe){
		.flags = SEFA_CQE_RECV_QUEUE,
		.qpn = qp->number,
	};
	return inbound;
}

void sefa_inbound_release(struct sefa_inbound *inbound)
{
	if (unlikely(inbound->transport.staged)) {
		kfree(inbound->buffer.bytes);
		inbound->buffer.bytes = NULL;
		inbound->transport.staged = false;
	}
	sefa_buffer_release(&inbound->buffer);
}

void sefa_inbound_free(struct sefa_inbound *inbound)
{
	struct sefa_qp *qp = inbound->qp;

	sefa_inbound_release(inbound);
	if (unlikely(inbound->place.overflow))
		kfree(inbound->place.overflow);
	if (inbound == &qp->rq->own)
		/* Pairs with alloc_inbound(): we have done with it. */
		smp_store_release(&qp->rq->own_is_taken, false);
	else
		kfree(inbound);
	sefa_qp_put(qp);
}

bool sefa_inbound_stage(struct sefa_inbound *inbound)
{
	inbound->buffer.bytes = sefa_memcg_zalloc(inbound->qp->memcg,
						  inbound->gap + inbound->length,
						  GFP_NOWAIT | __GFP_NOWARN);
	inbound->transport.staged = inbound->buffer.bytes;
	return inbound->transport.staged;
}

u8 sefa_inbound_unstage(struct sefa_inbound *inbound)
{
	struct sefa_buffer spans = inbound->buffer;

	spans.bytes = NULL;
	if (!sefa_buffer_enter(&spans))
		return SEFA_STATUS_REMOTE_BAD_KEY;
	sefa_buffer_write(&spans, inbound->gap, inbound->buffer.bytes + inbound->gap,
			  inbound->length, true);
	sefa_buffer_leave(&spans);
	return 0;
}

u8 sefa_inbound_enter(struct sefa_inbound *inbound)
{
	struct sefa_qp *qp = inbound->qp;
	u8 status = SEFA_STATUS_REMOTE_BAD_QP;

	if (unlikely(!sefa_gate_enter(&qp->gate)))
		return status;
	if (likely(READ_ONCE(inbound->epoch) == READ_ONCE(qp->rq->epoch)))
		status = sefa_buffer_enter(&inbound->buffer) ? 0 : SEFA_STATUS_REMOTE_BAD_KEY;
	if (unlikely(status))
		sefa_gate_leave(&qp->gate);
	return status;
}

void sefa_inbound_leave(struct sefa_inbound *inbound)
{
	sefa_buffer_leave(&inbound->buffer);
	sefa_gate_leave(&inbound->qp->gate);
}
