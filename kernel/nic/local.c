// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The same-host path: the target's own checks and completions, around one copy. */
#include <linux/sizes.h>

#include "../compat.h"
#include "nic.h"
#include "request.h"
#include "target.h"

/* Between two chances to reschedule, and for the other requests of the QP. */
#define STEP SZ_256K

static const u32 budgets[] = {
	[SEFA_IN_SOFTIRQ] = SZ_256K,
	[SEFA_IN_FAULT] = SZ_4M, /* it holds mmap_lock */
	[SEFA_IN_WORKER] = SZ_16M,
	[SEFA_IN_KICK] = SZ_16M,
};

static void count(struct sefa_nic *nic, struct sefa_nic *target, u32 length)
{
	sefa_count(nic, SEFA_LOCAL_WRS, 1);
	sefa_count(nic, SEFA_TX_PKTS, 1);
	sefa_count(nic, SEFA_TX_BYTES, length);
	sefa_count(target, SEFA_RX_PKTS, 1);
	sefa_count(target, SEFA_RX_BYTES, length);
}

void sefa_local_end(struct sefa_request *request, u8 status)
{
	struct sefa_nic *nic = request->qp->nic, *target = request->target;

	local_bh_disable();
	if (request->answer)
		sefa_target_answered(target, request->answer, !status);
	else if (request->inbound && !sefa_target_finish(request->inbound, !status))
		status = status ?: SEFA_STATUS_REMOTE_BAD_QP;
	if (!status)
		count(nic, target, request->copied);
	if (target && target != nic)
		sefa_nic_put(target);
	request->target = NULL;
	request->inbound = NULL;
	request->answer = NULL;
	request->copied = 0;
	sefa_request_ended(request, status);
	local_bh_enable();
}

static u8 ask_target(struct sefa_request *request)
{
	const struct srd_header *header = &request->out.message.header;
	struct sefa_nic *nic = request->qp->nic;
	struct sefa_nic *target = sefa_nic_neighbour(nic, &request->to);
	struct in6_addr from = sefa_port_address(&nic->port);
	u8 status = 0;

	if (unlikely(!target))
		return SEFA_STATUS_UNREACHABLE;
	/* A NIC keeps a reference of its own until no RCU reader can find it. */
	if (target != nic)
		refcount_inc(&target->refs);
	request->target = target;
	if (header->op == SEFA_OP_READ)
		request->answer = sefa_target_answer(target, &from, header, &status);
	else
		request->inbound = sefa_target_admit(target, &from, header, false, &status);
	if (request->inbound || request->answer)
		return 0;
	return status ?: SEFA_STATUS_LOCAL_INTERNAL;
}

static u8 admit(struct sefa_request *request)
{
	u8 status;

	local_bh_disable();
	rcu_read_lock();
	status = ask_target(request);
	rcu_read_unlock();
	local_bh_enable();
	return status;
}

static u8 copy_to_target(struct sefa_request *request, u32 length)
{
	struct sefa_inbound *inbound = request->inbound;
	u8 status = sefa_target_enter(inbound);

	if (unlikely(status))
		return status;
	sefa_buffer_copy(&inbound->buffer, inbound->gap + request->copied, &request->out.buffer,
			 request->copied, length, inbound->ordered);
	sefa_target_leave(inbound);
	return 0;
}

static u8 copy_from_target(struct sefa_request *request, u32 length)
{
	const struct sefa_buffer *source = &request->answer->buffer;

	if (unlikely(!sefa_buffer_enter(source)))
		return SEFA_STATUS_REMOTE_BAD_KEY;
	sefa_buffer_copy(&request->out.buffer, request->copied, source, request->copied, length,
			 request->out.message.header.flags & SRD_ORDERED);
	sefa_buffer_leave(source);
	return 0;
}

static u8 step(struct sefa_request *request, struct sefa_turn *turn)
{
	u32 length = min_t(u32, request->out.message.header.length - request->copied, STEP);
	u8 status = request->inbound || request->answer ? 0 : admit(request);

	if (unlikely(status))
		return status;
	if (unlikely(!sefa_buffer_enter(&request->out.buffer)))
		return SEFA_STATUS_LOCAL_BAD_KEY;
	if (request->inbound)
		status = copy_to_target(request, length);
	else
		status = copy_from_target(request, length);
	sefa_buffer_leave(&request->out.buffer);
	request->copied += length;
	turn->copied += length;
	return status;
}

void sefa_local_deliver(struct sefa_qp *qp, struct list_head *list,
			struct sefa_turn *turn)
{
	struct sefa_request *request;

	while (turn->copied < budgets[turn->context] && (request = sefa_request_pop(list))) {
		u8 status = step(request, turn);

		if (status || request->copied == request->out.message.header.length) {
			sefa_local_end(request, status);
			continue;
		}
		list_add_tail(&request->completion.node, list);
		if (turn->context != SEFA_IN_SOFTIRQ)
			cond_resched();
	}
	if (!list_empty(list))
		sefa_sq_defer(&qp->sq, list, &qp->sq.unfinished);
}
