// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "../responder/admit.h"
#include "local.h"
#include "retry.h"

/* Between two chances to reschedule, and for the other requests of the QP. */
#define STEP SZ_256K

static const u32 budgets[] = {
	[SEFA_IN_SOFTIRQ] = SZ_256K,
	[SEFA_IN_FAULT] = SZ_4M, /* it holds mmap_lock */
	[SEFA_IN_WORKER] = SZ_16M,
	[SEFA_IN_KICK] = SZ_16M,
};

static void count(struct sefa_nic *nic, struct sefa_nic *responder, u32 length)
{
	sefa_count(nic, SEFA_LOCAL_WRS, 1);
	sefa_count(nic, SEFA_TX_PKTS, 1);
	sefa_count(nic, SEFA_TX_BYTES, length);
	sefa_count(responder, SEFA_RX_PKTS, 1);
	sefa_count(responder, SEFA_RX_BYTES, length);
}

void sefa_local_end(struct sefa_request *request, u8 status)
{
	struct sefa_nic *nic = request->qp->nic, *responder = request->responder;

	local_bh_disable();
	if (request->response)
		sefa_responder_end_read(responder, request->response, !status);
	else if (request->inbound && !sefa_responder_finish(request->inbound, !status))
		status = status ?: SEFA_STATUS_REMOTE_BAD_QP;
	if (!status)
		count(nic, responder, request->copied);
	if (responder && responder != nic)
		sefa_nic_put(responder);
	request->responder = NULL;
	request->inbound = NULL;
	request->response = NULL;
	request->copied = 0;
	sefa_request_ended(request, status);
	local_bh_enable();
}

static u8 ask_responder(struct sefa_request *request)
{
	const struct srd_header *header = &request->out.message.header;
	struct sefa_nic *nic = request->qp->nic;
	struct sefa_nic *responder = sefa_port_neighbour(nic->port, &request->to);
	struct in6_addr from = sefa_port_address(nic->port);
	u8 status = 0;

	if (unlikely(!responder))
		return SEFA_STATUS_UNREACHABLE;
	/* A NIC keeps a reference of its own until no RCU reader can find it. */
	if (responder != nic)
		refcount_inc(&responder->refs);
	request->responder = responder;
	if (header->op == SEFA_OP_READ)
		request->response = sefa_responder_admit_read(responder, &from, header, &status);
	else
		request->inbound = sefa_responder_admit(responder, &from, header, false, &status);
	if (request->inbound || request->response)
		return 0;
	return status ?: SEFA_STATUS_LOCAL_INTERNAL;
}

static u8 admit(struct sefa_request *request)
{
	u8 status;

	local_bh_disable();
	rcu_read_lock();
	status = ask_responder(request);
	rcu_read_unlock();
	local_bh_enable();
	return status;
}

static u8 copy_to_responder(struct sefa_request *request, u32 length)
{
	struct sefa_inbound *inbound = request->inbound;
	u8 status = sefa_inbound_enter(inbound);

	if (unlikely(status))
		return status;
	sefa_buffer_copy(&inbound->buffer, inbound->gap + request->copied, &request->out.buffer,
			 request->copied, length, inbound->ordered);
	sefa_inbound_leave(inbound);
	return 0;
}

static u8 copy_from_responder(struct sefa_request *request, u32 length)
{
	const struct sefa_buffer *source = &request->response->buffer;

	if (unlikely(!sefa_buffer_enter(source)))
		return SEFA_STATUS_REMOTE_BAD_KEY;
	sefa_buffer_copy(&request->out.buffer, request->copied, source, request->copied, length,
			 request->out.message.header.flags & SRD_ORDERED);
	sefa_buffer_leave(source);
	return 0;
}

static u8 step(struct sefa_request *request, struct sefa_pass *pass)
{
	u32 length = min_t(u32, request->out.message.header.length - request->copied, STEP);
	u8 status = request->inbound || request->response ? 0 : admit(request);

	if (unlikely(status))
		return status;
	if (unlikely(!sefa_buffer_enter(&request->out.buffer)))
		return SEFA_STATUS_LOCAL_BAD_KEY;
	if (request->inbound)
		status = copy_to_responder(request, length);
	else
		status = copy_from_responder(request, length);
	sefa_buffer_leave(&request->out.buffer);
	request->copied += length;
	pass->copied += length;
	return status;
}

void sefa_local_deliver(struct sefa_qp *qp, struct list_head *list,
			struct sefa_pass *pass)
{
	struct sefa_request *request;

	while (pass->copied < budgets[pass->context] && (request = sefa_request_pop(list))) {
		u8 status = step(request, pass);

		if (status || request->copied == request->out.message.header.length) {
			sefa_local_end(request, status);
			continue;
		}
		list_add_tail(&request->completion.node, list);
		if (pass->context != SEFA_IN_SOFTIRQ)
			cond_resched();
	}
	if (!list_empty(list))
		sefa_sq_defer(qp->sq, list, &qp->sq->unfinished);
}
