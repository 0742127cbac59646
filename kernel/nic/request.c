// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sending a request on its way, trying it again, and completing it. */
#include "ah.h"
#include "report.h"
#include "request.h"
#include "responder.h"
#include "wire.h"

#define FIRST_RNR_WAIT_NS (50 * NSEC_PER_USEC)
#define RNR_DOUBLINGS 5
#define STUCK_NAKS 16
/* Retries at a time. A queue full of refused sends must not flood the responder. */
#define SMALLEST_BURST 16
#define LARGEST_BURST 256
#define UNPIN_DELAY_MS 10
/* A second is needed only if the responder's MR has moved meanwhile. */
#define MOST_RECUTS 4
/* However slow the machine, the next post must have time to overtake one that is held back. */
#define DOORBELLS_PER_DELAY 8

static void release(struct sefa_completion *completion)
{
	struct sefa_request *request = container_of(completion, struct sefa_request, completion);

	llist_add(&request->free_node, &request->qp->sq.returned);
}

/* The memlock charge must be back before the process sees the completion and pins again. */
static void release_buffer(struct sefa_sq *sq, struct sefa_buffer *buffer)
{
	while (buffer->nr_spans) {
		struct sefa_mr *mr = buffer->spans[--buffer->nr_spans].mr;

		if (!mr->for_one_request) {
			sefa_mr_put(mr);
			continue;
		}
		sefa_mr_uncharge(mr);
		llist_add(&mr->spent, &sq->spent);
		if (!delayed_work_pending(&sq->unpin_work))
			queue_delayed_work(sefa_wq, &sq->unpin_work,
					   msecs_to_jiffies(UNPIN_DELAY_MS));
	}
}

static void complete_request(struct sefa_request *request, u8 status)
{
	u8 op = request->out.message.header.op;
	struct sefa_qp *qp = request->qp;

	release_buffer(&qp->sq, &request->out.buffer);
	request->completion.release = release;
	request->completion.cqe = (struct sefa_cqe){
		.req_id = request->wqe.req_id,
		.status = status,
		.flags = SEFA_CQE_SEND_QUEUE | (op <= SEFA_OP_WRITE ? op << SEFA_CQE_OP_SHIFT : 0),
		.qpn = qp->number,
	};
	if (unlikely(READ_ONCE(qp->discarding)))
		release(&request->completion);
	else
		sefa_cq_push(qp->config.send_cq, &request->completion, &qp->held_sends);
	/* From here on only RCU keeps the QP. */
	if (atomic_dec_and_test(&qp->sq.active) && unlikely(sefa_gate_is_closed(&qp->gate)))
		wake_up_var(&qp->sq.active);
}

static void succeed(struct sefa_request *request)
{
	static const struct {
		u8 requests;
		u8 bytes;
	} counters[] = {
		[SEFA_OP_SEND] = { SEFA_SEND_WRS, SEFA_SEND_BYTES },
		[SEFA_OP_READ] = { SEFA_READ_WRS, SEFA_READ_BYTES },
		[SEFA_OP_WRITE] = { SEFA_WRITE_WRS, SEFA_WRITE_BYTES },
	};
	const struct srd_header *header = &request->out.message.header;

	sefa_count(request->qp->nic, counters[header->op].requests, 1);
	sefa_count(request->qp->nic, counters[header->op].bytes, header->length);
	complete_request(request, SEFA_STATUS_OK);
}

static void report(const struct sefa_request *request, u8 status, const char *cause)
{
	const struct srd_header *header = &request->out.message.header;
	struct sefa_nic *nic = request->qp->nic;

	if (header->op == SEFA_OP_READ || header->op == SEFA_OP_WRITE)
		sefa_count(nic, header->op == SEFA_OP_READ ? SEFA_READ_ERRORS : SEFA_WRITE_ERRORS,
			   1);
	if (request->dispatched)
		sefa_report_failure(nic, status,
				    "QP %u: a %s of %u bytes to QP %u at %pI6c failed with status %u: %s",
				    header->src_qpn, sefa_op_name(header->op), header->length,
				    header->dest_qpn, &request->to, status, cause);
	else
		sefa_report_failure(nic, status, "QP %u: a %s failed with status %u: %s",
				    header->src_qpn, sefa_op_name(header->op), status, cause);
}

