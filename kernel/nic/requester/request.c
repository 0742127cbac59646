// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "../base/report.h"
#include "request.h"

#define UNPIN_DELAY_MS 10

/* The memlock charge must be back before the process hears of the end, and pins again. */
noinline void sefa_unpin_later(struct sefa_sq *sq, struct sefa_mr *mr)
{
	sefa_mr_uncharge(mr);
	llist_add(&mr->spent, &sq->spent);
	if (!delayed_work_pending(&sq->unpin_work))
		queue_delayed_work(sefa_wq, &sq->unpin_work, msecs_to_jiffies(UNPIN_DELAY_MS));
}

noinline void sefa_unpin_spent(struct llist_node *mrs)
{
	struct sefa_mr *mr, *next;

	llist_for_each_entry_safe(mr, next, mrs, spent)
		sefa_mr_destroy(mr);
}

static void release(struct sefa_completion *completion)
{
	struct sefa_request *request = container_of(completion, struct sefa_request, completion);
	struct sefa_sq *sq = request->qp->sq;

	llist_add(&request->free_node, &sq->returned);
	if (unlikely(READ_ONCE(sq->starved)))
		queue_work(sefa_wq, &sq->work);
}

static void release_buffer(struct sefa_sq *sq, struct sefa_buffer *buffer)
{
	while (buffer->nr_spans) {
		struct sefa_mr *mr = buffer->spans[--buffer->nr_spans].mr;

		if (mr->for_one_request)
			sefa_unpin_later(sq, mr);
		else
			sefa_mr_put(mr);
	}
}

static void report_completion(struct sefa_request *request, u8 op, u8 status)
{
	static const u8 counted_as[] = {
		[SEFA_OP_SEND] = SEFA_COUNT_SEND,
		[SEFA_OP_READ] = SEFA_COUNT_READ,
		[SEFA_OP_WRITE] = SEFA_COUNT_WRITE,
	};
	struct sefa_qp *qp = request->qp;

	if (likely(op < ARRAY_SIZE(counted_as)))
		sefa_qp_count(qp, counted_as[op], status);
	sefa_cq_push(qp->config.send_cq, &request->completion, &qp->sq->held);
}

static void complete_request(struct sefa_request *request, u8 status)
{
	u8 op = request->out.message.header.op;
	struct sefa_qp *qp = request->qp;

	release_buffer(qp->sq, &request->out.buffer);
	if (unlikely(request->copy)) {
		kvfree(request->copy);
		request->copy = NULL;
	}
	request->completion.release = release;
	request->completion.cqe = (struct sefa_cqe){
		.req_id = request->wqe.req_id,
		.status = status,
		.flags = SEFA_CQE_SEND_QUEUE | (op <= SEFA_OP_WRITE ? op << SEFA_CQE_OP_SHIFT : 0),
		.qpn = qp->number,
		.round_trip_us = request->round_trip_us,
	};
	if (qp->config.req_id_64)
		memcpy(request->completion.cqe.req_id_high, request->wqe.req_id_high,
		       sizeof(request->wqe.req_id_high));
	if (unlikely(READ_ONCE(qp->discarding)))
		release(&request->completion);
	else
		report_completion(request, op, status);
	/* From here on only RCU keeps the QP. */
	if (atomic_dec_and_test(&qp->sq->active) && unlikely(sefa_gate_is_closed(&qp->gate)))
		wake_up_var(&qp->sq->active);
}

void sefa_request_succeed(struct sefa_request *request)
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

noinline void sefa_request_fail(struct sefa_request *request, u8 status, const char *cause)
{
	local_bh_disable();
	if (!READ_ONCE(request->qp->discarding))
		report(request, status, cause ?: sefa_status_cause(status));
	complete_request(request, status);
	local_bh_enable();
}
