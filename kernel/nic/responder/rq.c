// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "rq.h"

int sefa_rq_init(struct sefa_qp *qp)
{
	struct sefa_rq *rq = qp->rq;

	spin_lock_init(&rq->lock);
	INIT_LIST_HEAD(&rq->claimed);
	INIT_LIST_HEAD(&rq->spare);
	INIT_LIST_HEAD(&rq->held);
	return sefa_pool_init(&rq->pool, &qp->config);
}

static void reset_pool(struct sefa_rq *rq)
{
	struct sefa_overflow *overflow, *next;
	LIST_HEAD(unfetched);

	spin_lock_bh(&rq->lock);
	sefa_pool_reset(&rq->pool, &unfetched);
	spin_unlock_bh(&rq->lock);
	list_for_each_entry_safe(overflow, next, &unfetched, node) {
		kfree(overflow);
		cond_resched();
	}
}

void sefa_rq_destroy(struct sefa_qp *qp)
{
	reset_pool(qp->rq);
	sefa_pool_destroy(&qp->rq->pool);
}

static struct sefa_inbound *first_of(struct list_head *list)
{
	return list_first_entry_or_null(list, struct sefa_inbound, completion.node);
}

/* Copies the next receive out of the ring, and leaves it there. */
static bool peek_ring(const struct sefa_qp *qp, struct sefa_posted *posted)
{
	const struct sefa_qp_config *config = &qp->config;
	u16 position = qp->rq->consumer;
	u16 available;

	if (!config->rq_depth)
		return false;
	/* Pairs with the process's release: the descriptors that it counts are whole. */
	available = le32_to_cpu(smp_load_acquire(&config->rq_doorbell->producer)) - position;
	if (available > config->rq_depth)
		return false;
	posted->nr_descs = 0;
	while (posted->nr_descs < available) {
		struct sefa_recv_desc *desc = &posted->descs[posted->nr_descs++];

		*desc = config->rq_ring[position++ & (config->rq_depth - 1)];
		/* The process can change the slot, so no later read may go back to it. */
		barrier();
		if (desc->ctrl & SEFA_RECV_LAST || posted->nr_descs == SEFA_RECV_SGES)
			return true;
	}
	return false;
}

static u32 room_in(const struct sefa_posted *posted)
{
	u32 room = 0;
	u32 i;

	for (i = 0; i < posted->nr_descs; i++)
		room += posted->descs[i].length;
	return room;
}

static u8 take_next(struct sefa_qp *qp, struct sefa_inbound *inbound, u32 *room)
{
	struct sefa_rq *rq = qp->rq;
	struct sefa_inbound *spare = first_of(&rq->spare);
	u32 needed = *room;

	if (unlikely(spare))
		inbound->posted = spare->posted;
	/* The first test bounds what a process that never polls can make us hold. */
	else if (rq->taken - READ_ONCE(rq->reported) >= qp->config.rq_depth ||
		 !peek_ring(qp, &inbound->posted))
		return SEFA_STATUS_REMOTE_RNR;
	*room = room_in(&inbound->posted);
	if (unlikely(*room < needed))
		return SEFA_STATUS_REMOTE_BAD_LENGTH;

	if (unlikely(spare)) {
		list_del(&spare->completion.node);
		sefa_inbound_free(spare);
	} else {
		rq->consumer += inbound->posted.nr_descs;
		rq->taken++;
	}
	inbound->completion.cqe.req_id = inbound->posted.descs[0].req_id;
	list_add_tail(&inbound->completion.node, &rq->claimed);
	return 0;
}

u8 sefa_rq_claim(struct sefa_inbound *inbound, u32 *room)
{
	struct sefa_qp *qp = inbound->qp;
	u8 status;

	spin_lock(&qp->rq->lock);
	status = take_next(qp, inbound, room);
	spin_unlock(&qp->rq->lock);
	return status;
}

bool sefa_rq_claim_pooled(struct sefa_inbound *inbound)
{
	struct sefa_qp *qp = inbound->qp;
	bool found;

	spin_lock(&qp->rq->lock);
	found = sefa_pool_take(&qp->rq->pool, qp, inbound->length, &inbound->place);
	spin_unlock(&qp->rq->lock);
	return found;
}

struct sefa_overflow *sefa_rq_fetch(struct sefa_qp *qp)
{
	struct sefa_overflow *oldest;

	spin_lock_bh(&qp->rq->lock);
	oldest = sefa_pool_fetch(&qp->rq->pool);
	spin_unlock_bh(&qp->rq->lock);
	return oldest;
}

static bool has_receive(const struct sefa_inbound *inbound)
{
	return !(inbound->completion.cqe.flags & SEFA_CQE_UNSOLICITED);
}

static __flatten void written(struct sefa_completion *completion)
{
	struct sefa_inbound *inbound = container_of(completion, struct sefa_inbound, completion);
	struct sefa_rq *rq = inbound->qp->rq;

	if (has_receive(inbound))
		WRITE_ONCE(rq->reported, rq->reported + 1);
	sefa_inbound_free(inbound);
}