void sefa_request_fail(struct sefa_request *request, u8 status, const char *cause)
{
	local_bh_disable();
	if (!READ_ONCE(request->qp->discarding))
		report(request, status, cause ?: sefa_status_cause(status));
	complete_request(request, status);
	local_bh_enable();
}

static void set_timer(struct sefa_sq *sq, u64 wait_ns)
{
	lockdep_assert_held(&sq->lock);
	if (sq->retry != SEFA_RETRY_NONE)
		return;
	sq->retry = SEFA_RETRY_TIMED;
	hrtimer_start(&sq->timer, wait_ns, HRTIMER_MODE_REL_SOFT);
}

static struct sefa_request *first_waiting(struct sefa_sq *sq)
{
	return list_first_entry_or_null(&sq->waiting, struct sefa_request, completion.node);
}

static u64 rnr_wait_ns(const struct sefa_request *request)
{
	return FIRST_RNR_WAIT_NS << clamp(request->rnr_naks - 1, 0, RNR_DOUBLINGS);
}

static void retry_later(struct sefa_request *request)
{
	struct sefa_qp *qp = request->qp;
	bool stopping;

	spin_lock(&qp->sq.lock);
	/* Whoever closed the gate may have emptied the list already. */
	stopping = sefa_gate_is_closed(&qp->gate);
	if (!stopping) {
		list_add_tail(&request->completion.node, &qp->sq.waiting);
		qp->sq.has_new_nak = true;
		set_timer(&qp->sq, rnr_wait_ns(request));
	}
	spin_unlock(&qp->sq.lock);
	if (stopping)
		sefa_request_fail(request, SEFA_STATUS_FLUSHED, NULL);
}

static void retry_after_rnr(struct sefa_request *request)
{
	sefa_count(request->qp->nic, SEFA_RNR_RETRIES, 1);
	if (request->rnr_naks < U8_MAX)
		request->rnr_naks++;
	retry_later(request);
}

static void recut(struct sefa_request *request, u8 phase)
{
	struct srd_header *header = &request->out.message.header;

	if (header->op == SEFA_OP_READ || ++request->recuts > MOST_RECUTS) {
		sefa_request_fail(request, SEFA_STATUS_REMOTE_BAD_STATUS, NULL);
		return;
	}
	header->flags |= SRD_ORDERED;
	header->phase = phase;
	retry_later(request);
}

/* The connection may know why its peer cannot be reached. */
static void fail_unreachable(struct sefa_request *request, struct sefa_peer *peer)
{
	struct srd_info info = { .no_link = true };
	const char *cause = NULL;

	if (peer)
		srd_conn_info(&peer->conn, &info);
	if (info.other_version) {
		cause = "the host has another version of the wire format";
		sefa_report_version(request->qp->nic, &request->to, info.other_version);
	} else if (info.no_link) {
		cause = "the host has no link at that address";
	}
	sefa_request_fail(request, SEFA_STATUS_UNREACHABLE, cause);
}

void sefa_request_ended(struct sefa_request *request, u8 status)
{
	struct sefa_peer *peer = request->peer;
	struct sefa_qp *qp = request->qp;
	u8 rnr_retry = READ_ONCE(qp->rnr_retry);

	lockdep_assert_in_softirq();
	WRITE_ONCE(request->peer, NULL);
	/* An unreliable send has done its part, whatever became of it. */
	if (likely(!status) || (qp->config.unreliable && status > SEFA_STATUS_LOCAL_BAD_LENGTH))
		succeed(request);
	else if (status == SEFA_STATUS_REMOTE_RNR &&
		 (rnr_retry == SEFA_RNR_FOREVER || request->rnr_naks < rnr_retry))
		retry_after_rnr(request);
	else if (status >= SEFA_NAK_RECUT)
		recut(request, status - SEFA_NAK_RECUT);
	else if (status == SEFA_STATUS_UNREACHABLE)
		fail_unreachable(request, peer);
	else if (sefa_status_cause(status))
		sefa_request_fail(request, status, NULL);
	else
		sefa_request_fail(request, SEFA_STATUS_REMOTE_BAD_STATUS, NULL);
}

