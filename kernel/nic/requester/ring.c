// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "dispatch.h"
#include "ring.h"
#include "wqe.h"

/* Taken under one lock, and sent as one batch. */
#define REQUESTS_PER_ROUND 128

static struct sefa_wqe *slot_at(const struct sefa_qp *qp, u16 position)
{
	return qp->config.sq_ring + (position & (qp->config.sq_depth - 1)) * qp->config.wqe_size;
}

/* A word that is stale or false is ignored. */
static void accept_word(struct sefa_qp *qp)
{
	/* Pairs with the process's release: the WQEs that it counts are whole. */
	u16 word = le32_to_cpu(smp_load_acquire(&qp->config.sq_doorbell->producer));
	struct sefa_sq *sq = qp->sq;
	u16 posted = word - sq->consumer;

	if (posted <= qp->config.sq_depth && posted > (u16)(sq->accepted - sq->consumer))
		sq->accepted = word;
}

/* A WQE's mark is SEFA_WQE_META, which every process sets. */
static void accept_marks(struct sefa_qp *qp)
{
	struct sefa_sq *sq = qp->sq;

	while ((u16)(sq->accepted - sq->consumer) < qp->config.sq_depth &&
	       READ_ONCE(slot_at(qp, sq->accepted)->ctrl1) & SEFA_WQE_META)
		sq->accepted++;
}

static void accept_posts(struct sefa_qp *qp, enum sefa_doorbell_source source)
{
	struct sefa_sq *sq = qp->sq;
	u16 first = sq->accepted, position;

	if (source == SEFA_READ_WORD)
		accept_word(qp);
	else if (source == SEFA_READ_MARKS)
		accept_marks(qp);
	if (unlikely(sq->batches))
		for (position = first; position != sq->accepted; position++)
			sq->batches[position & (qp->config.sq_depth - 1)] = sq->accepted - first;
}

/* Notes what the strict checks need to know of the WQE's place in the ring. */
static void note_position(const struct sefa_qp *qp, struct sefa_request *request)
{
	struct sefa_sq *sq = qp->sq;

	/* libefa rewinds its producer at RESET but keeps its phase, so either may come first. */
	if (unlikely(sq->was_reset)) {
		sq->first_phase = request->wqe.ctrl2 & SEFA_WQE_PHASE;
		sq->was_reset = false;
	}
	request->phase = sq->first_phase ^ !!(sq->consumer & qp->config.sq_depth);
	if (unlikely(sq->batches))
		request->batch = sq->batches[sq->consumer & (qp->config.sq_depth - 1)];
}

static void copy_wqe(const struct sefa_qp *qp, struct sefa_request *request,
		     const struct sefa_wqe *slot)
{
	u8 *copy = (u8 *)request + offsetof(struct sefa_request, wqe);
	u32 size;

	memcpy(copy, slot, sizeof(*slot));
	/* The process can change the slot, so no later read may go back to it. */
	barrier();
	size = min_t(u32, offsetof(struct sefa_wqe, local) + request->wqe.length,
		     qp->config.wqe_size);
	if (request->wqe.ctrl1 & SEFA_WQE_INLINE && size > sizeof(*slot))
		memcpy(copy + sizeof(*slot), slot + 1, size - sizeof(*slot));
	barrier();
}

/*
 * A process that goes by a completion counter can post before a held completion has returned
 * its request. One that overfills its queue finds none too.
 */
static bool find_free(struct sefa_sq *sq)
{
	sq->free = sq->free ?: llist_del_all(&sq->returned);
	if (unlikely(!sq->free)) {
		WRITE_ONCE(sq->starved, true);
		/* Either whoever returns a request sees that, or we see the request. */
		smp_mb();
		sq->free = llist_del_all(&sq->returned);
	}
	if (unlikely(sq->starved) && sq->free)
		WRITE_ONCE(sq->starved, false);
	return sq->free;
}

static struct sefa_request *take_one(struct sefa_qp *qp, const struct sefa_pass *pass)
{
	struct sefa_sq *sq = qp->sq;
	struct sefa_wqe *slot = slot_at(qp, sq->consumer);
	struct sefa_request *request;

	if (unlikely(!find_free(sq)))
		return NULL;
	request = llist_entry(sq->free, struct sefa_request, free_node);
	copy_wqe(qp, request, slot);
	if (pass->context != SEFA_IN_KICK && sefa_wqe_needs_kick(qp, &request->wqe))
		return NULL;
	/* So that the mark shows when the slot has a new WQE. */
	if (qp->features.trapped_doorbell)
		WRITE_ONCE(slot->ctrl1, 0);
	if (qp->features.strict_wqes)
		note_position(qp, request);
	sq->free = sq->free->next;
	sq->consumer++;
	return request;
}

/* Chains the requests from *link on. Returns true if it has left some for another round. */
static bool take(struct sefa_qp *qp, struct sefa_pass *pass, struct llist_node **link)
{
	enum sefa_qp_mode mode = READ_ONCE(qp->mode);
	struct sefa_request *request;
	struct sefa_sq *sq = qp->sq;
	u32 count = 0;

	spin_lock_bh(&sq->lock);
	accept_posts(qp, pass->doorbell);
	pass->doorbell = SEFA_READ_NOTHING;
	while (mode >= SEFA_QP_RUNNING && count < REQUESTS_PER_ROUND &&
	       sq->consumer != sq->accepted && (request = take_one(qp, pass))) {
		*link = &request->free_node;
		link = &request->free_node.next;
		count++;
	}
	*link = NULL;
	spin_unlock_bh(&sq->lock);
	if (count)
		atomic_add(count, &sq->active);
	pass->requests += count;
	return count == REQUESTS_PER_ROUND;
}

static void start(struct sefa_qp *qp, struct llist_node *taken, struct sefa_pass *pass)
{
	struct sefa_request *request, *next;
	LIST_HEAD(ready);

	llist_for_each_entry_safe(request, next, taken, free_node) {
		if (likely(sefa_request_prepare(request))) {
			pass->bytes += request->out.message.header.length;
			list_add_tail(&request->completion.node, &ready);
		}
	}
	sefa_requests_dispatch(qp, &ready, pass);
}

noinline __flatten void sefa_sq_run(struct sefa_qp *qp, struct sefa_pass *pass)
{
	/* Beyond one ring's worth, the WQEs are another caller's to start. */
	u32 limit = pass->context == SEFA_IN_SOFTIRQ ? 4 * REQUESTS_PER_ROUND : qp->config.sq_depth;
	struct llist_node *taken, *spent = NULL;
	bool more;

	if (!qp->config.sq_depth || !sefa_gate_enter(&qp->gate))
		return;
	/* Only those that were spent before: a completion of this pass should be seen at once. */
	if (pass->context == SEFA_IN_KICK && !llist_empty(&qp->sq->spent))
		spent = llist_del_all(&qp->sq->spent);
	for (;;) {
		more = take(qp, pass, &taken);
		start(qp, taken, pass);
		if (!more || pass->requests >= limit)
			break;
		if (pass->context != SEFA_IN_SOFTIRQ)
			cond_resched();
	}
	if (more)
		queue_work(sefa_wq, &qp->sq->work);
	sefa_gate_leave(&qp->gate);
	sefa_unpin_spent(spent);
}