/* A write with immediate is a remote write, and no receive, although it may take one. */
static void count(const struct sefa_inbound *inbound)
{
	sefa_qp_count(inbound->qp,
		      inbound->op == SEFA_OP_SEND ? SEFA_COUNT_RECV : SEFA_COUNT_REMOTE_WRITE,
		      inbound->completion.cqe.status);
}

void sefa_rq_count(struct sefa_qp *qp, u32 epoch, enum sefa_counted_op op)
{
	spin_lock(&qp->rq->lock);
	if (epoch == qp->rq->epoch)
		sefa_qp_count(qp, op, SEFA_STATUS_OK);
	spin_unlock(&qp->rq->lock);
}

/* The CQ and counters live for as long as the epoch does, so the lock is held throughout. */
bool sefa_rq_complete(struct sefa_inbound *inbound)
{
	struct sefa_qp *qp = inbound->qp;
	bool is_current;

	inbound->completion.release = written;
	spin_lock(&qp->rq->lock);
	is_current = inbound->epoch == qp->rq->epoch;
	if (likely(is_current)) {
		if (has_receive(inbound))
			list_del(&inbound->completion.node);
		else
			sefa_pool_lend(&qp->rq->pool, &inbound->place);
		count(inbound);
		sefa_cq_push(qp->config.recv_cq, &inbound->completion, &qp->rq->held);
	} else {
		sefa_inbound_free(inbound);
	}
	spin_unlock(&qp->rq->lock);
	return is_current;
}

void sefa_rq_abandon(struct sefa_inbound *inbound)
{
	struct sefa_rq *rq = inbound->qp->rq;

	spin_lock(&rq->lock);
	if (inbound->epoch == rq->epoch)
		sefa_pool_put_back(&rq->pool, &inbound->place);
	if (has_receive(inbound) && inbound->epoch == rq->epoch)
		list_move_tail(&inbound->completion.node, &rq->spare);
	else
		sefa_inbound_free(inbound);
	spin_unlock(&rq->lock);
}

/* Takes a receive from wherever one is left. With none left, it ends the epoch. */
static bool take_any(struct sefa_qp *qp, bool from_ring, u16 *req_id)
{
	struct sefa_rq *rq = qp->rq;
	struct sefa_inbound *spare, *claimed;
	struct sefa_posted posted;
	bool found = true;

	spin_lock_bh(&rq->lock);
	spare = first_of(&rq->spare);
	claimed = first_of(&rq->claimed);
	if (spare) {
		*req_id = spare->completion.cqe.req_id;
		list_del(&spare->completion.node);
		sefa_inbound_free(spare);
	} else if (claimed) {
		*req_id = claimed->completion.cqe.req_id;
		list_del(&claimed->completion.node);
		WRITE_ONCE(claimed->epoch, rq->epoch - 1);
	} else if (from_ring && rq->taken - READ_ONCE(rq->reported) < qp->config.rq_depth &&
		   peek_ring(qp, &posted)) {
		*req_id = posted.descs[0].req_id;
		rq->consumer += posted.nr_descs;
		rq->taken++;
	} else {
		WRITE_ONCE(rq->epoch, rq->epoch + 1);
		found = false;
	}
	spin_unlock_bh(&rq->lock);
	return found;
}

static void flush_one(struct sefa_qp *qp, u16 req_id)
{
	struct sefa_inbound *inbound = sefa_inbound_alloc(qp, GFP_KERNEL_ACCOUNT | __GFP_NOFAIL);

	inbound->completion.release = written;
	inbound->completion.cqe.req_id = req_id;
	inbound->completion.cqe.status = SEFA_STATUS_FLUSHED;
	sefa_count(qp->nic, SEFA_ERR_FLUSHED, 1);
	sefa_qp_count(qp, SEFA_COUNT_RECV, SEFA_STATUS_FLUSHED);
	local_bh_disable();
	sefa_cq_push(qp->config.recv_cq, &inbound->completion, &qp->rq->held);
	local_bh_enable();
}

void sefa_rq_stop(struct sefa_qp *qp, bool discard)
{
	u32 count = 0;
	u16 req_id;

	/* A process that goes on posting must not keep us here. */
	while (take_any(qp, !discard && count++ < qp->config.rq_depth, &req_id)) {
		if (!discard)
			flush_one(qp, req_id);
		cond_resched();
	}
}

void sefa_rq_rewind(struct sefa_qp *qp)
{
	if (qp->config.rq_depth)
		WRITE_ONCE(qp->config.rq_doorbell->producer, 0);
	if (qp->config.pool_size)
		WRITE_ONCE(qp->config.sq_doorbell->pool_consumer, 0);
	reset_pool(qp->rq);
	qp->rq->consumer = 0;
	qp->rq->taken = 0;
	qp->rq->reported = 0;
}
