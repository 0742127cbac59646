// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "../../compat.h"
#include "../link/peer.h"
#include "control.h"
#include "dispatch.h"
#include "doorbell.h"
#include "local.h"
#include "retry.h"
#include "ring.h"

#define ANY_AH U32_MAX

static_assert(SEFA_MAX_GROWN_SQ == 1 << (SEFA_SQ_BLOCKS - 1));

static u32 block_of(const struct sefa_qp *qp, u32 index)
{
	return fls(index / qp->config.sq_depth);
}

static struct sefa_request *request_at(const struct sefa_qp *qp, u32 index)
{
	u32 block = block_of(qp, index);
	u32 first = block ? qp->config.sq_depth << (block - 1) : 0;

	return qp->sq->blocks[block] + (size_t)(index - first) * qp->sq->request_size;
}

static void retry_due(struct sefa_qp *qp, struct sefa_pass *pass)
{
	LIST_HEAD(due);

	sefa_retry_take_due(qp->sq, &due);
	sefa_requests_dispatch(qp, &due, pass);
}

static enum hrtimer_restart retry_timer_fn(struct hrtimer *timer)
{
	struct sefa_qp *qp = container_of(timer, struct sefa_sq, timer)->qp;
	bool entered = sefa_gate_enter(&qp->gate);
	bool is_stuck = sefa_retry_timer_ran(qp->sq, entered);

	sefa_count(qp->nic, SEFA_TIMER_RUNS, 1);
	if (!entered)
		return HRTIMER_NORESTART;
	/* Retries can go on for ever, and in softirq they would run ahead of every task. */
	if (is_stuck)
		queue_work(sefa_wq, &qp->sq->work);
	else
		retry_due(qp, &(struct sefa_pass){ .context = SEFA_IN_SOFTIRQ });
	sefa_gate_leave(&qp->gate);
	return HRTIMER_NORESTART;
}

/* Goes on where another context ran out of budget. */
static void sq_work(struct work_struct *work)
{
	struct sefa_sq *sq = container_of(work, struct sefa_sq, work);
	struct sefa_pass pass = { .context = SEFA_IN_WORKER };
	struct sefa_qp *qp = sq->qp;
	LIST_HEAD(list);

	sefa_sq_run(qp, &pass);
	if (!sefa_gate_enter(&qp->gate))
		return;
	retry_due(qp, &pass);
	sefa_sq_splice(sq, &sq->unconnected, &list);
	sefa_requests_connect(qp, &list, &pass);
	sefa_sq_splice(sq, &sq->unfinished, &list);
	sefa_local_deliver(qp, &list, &pass);
	sefa_gate_leave(&qp->gate);
}

static void unpin_work(struct work_struct *work)
{
	struct sefa_sq *sq = container_of(to_delayed_work(work), struct sefa_sq, unpin_work);

	sefa_unpin_spent(llist_del_all(&sq->spent));
}

static void cancel(struct sefa_request *request, u32 ah)
{
	struct sefa_peer *peer;
	u64 now;

	local_bh_disable();
	/* Pairs with send_remote(): the peer has been set up. */
	peer = smp_load_acquire(&request->peer);
	if (peer) {
		now = ktime_get_ns();
		spin_lock(&peer->lock);
		if (READ_ONCE(request->peer) == peer && (ah == ANY_AH || ah == request->wqe.ah))
			srd_cancel(&peer->conn, &request->out.message, SEFA_STATUS_FLUSHED, now);
		/* To transmit here would send the very requests that are about to go. */
		if (!peer->dead)
			sefa_peer_set_timer(peer, now, now + NSEC_PER_MSEC);
		spin_unlock(&peer->lock);
	}
	local_bh_enable();
}

static void cancel_all(struct sefa_qp *qp, u32 ah)
{
	/* Pairs with add_requests(): the blocks are there. */
	u32 i, capacity = smp_load_acquire(&qp->sq->capacity);

	for (i = 0; i < capacity && atomic_read(&qp->sq->active); i++) {
		cancel(request_at(qp, i), ah);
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
	struct sefa_sq *sq = qp->sq;
	struct sefa_request *request;
	LIST_HEAD(list);

	cancel_all(qp, ANY_AH);
	sefa_sq_splice(sq, &sq->waiting, &list);
	sefa_sq_splice(sq, &sq->unfinished, &list);
	sefa_sq_splice(sq, &sq->unconnected, &list);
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
	qp->sq->accepted = 0;
	qp->sq->consumer = 0;
	qp->sq->was_reset = true;
}

static int add_requests(struct sefa_qp *qp, u32 count)
{
	struct sefa_sq *sq = qp->sq;
	void *block = kvcalloc(count, sq->request_size, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);

	if (!block)
		return -ENOMEM;
	sq->blocks[block_of(qp, sq->capacity)] = block;
	/* Pairs with cancel_all(), which must find each request that can have been taken. */
	smp_store_release(&sq->capacity, sq->capacity + count);
	while (count--) {
		struct sefa_request *request = block + (size_t)count * sq->request_size;

		request->qp = qp;
		request->completion.sub_cq = qp->config.send_sub_cq;
		llist_add(&request->free_node, &sq->returned);
	}
	return 0;
}

int sefa_sq_grow(struct sefa_qp *qp)
{
	lockdep_assert_held(&qp->config.pd->lock);
	if (!qp->config.sq_depth)
		return -EINVAL;
	if (qp->sq->capacity == SEFA_MAX_GROWN_SQ)
		return -ENOSPC;
	return add_requests(qp, qp->sq->capacity);
}

int sefa_sq_init(struct sefa_qp *qp)
{
	struct sefa_sq *sq = qp->sq;

	sq->request_size = offsetof(struct sefa_request, wqe) + qp->config.wqe_size;
	if (qp->config.sq_depth && add_requests(qp, qp->config.sq_depth))
		return -ENOMEM;
	if (qp->config.max_batch) {
		sq->batches = kvcalloc(qp->config.sq_depth, sizeof(*sq->batches),
				       GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
		if (!sq->batches) {
			kvfree(sq->blocks[0]);
			return -ENOMEM;
		}
	}
	sq->qp = qp;
	spin_lock_init(&sq->lock);
	INIT_LIST_HEAD(&sq->held);
	INIT_LIST_HEAD(&sq->waiting);
	INIT_LIST_HEAD(&sq->unfinished);
	INIT_LIST_HEAD(&sq->unconnected);
	sefa_timer_setup(&sq->timer, retry_timer_fn);
	sefa_doorbell_init(qp);
	INIT_WORK(&sq->work, sq_work);
	INIT_DELAYED_WORK(&sq->unpin_work, unpin_work);
	return 0;
}

void sefa_sq_destroy(struct sefa_qp *qp)
{
	struct sefa_sq *sq = qp->sq;
	u32 i;

	sefa_doorbell_destroy(qp);
	cancel_work_sync(&sq->work);
	cancel_delayed_work_sync(&sq->unpin_work);
	sefa_unpin_spent(llist_del_all(&sq->spent));
	kvfree(sq->batches);
	for (i = 0; i < SEFA_SQ_BLOCKS; i++)
		kvfree(sq->blocks[i]);
}
