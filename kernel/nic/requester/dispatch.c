// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "../objects/ah.h"
#include "../link/transmit.h"
#include "dispatch.h"
#include "local.h"
#include "retry.h"
#include "stripe.h"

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
	return again || !sefa_retry_delay_by_fault(request);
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

static void send_remote(struct sefa_qp *qp, struct sefa_ah *ah, struct list_head *list,
			struct sefa_pass *pass)
{
	u64 known_at = max_t(u64, qp->created_at, atomic64_read(&ah->known_at));
	u32 give_up_s = READ_ONCE(qp->config.pd->link->give_up_s);
	struct sefa_peer *peer = sefa_stripe_lock(qp, ah, pass);
	struct sefa_request *request;
	u64 now;

	if (unlikely(!peer)) {
		sefa_sq_defer(qp->sq, list, &qp->sq->unconnected);
		return;
	}
	__acquire(&peer->lock);
	now = ktime_get_ns();
	sefa_stripe_watch(peer, qp, ah, now);
	sefa_account_bill_to(&peer->account, qp->memcg);
	while ((request = sefa_request_pop(list))) {
		request->out.message.give_up_s = give_up_s;
		request->out.message.peer_known_at = known_at;
		/* Pairs with cancel(), which may never have seen this peer before. */
		smp_store_release(&request->peer, peer);
		srd_send(&peer->conn, &request->out.message, now);
	}
	if (pass->context == SEFA_IN_SOFTIRQ)
		pass->batches += sefa_peer_transmit(peer, now, SEFA_SEND_BUDGET - pass->batches);
	else
		sefa_peer_transmit_in_task(peer, now, SEFA_SEND_BUDGET);
}

/* Takes the requests at the head of the list that have one AH, and so share a lock and batches. */
static void dispatch_run(struct sefa_qp *qp, struct list_head *list, struct list_head *local,
			 struct sefa_pass *pass)
{
	struct sefa_request *request = list_first_entry(list, typeof(*request), completion.node);
	u16 ah_number = request->wqe.ah;
	struct sefa_ah *ah = sefa_ah_find(qp->config.pd, ah_number);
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
		/* Bottom halves have run, so the budget starts again. */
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
		bool exists = sefa_peer_exists(qp->nic, &request->to, 0);

		/* Reclaim is slow, so after one failure it is not tried for the rest. */
		if (!exists && has_memory)
			has_memory = sefa_peer_create(qp->nic, &request->to, 0, qp,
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
