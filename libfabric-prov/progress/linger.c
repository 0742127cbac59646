// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * What an endpoint does before it goes. Injected operations, and replies that peers wait for, have
 * no completion that the application could wait on, so we wait for the peers' devices to take them.
 */
#include "progress/progress.h"

#include <unistd.h>

#define NAP_MICROSECONDS 200
/* How often the peers that we wait for are probed. */
#define STEP_MILLISECONDS 250
/* For operations that the application could have waited for, and for the last RESETs. */
#define GRACE_MILLISECONDS 2000

/* The endpoints that go: at exit all those of the seized domains, and otherwise one. */
struct leavers {
	struct domain *first;
	struct endpoint *only;
};

/* What one look at all the peers finds. */
struct survey {
	bool probes; /* whether to probe those that are owed something */
	bool owes; /* injected operations, or replies that a peer waits for */
	bool sends; /* anything of the application's, or a last RESET */
	bool unreachable; /* a probe or a lookup is still unanswered */
	size_t operations;
};

typedef void (*peer_visitor)(struct peer *peer, struct survey *survey);

static void visit_peers(const struct leavers *leavers, peer_visitor visit, struct survey *survey)
{
	for (struct domain *domain = leavers->first; domain; domain = domain->next_seized) {
		list_for_each (endpoint, &domain->endpoints, struct endpoint, link) {
			if ((leavers->only && endpoint != leavers->only) ||
			    endpoint->channel->broken)
				continue;
			list_for_each (peer, &endpoint->peers, struct peer, link)
				visit(peer, survey);
			endpoint_submit(endpoint);
			survey->operations += endpoint->operation_count;
		}
	}
}

/* It also takes in what peers send, so two that close at once never wait for each other. */
static bool make_progress(const struct leavers *leavers)
{
	bool busy = false;

	for (struct domain *domain = leavers->first; domain; domain = domain->next_seized)
		busy |= sfi_progress_run(domain);
	return busy;
}

static void wait_a_little(const struct leavers *leavers)
{
	bool busy = make_progress(leavers);

	if (leavers->only)
		domain_unlock(leavers->first);
	if (!busy)
		usleep(NAP_MICROSECONDS);
	if (leavers->only)
		domain_lock(leavers->first);
}

/* Its RTS gets a CTS with no receive, and its buffer may still be read. */
static bool awaits_pull(const struct operation *operation)
{
	const struct peer *peer = operation->peer;

	return operation->is_eager_size && operation->is_rts && !peer->is_full &&
	       !peer->endpoint->domain->exiting;
}

/* The peer may never post a receive, so nothing that is injected may wait for a match. */
static void stop_waiting_for_matches(struct peer *peer)
{
	const struct job *next = list_first(&peer->requests, struct job, link);
	bool blocks_fence = next && next->kind == JOB_FENCE;

	list_for_each (operation, &peer->operations, struct operation, link) {
		if (!(operation->flags & FI_SEND) || !operation->awaited)
			continue;
		if (operation->sequence == NOT_SENT)
			break;
		if (operation->is_rts && operation->is_injected)
			sfi_rendezvous_push(operation);
		else if (blocks_fence && !awaits_pull(operation))
			sfi_operation_abandon(operation, operation->is_rts ? FI_ECANCELED : 0, 0);
	}
	if (blocks_fence) {
		outbox_wake(peer);
		sfi_outbox_resume(peer->endpoint);
	}
}

/* The NOTICE of a read has no operation, since the read has completed. */
static bool is_awaited_reply(enum packet_type type, const struct operation *operation)
{
	return type == PACKET_RESPONSE || type == PACKET_CTS ||
	       (type == PACKET_NOTICE && !operation);
}

/* Whether the peer still needs something of which the application gets no completion. */
static bool is_owed(const struct peer *peer)
{
	list_for_each (operation, &peer->operations, struct operation, link)
		if (operation->is_injected && !operation->err &&
		    (operation->refs || operation->needs_notice))
			return true;
	list_for_each (slot, &peer->in_flight, struct slot, link)
		if (is_awaited_reply(slot->type, slot->operation))
			return true;
	list_for_each (job, &peer->replies, struct job, link)
		if (is_awaited_reply(job->header.type, job->operation))
			return true;
	return false;
}