void sefa_requests_retry(struct sefa_qp *qp, struct sefa_pass *pass)
{
	struct sefa_request *request;
	struct sefa_sq *sq = &qp->sq;
	LIST_HEAD(due);
	u32 i;

	spin_lock_bh(&sq->lock);
	if (sq->retry == SEFA_RETRY_DUE) {
		sq->retry = SEFA_RETRY_NONE;
		sq->burst = clamp(sq->has_new_nak ? 0 : 2 * sq->burst, SMALLEST_BURST,
				  LARGEST_BURST);
		sq->has_new_nak = false;
		for (i = 0; i < sq->burst && (request = sefa_request_pop(&sq->waiting)); i++)
			list_add_tail(&request->completion.node, &due);
		request = first_waiting(sq);
		if (request)
			set_timer(sq, rnr_wait_ns(request));
	}
	spin_unlock_bh(&sq->lock);
	if (!list_empty(&due))
		sefa_requests_dispatch(qp, &due, pass);
}

/* Endless retries go on while their process sleeps, so they must not run ahead of all others. */
enum hrtimer_restart sefa_retry_timer_fn(struct hrtimer *timer)
{
	struct sefa_qp *qp = container_of(timer, struct sefa_qp, sq.timer);
	bool entered = sefa_gate_enter(&qp->gate);
	const struct sefa_request *first;
	struct sefa_sq *sq = &qp->sq;
	bool is_stuck;

	sefa_count(qp->nic, SEFA_TIMER_RUNS, 1);
	spin_lock(&sq->lock);
	sq->retry = entered ? SEFA_RETRY_DUE : SEFA_RETRY_NONE;
	first = first_waiting(sq);
	is_stuck = first && first->rnr_naks > STUCK_NAKS;
	spin_unlock(&sq->lock);
	if (!entered)
		return HRTIMER_NORESTART;
	if (is_stuck)
		queue_work(sefa_wq, &sq->work);
	else
		sefa_requests_retry(qp, &(struct sefa_pass){ .context = SEFA_IN_SOFTIRQ });
	sefa_gate_leave(&qp->gate);
	return HRTIMER_NORESTART;
}

/* The reordering fault: later requests overtake this one. */
static bool delay_by_fault(struct sefa_request *request)
{
	struct sefa_qp *qp = request->qp;
	u32 bits = sefa_fault_strikes(&qp->nic->faults, SEFA_FAULT_REORDER);

	if (likely(!bits))
		return false;
	spin_lock(&qp->sq.lock);
	/* Only in a short list, or the others could wait for ever. */
	if (bits & 1 && list_is_singular(&qp->sq.waiting))
		list_add(&request->completion.node, &qp->sq.waiting);
	else
		list_add_tail(&request->completion.node, &qp->sq.waiting);
	set_timer(&qp->sq, max_t(u64, sefa_fault_delay_ns(bits),
				 DOORBELLS_PER_DELAY * qp->polling.usual_ns));
	spin_unlock(&qp->sq.lock);
	return true;
}

/* Returns false if the request has ended, or waits. */
static bool set_destination(struct sefa_request *request, const struct sefa_ah *ah)
{
	bool again = request->dispatched;

	if (unlikely(!ah)) {
		sefa_request_fail(request, again ? SEFA_STATUS_FLUSHED : SEFA_STATUS_LOCAL_BAD_AH,
				  NULL);
		return false;
	}
	request->to = ah->gid;
	request->dispatched = true;
	return again || !delay_by_fault(request);
}

static bool takes_local_path(struct sefa_qp *qp, const struct in6_addr *to)
{
	const struct sefa_nic *responder = sefa_port_neighbour(qp->nic->port, to);

	/* An address that another netdev has lost may be another host's by now. */
	if (!responder || (responder != qp->nic && !sefa_port_is_addressed(responder->port)))
		return false;
	return !(qp->config.flags & SEFA_CREATE_QP_NO_LOCAL_PATH) &&
	       !sefa_faults_any(&qp->nic->faults, SEFA_PACKET_FAULTS) &&
	       !sefa_faults_any(&responder->faults, SEFA_PACKET_FAULTS);
}

