// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "../base/report.h"
#include "../responder/admit.h"
#include "../link/peer.h"
#include "retry.h"

#define FIRST_RNR_WAIT_NS (50 * NSEC_PER_USEC)
#define RNR_DOUBLINGS 5
/* So many RNR NAKs in a row suggest that the responder's process is asleep. */
#define STUCK_NAKS 16
/* Retries at a time. A queue full of refused sends must not flood the responder. */
#define SMALLEST_BURST 16
#define LARGEST_BURST 256
/* Of one request. It needs more than one only if the responder's MR has moved meanwhile. */
#define MOST_RECUTS 4
/* However slow the machine, the next post must have time to overtake a delayed one. */
#define DOORBELLS_PER_DELAY 8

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

	spin_lock(&qp->sq->lock);
	/* Whoever closed the gate may have emptied the list already. */
	stopping = sefa_gate_is_closed(&qp->gate);
	if (!stopping) {
		list_add_tail(&request->completion.node, &qp->sq->waiting);
		qp->sq->has_new_nak = true;
		set_timer(qp->sq, rnr_wait_ns(request));
	}
	spin_unlock(&qp->sq->lock);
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

/* The responder wants the packets cut at its own 128-byte blocks. */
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
	if (peer && qp->features.round_trips)
		request->round_trip_us = srd_conn_min_rtt(&peer->conn) / NSEC_PER_USEC;
	/* An unreliable send has done its part, whatever became of it. */
	if (likely(!status) || (qp->config.unreliable && status > SEFA_STATUS_LOCAL_BAD_LENGTH))
		sefa_request_succeed(request);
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

bool sefa_retry_delay_by_fault(struct sefa_request *request)
{
	struct sefa_qp *qp = request->qp;
	u32 bits = sefa_fault_strikes(&qp->nic->faults, SEFA_FAULT_REORDER);

	if (likely(!bits))
		return false;
	spin_lock(&qp->sq->lock);
	/* Only in a short list, or the others could wait for ever. */
	if (bits & 1 && list_is_singular(&qp->sq->waiting))
		list_add(&request->completion.node, &qp->sq->waiting);
	else
		list_add_tail(&request->completion.node, &qp->sq->waiting);
	set_timer(qp->sq, max_t(u64, sefa_fault_delay_ns(bits),
				DOORBELLS_PER_DELAY * qp->sq->polling.usual_ns));
	spin_unlock(&qp->sq->lock);
	return true;
}

bool sefa_retry_timer_ran(struct sefa_sq *sq, bool is_due)
{
	const struct sefa_request *first;
	bool is_stuck;

	spin_lock(&sq->lock);
	sq->retry = is_due ? SEFA_RETRY_DUE : SEFA_RETRY_NONE;
	first = first_waiting(sq);
	is_stuck = first && first->rnr_naks > STUCK_NAKS;
	spin_unlock(&sq->lock);
	return is_stuck;
}

void sefa_retry_take_due(struct sefa_sq *sq, struct list_head *due)
{
	struct sefa_request *request;
	u32 i;

	spin_lock_bh(&sq->lock);
	if (sq->retry == SEFA_RETRY_DUE) {
		sq->retry = SEFA_RETRY_NONE;
		sq->burst = sq->has_new_nak ? SMALLEST_BURST :
					      clamp(2 * sq->burst, SMALLEST_BURST, LARGEST_BURST);
		sq->has_new_nak = false;
		for (i = 0; i < sq->burst && (request = sefa_request_pop(&sq->waiting)); i++)
			list_add_tail(&request->completion.node, due);
		request = first_waiting(sq);
		if (request)
			set_timer(sq, rnr_wait_ns(request));
	}
	spin_unlock_bh(&sq->lock);
}