/* Pings and probes are not worth waiting for. */
static bool is_sending(const struct peer *peer)
{
	list_for_each (operation, &peer->operations, struct operation, link)
		if ((operation->refs || awaits_pull(operation)) && !operation->err)
			return true;
	return false;
}

static void look_for_debts(struct peer *peer, struct survey *survey)
{
	if (!peer->operations.first && !peer->slots && !peer->jobs)
		return;
	stop_waiting_for_matches(peer);
	survey->sends |= is_sending(peer);
	if (peer->endpoint->unreliable || !is_owed(peer))
		return;
	survey->owes = true;
	survey->unreachable |= peer->probing || peer->looking_up;
	if (survey->probes)
		sfi_outbox_probe(peer);
}

/*
 * Waits for as long as look finds something owed, or for the grace if it finds only sends. The
 * linger limit is for a peer that does not poll. It restarts whenever an operation ends, and time
 * counts only while probes come back: how long an outage may last is for the device to say.
 */
static void wait_for_peers(const struct leavers *leavers, peer_visitor look)
{
	uint64_t grace = sfi_deadline_after((int)MIN(sfi_settings.linger, GRACE_MILLISECONDS));
	int step = (int)MIN(sfi_settings.linger, STEP_MILLISECONDS);
	uint64_t next_step = sfi_deadline_after(step);
	size_t operations = SIZE_MAX, waited = 0;

	for (;;) {
		struct survey survey = { .probes = step && !sfi_milliseconds_until(next_step) };

		visit_peers(leavers, look, &survey);
		if (survey.probes) {
			waited += survey.unreachable ? 0 : step;
			next_step = sfi_deadline_after(step);
		}
		if (survey.operations < operations)
			waited = 0;
		operations = MIN(operations, survey.operations);
		if (survey.owes ? waited >= sfi_settings.linger
				: !survey.sends || !sfi_milliseconds_until(grace))
			return;
		wait_a_little(leavers);
	}
}

/* Tells the peer of any loss. A service tells every peer, so that it looks the service up again. */
static void give_up(struct peer *peer, struct survey *survey)
{
	struct endpoint *endpoint = peer->endpoint;
	bool is_needed = endpoint->service && peer->heard;

	if (endpoint->unreliable)
		return;
	if (is_owed(peer) || is_sending(peer))
		sfi_recovery_fail_peer(peer, FI_ETIMEDOUT, 0);
	if (!peer->qkey || !(is_needed || peer->reset_flags))
		return;
	sfi_recovery_abandon_peer(peer, FI_ECANCELED, 0);
	peer->reset_flags |= FLAG_CLOSED;
	sfi_outbox_send_reset(peer);
}

static void look_for_reset(struct peer *peer, struct survey *survey)
{
	survey->sends |= peer->resetting && peer->reset_flags & FLAG_CLOSED;
}

/* Delivers what is owed, gives up the rest, and waits for the RESETs that say so. */
static void linger(const struct leavers *leavers)
{
	make_progress(leavers);
	wait_for_peers(leavers, look_for_debts);
	visit_peers(leavers, give_up, &(struct survey){ 0 });
	wait_for_peers(leavers, look_for_reset);
}

int sfi_linger_endpoint(struct endpoint *endpoint)
{
	endpoint->inject_error = 0;
	endpoint->is_closing = true;
	linger(&(struct leavers){ endpoint->domain, endpoint });
	if (!endpoint->inject_error)
		return 0;
	return refuse(endpoint->inject_error, EP_CTRL,
		      "closed without delivering all that was injected: %s; see FI_SEFA_LINGER",
		      fi_strerror(endpoint->inject_error));
}

static void stop_receiving(struct peer *peer, struct survey *survey)
{
	rtr_withdraw_from(peer);
	sfi_match_abandon(peer, FI_ECANCELED);
}

void sfi_linger_domains(struct domain *first)
{
	visit_peers(&(struct leavers){ .first = first }, stop_receiving, &(struct survey){ 0 });
	linger(&(struct leavers){ .first = first });
}