static void send_remote(struct sefa_qp *qp, const struct sefa_ah *ah,
			struct list_head *list, struct sefa_pass *pass)
{
	u64 known_at = max_t(u64, qp->created_at, atomic64_read(&ah->known_at));
	u32 give_up_s = READ_ONCE(qp->config.pd->link->give_up_s);
	struct sefa_peer *peer = sefa_peer_lock(qp->nic, &ah->gid);
	struct sefa_request *request;
	u64 now;

	/* Not GFP_ATOMIC, which may pass the cgroup's limit. */
	if (unlikely(!peer) && sefa_peer_create(qp->nic, &ah->gid, qp, GFP_NOWAIT))
		peer = sefa_peer_lock(qp->nic, &ah->gid);
	if (unlikely(!peer)) {
		sefa_sq_defer(&qp->sq, list, &qp->sq.unconnected);
		return;
	}
	__acquire(&peer->lock);
	now = ktime_get_ns();
	sefa_account_bill_to(&peer->account, qp->memcg);
	while ((request = sefa_request_pop(list))) {
		request->out.message.give_up_s = give_up_s;
		request->out.message.peer_known_at = known_at;
		WRITE_ONCE(request->peer, peer);
		srd_send(&peer->conn, &request->out.message, now);
	}
	pass->batches += sefa_peer_transmit(peer, now, SEFA_SEND_BUDGET - pass->batches);
}

/* Takes the requests at the head of the list that have one AH, and so share a lock and batches. */
static void dispatch_run(struct sefa_qp *qp, struct list_head *list, struct list_head *local,
			 struct sefa_pass *pass)
{
	struct sefa_request *request = list_first_entry(list, typeof(*request), completion.node);
	u16 ah_number = request->wqe.ah;
	const struct sefa_ah *ah = sefa_ah_find(qp->config.pd, ah_number);
	struct sefa_request *next;
	LIST_HEAD(run);

	list_for_each_entry_safe(request, next, list, completion.node) {
		if (request->wqe.ah != ah_number)
			break;
		list_del(&request->completion.node);
		if (likely(set_destination(request, ah)))
			list_add_tail(&request->completion.node, &run);
	}
	if (unlikely(list_empty(&run)))
		return;
	if (takes_local_path(qp, &ah->gid))
		list_splice_tail(&run, local);
	else
		send_remote(qp, ah, &run, pass);
}

void sefa_requests_dispatch(struct sefa_qp *qp, struct list_head *list, struct sefa_pass *pass)
{
	LIST_HEAD(local);

	while (!list_empty(list)) {
		local_bh_disable();
		rcu_read_lock();
		dispatch_run(qp, list, &local, pass);
		rcu_read_unlock();
		local_bh_enable();
		/* Bottom halves have had their turn, so the budget starts again. */
		if (pass->context != SEFA_IN_SOFTIRQ) {
			pass->batches = 0;
			if (!list_empty(list))
				cond_resched();
		}
	}
	if (!list_empty(&local))
		sefa_local_deliver(qp, &local, pass);
}

void sefa_requests_connect(struct sefa_qp *qp, struct list_head *list, struct sefa_pass *pass)
{
	struct sefa_request *request;
	bool has_memory = true;
	LIST_HEAD(connected);

	while ((request = sefa_request_pop(list))) {
		bool exists = sefa_peer_exists(qp->nic, &request->to);

		/* Reclaim is slow, so after one failure it is not tried for the rest. */
		if (!exists && has_memory)
			has_memory = sefa_peer_create(qp->nic, &request->to, qp,
						      GFP_KERNEL | __GFP_RETRY_MAYFAIL);
		if (exists || has_memory)
			list_add_tail(&request->completion.node, &connected);
		else
			sefa_request_fail(request, SEFA_STATUS_LOCAL_INTERNAL,
					  "there is no memory for another connection");
		cond_resched();
	}
	sefa_requests_dispatch(qp, &connected, pass);
}
