// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "api/transmit.h"
#include "progress/lookup.h"
#include "progress/progress.h"

/* Each may be an RTS in the peer's list of unexpected messages. */
#define MAX_OPERATIONS 65536

/*
 * An inject may be the application's last call, so it must be able to leave now. After a failure
 * one is let in to wait, or a caller that retries on -FI_EAGAIN would never see an error.
 */
static bool can_inject(const struct peer *peer, const struct call *call)
{
	if (peer->endpoint->copied > settings.unexpected_size)
		return false;
	if (unlikely(peer->just_failed))
		return true;
	return outbox_is_clear(peer) && !(peer->needs_sync && call->kind & FI_RMA);
}

static bool has_room(const struct peer *peer, const struct call *call)
{
	const struct endpoint *endpoint = peer->endpoint;

	return endpoint->operation_count < MAX_OPERATIONS && peer->jobs < endpoint->queue_size &&
	       (!call->silent || can_inject(peer, call));
}

/* An idle service may have closed or started again, and progress takes in the news of either. */
static void refresh_service(struct peer *peer)
{
	if (!peer->operations.first) {
		progress_run(peer->endpoint->domain);
		if (lookup_if_idle(peer)) {
			endpoint_submit(peer->endpoint);
			progress_run(peer->endpoint->domain);
		}
	}
	lookup_mark_used(peer);
}

static int find_ready_peer(struct endpoint *endpoint, const struct call *call, struct peer **result)
{
	struct peer *peer;
	int err;

	if (unlikely(endpoint->unreliable) && !(call->kind & FI_MSG))
		return refuse(FI_EOPNOTSUPP, EP_DATA, "FI_EP_DGRAM has only untagged messages");
	err = peer_at(endpoint, call->destination, result);
	if (unlikely(err))
		return err;
	peer = *result;
	if (unlikely(peer_is_service(peer)))
		refresh_service(peer);
	if (unlikely(peer->needs_sync) && call->kind & FI_RMA && !peer->requests.first)
		outbox_sync(peer);
	if (unlikely(!outbox_is_clear(peer) || !has_room(peer, call)))
		progress_run(endpoint->domain);
	if (unlikely(peer->owes_reset))
		outbox_send_reset(peer);
	return has_room(peer, call) ? 0 : -FI_EAGAIN;
}

int transmit_begin(struct endpoint *endpoint, const struct call *call, struct operation **result)
{
	int err = endpoint_check_usable(endpoint);
	struct operation *operation;
	struct peer *peer;

	if (unlikely(err))
		return err;
	err = find_ready_peer(endpoint, call, &peer);
	operation = err ? NULL : operation_create(peer, call->kind);
	if (unlikely(!operation)) {
		/* A call that fails must send what FI_MORE has held back. */
		endpoint_submit(endpoint);
		return err ?: -FI_ENOMEM;
	}
	operation->context = call->context;
	operation->is_injected = call->flags & FI_INJECT && !(call->kind & FI_READ);
	operation->is_silent = call->silent;
	operation->reports_success =
		!call->silent && (!endpoint->tx.selective || call->flags & FI_COMPLETION);
	peer->just_failed = false;
	*result = operation;
	return 0;
}

int transmit_end(struct operation *operation, const struct call *call, int err)
{
	struct endpoint *endpoint = operation->peer->endpoint;

	if (unlikely(err))
		operation_free(operation);
	else
		outbox_settle(operation);
	if (err || !(call->flags & FI_MORE))
		endpoint_submit(endpoint);
	return err;
}
