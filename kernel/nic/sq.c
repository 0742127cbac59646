// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/slab.h>

#include "../compat.h"
#include "request.h"
#include "wire.h"

/* Taken under one lock, and sent as one batch. */
#define REQUESTS_PER_ROUND 128
#define ANY_AH U32_MAX

static struct sefa_request *request_at(const struct sefa_sq *sq, u32 index)
{
	return sq->requests + (size_t)index * sq->request_size;
}

static struct sefa_wqe *slot_at(const struct sefa_qp *qp, u16 position)
{
	return qp->config.sq_ring + (position & (qp->config.sq_depth - 1)) * qp->config.wqe_size;
}

/* A word that is stale or false is ignored. */
static void accept_word(struct sefa_qp *qp)
{
	/* Pairs with the process's release: the WQEs that it counts are whole. */
	u16 word = le32_to_cpu(smp_load_acquire(&qp->config.sq_doorbell->producer));
	struct sefa_sq *sq = &qp->sq;
	u16 posted = word - sq->consumer;

	if (posted <= qp->config.sq_depth && posted > (u16)(sq->accepted - sq->consumer))
		sq->accepted = word;
}

static void accept_marks(struct sefa_qp *qp)
{
	struct sefa_sq *sq = &qp->sq;

	while ((u16)(sq->accepted - sq->consumer) < qp->config.sq_depth &&
	       READ_ONCE(slot_at(qp, sq->accepted)->ctrl1) & SEFA_WQE_META)
		sq->accepted++;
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

static struct sefa_request *take_one(struct sefa_qp *qp, const struct sefa_pass *pass)
{
	struct sefa_sq *sq = &qp->sq;
	struct sefa_wqe *slot = slot_at(qp, sq->consumer);
	struct sefa_request *request;

	sq->free = sq->free ?: llist_del_all(&sq->returned);
	/* Only a process that overfills its queue finds none. */
	if (unlikely(!sq->free))
		return NULL;
	request = llist_entry(sq->free, struct sefa_request, free_node);
	copy_wqe(qp, request, slot);
	if (pass->context != SEFA_IN_KICK && sefa_wqe_needs_kick(qp, &request->wqe))
		return NULL;
	if (!qp->config.native)
		WRITE_ONCE(slot->ctrl1, 0);
	sq->free = sq->free->next;
	sq->consumer++;
	return request;
}

/* Chains the requests from *link on. Returns true if it has left some for another round. */
static bool take(struct sefa_qp *qp, struct sefa_pass *pass, struct llist_node **link)
{
	enum sefa_qp_mode mode = READ_ONCE(qp->mode);
	struct sefa_request *request;
	struct sefa_sq *sq = &qp->sq;
	u32 count = 0;

	spin_lock_bh(&sq->lock);
	if (pass->doorbell == SEFA_READ_WORD)
		accept_word(qp);
	else if (pass->doorbell == SEFA_READ_MARKS)
		accept_marks(qp);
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
	if (!list_empty(&ready))
		sefa_requests_dispatch(qp, &ready, pass);
}

static void unpin_all(struct llist_node *mrs)
{
	struct sefa_mr *mr, *next;

	llist_for_each_entry_safe(mr, next, mrs, spent)
		sefa_mr_destroy(mr);
}

void sefa_sq_run(struct sefa_qp *qp, struct sefa_pass *pass)
{
	/* Beyond one ring's worth, the WQEs are another caller's to start. */
	u32 limit = pass->context == SEFA_IN_SOFTIRQ ? 4 * REQUESTS_PER_ROUND : qp->config.sq_depth;
	struct llist_node *taken, *spent = NULL;
	bool more;

	if (!qp->config.sq_depth || !sefa_gate_enter(&qp->gate))
		return;
	/* Only those that were spent before: a completion of this turn should be seen at once. */
	if (pass->context == SEFA_IN_KICK && !llist_empty(&qp->sq.spent))
		spent = llist_del_all(&qp->sq.spent);
	for (;;) {
		more = take(qp, pass, &taken);
		start(qp, taken, pass);
		if (!more || pass->requests >= limit)
			break;
		if (pass->context != SEFA_IN_SOFTIRQ)
			cond_resched();
	}
	if (more)
		queue_work(sefa_wq, &qp->sq.work);
	sefa_gate_leave(&qp->gate);
	unpin_all(spent);
}

static void take_list(struct sefa_sq *sq, struct list_head *from, struct list_head *to)
{
	spin_lock_bh(&sq->lock);
	list_splice_tail_init(from, to);
	spin_unlock_bh(&sq->lock);
}

void sefa_sq_defer(struct sefa_sq *sq, struct list_head *from, struct list_head *to)
{
	take_list(sq, from, to);
	queue_work(sefa_wq, &sq->work);
}

/* Goes on where another context ran out of budget. */
static void sq_work(struct work_struct *work)
{
	struct sefa_qp *qp = container_of(work, struct sefa_qp, sq.work);
	struct sefa_pass pass = { .context = SEFA_IN_WORKER };
	LIST_HEAD(unconnected);
	LIST_HEAD(unfinished);

	sefa_sq_run(qp, &pass);
	if (!sefa_gate_enter(&qp->gate))
		return;
	sefa_requests_retry(qp, &pass);
	take_list(&qp->sq, &qp->sq.unconnected, &unconnected);
	sefa_requests_connect(qp, &unconnected, &pass);
	take_list(&qp->sq, &qp->sq.unfinished, &unfinished);
	sefa_local_deliver(qp, &unfinished, &pass);
	sefa_gate_leave(&qp->gate);
}

static void unpin_work(struct work_struct *unpin_work)
{
	struct sefa_sq *sq = container_of(to_delayed_work(unpin_work), struct sefa_sq, unpin_work);

	unpin_all(llist_del_all(&sq->spent));
}

static void cancel(struct sefa_request *request, u32 ah)
{
	struct sefa_peer *peer;
	u64 now;

	local_bh_disable();
	peer = READ_ONCE(request->peer);
	if (peer) {
		now = ktime_get_ns();
		spin_lock(&peer->lock);
		if (READ_ONCE(request->peer) == peer && (ah == ANY_AH || ah == request->wqe.ah))
			srd_cancel(&peer->conn, &request->out.message, SEFA_STATUS_FLUSHED, now);
		/* Not flushed here: that would send the very requests that are about to go. */
		if (!peer->dead)
			sefa_peer_set_timer(peer, now, now + NSEC_PER_MSEC);
		spin_unlock(&peer->lock);
	}
	local_bh_enable();
}

static void cancel_all(struct sefa_qp *qp, u32 ah)
{
	u32 i;

	for (i = 0; i < qp->config.sq_depth && atomic_read(&qp->sq.active); i++) {
		cancel(request_at(&qp->sq, i), ah);
		cond_resched();
	}
}

/* One that waits to be retried finds the handle gone by itself. */
void sefa_sq_cancel(struct sefa_qp *qp, u16 ah)
{
	cancel_all(qp, ah);
}

void sefa_sq_stop(struct sefa_qp *qp)
{
	struct sefa_sq *sq = &qp->sq;
	struct sefa_request *request;
	LIST_HEAD(list);

	cancel_all(qp, ANY_AH);
	take_list(sq, &sq->waiting, &list);
	take_list(sq, &sq->unfinished, &list);
	take_list(sq, &sq->unconnected, &list);
	/* Only now: whoever saw the gate open has started the timer, and dropped the lock. */
	hrtimer_cancel(&sq->timer);
	/* The worker may find the gate closed, and leave a retry due for ever. */
	spin_lock_bh(&sq->lock);
	sq->retry = SEFA_RETRY_NONE;
	spin_unlock_bh(&sq->lock);
	while ((request = sefa_request_pop(&list)))
		sefa_local_end(request, SEFA_STATUS_FLUSHED);
	/* A read ends once the packet being copied into it is in place. */
	wait_var_event(&sq->active, !atomic_read_acquire(&sq->active));
}

void sefa_sq_rewind(struct sefa_qp *qp)
{
	if (!qp->config.sq_depth)
		return;
	memset(qp->config.sq_ring, 0, qp->config.sq_depth * qp->config.wqe_size);
	WRITE_ONCE(qp->config.sq_doorbell->producer, 0);
	qp->sq.accepted = 0;
	qp->sq.consumer = 0;
}

int sefa_sq_init(struct sefa_qp *qp)
{
	struct sefa_sq *sq = &qp->sq;
	u32 i;

	sq->request_size = offsetof(struct sefa_request, wqe) + qp->config.wqe_size;
	sq->requests = kvcalloc(qp->config.sq_depth, sq->request_size,
				GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!sq->requests)
		return -ENOMEM;
	for (i = qp->config.sq_depth; i--;) {
		request_at(sq, i)->qp = qp;
		__llist_add(&request_at(sq, i)->free_node, &sq->returned);
	}
	spin_lock_init(&sq->lock);
	INIT_LIST_HEAD(&sq->waiting);
	INIT_LIST_HEAD(&sq->unfinished);
	INIT_LIST_HEAD(&sq->unconnected);
	sefa_timer_setup(&sq->timer, sefa_retry_timer_fn);
	INIT_WORK(&sq->work, sq_work);
	INIT_DELAYED_WORK(&sq->unpin_work, unpin_work);
	return 0;
}

void sefa_sq_destroy(struct sefa_qp *qp)
{
	struct sefa_sq *sq = &qp->sq;

	cancel_work_sync(&sq->work);
	cancel_delayed_work_sync(&sq->unpin_work);
	unpin_all(llist_del_all(&sq->spent));
	kvfree(sq->requests);
}
