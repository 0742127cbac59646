// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What all calls that transmit have in common. */
#include "api/api.h"

/* Work requests under way with a peer, beyond which its short sends wait to share one. */
#define BUSY_SLOTS 256

/*
 * Injects to a peer that has no room wait here as copies. Past a limit they are refused, but only
 * while the peer goes on matching them: otherwise it may be waiting for this very message.
 */
static bool outruns_matching(const struct peer *peer)
{
	const struct operation *last =
		list_item(list_last(&peer->operations), struct operation, link);

	return peer->matching_ticks && peer->endpoint->copied > sfi_settings.unexpected_size &&
	       last && last->is_injected && last->is_rts;
}

/*
 * An inject may be the application's last call, so it must be able to leave now. After a failure
 * one is let in to wait, or a caller that retries on -FI_EAGAIN would never see an error.
 */
static bool can_inject(const struct peer *peer, const struct call *call)
{
	if (unlikely(peer->is_full) && call->kind & FI_SEND && outruns_matching(peer))
		return false;
	if (unlikely(peer->just_failed))
		return true;
	/* With a limit on RNR retries, any send may need further calls. */
	if (unlikely(!peer_channel(peer)->always_has_buffers))
		return !peer->requests.first;
	return sfi_outbox_is_clear(peer) && !(peer->needs_sync && call->kind & FI_RMA);
}

static bool has_room(const struct peer *peer, const struct call *call)
{
	return peer->jobs < peer->endpoint->queue_size && (!call->silent || can_inject(peer, call));
}

/* An idle service may have closed or started again, and progress takes in the news of either. */
static void refresh_service(struct peer *peer)
{
	if (!peer->operations.first) {
		sfi_progress_run(peer->endpoint->domain);
		if (sfi_lookup_if_idle(peer)) {
			endpoint_submit(peer->endpoint);
			sfi_progress_run(peer->endpoint->domain);
		}
	}
	sfi_lookup_mark_used(peer);
}

/* A ring is used again only once the device's packets have ended, which takes progress to see. */
static bool waits_for_ring(const struct peer *peer)
{
	return peer->neighbour && peer->in_flight.first && peer_neighbour(peer)->out.memory &&
	       !peer_channel(peer)->has_batch;
}

/* Starts whatever the call would have to wait for. Returns true if it can be taken now. */
static bool make_room(struct peer *peer, const struct call *call)
{
	if (unlikely(peer_is_service(peer)))
		refresh_service(peer);
	if (unlikely(peer->needs_sync) && call->kind & FI_RMA && !peer->requests.first)
		sfi_outbox_sync(peer);
	if (unlikely(!sfi_outbox_is_clear(peer) || !has_room(peer, call) || waits_for_ring(peer)))
		sfi_progress_run(peer->endpoint->domain);
	if (unlikely(peer->owes_reset))
		sfi_outbox_send_reset(peer);
	return has_room(peer, call);
}

static int start_operation(struct peer *peer, const struct call *call)
{
	struct operation *operation = sfi_operation_create(peer, call->kind);
	int err;

	if (unlikely(!operation))
		return -FI_ENOMEM;
	operation->context = call->context;
	operation->is_injected = call->flags & FI_INJECT && !(call->kind & FI_READ);
	operation->is_silent = call->silent;
	operation->reports_success = call_reports_success(peer->endpoint, call);
	peer->just_failed = false;
	err = call->add_jobs(operation, call);
	if (unlikely(err))
		sfi_operation_free(operation);
	else
		sfi_outbox_settle(operation);
	return err;
}

/* A message that has a completion may wait for the progress that the application owes it. */
static bool may_wait_for_more(const struct peer *peer, const struct call *call)
{
	return call->flags & FI_MORE ||
	       (peer->slots >= BUSY_SLOTS && peer_channel(peer)->open_context &&
		call->kind & FI_SEND && !(call->flags & FI_INJECT));
}

ssize_t sfi_transmit(struct fid_ep *ep, const struct call *call)
{
	struct endpoint *endpoint = OBJECT(ep, endpoint);
	struct peer *peer;
	int err;

	GUARD(endpoint->domain);
	err = endpoint_check_usable(endpoint);
	if (unlikely(err))
		return err;
	if (unlikely(endpoint->unreliable) && !(call->kind & FI_MSG))
		err = refuse(FI_EOPNOTSUPP, EP_DATA, "FI_EP_DGRAM has only untagged messages");
	err = err ?: sfi_peer_at(endpoint, call->destination, &peer);
	/* The peer may answer this with its long message, and the RTR should be there by then. */
	if (!err && unlikely(peer == endpoint->own_rtr.peer))
		sfi_match_offer_receive(endpoint);
	if (!err && !(peer->neighbour && call->try_at_once && call->try_at_once(peer, call)))
		err = make_room(peer, call) ? start_operation(peer, call) : -FI_EAGAIN;
	/* A call that fails must send what FI_MORE has held back. */
	if (err || !may_wait_for_more(peer, call))
		endpoint_submit(endpoint);
	return err;
}
