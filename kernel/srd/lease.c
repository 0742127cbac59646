// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Give-up times, and the lease: the peer's promise to keep the connection for a request.
 *
 * A request that has left cannot move to another connection, since it may have run. So each end
 * tells the other its give-up time, and keeps the connection for longer than the other's. A
 * request waits until the peer has been told a time that is long enough, and has lately
 * confirmed that it has the connection. An ack may have been long on its way, so it confirms
 * that only for the time at which the acknowledged packet was sent.
 */
#include "internal.h"

/* The give-up time of requests whose QP and AH are older than the peer's goodbye. */
#define GIVE_UP_AFTER_GOODBYE (2 * SRD_SECOND)

static u32 effective_give_up_s(u32 setting)
{
	return min(setting ?: SRD_DEFAULT_GIVE_UP_S, SRD_MAX_GIVE_UP_S);
}

/* For a new connection id. Any packet that echoes it confirms the connection as of now. */
void srd_lease_start(struct srd_conn_state *c, u64 now)
{
	u32 give_up_s = effective_give_up_s(READ_ONCE(c->host->give_up_s));

	if (!list_empty(&c->out.pending))
		give_up_s = max(give_up_s, c->lease.told_s);
	c->lease = (struct srd_lease){
		.confirmed_at = now,
		.needed_at = c->lease.needed_at,
		.told_s = give_up_s,
		.granted_s = give_up_s,
	};
}

static u64 confirmation_needed(const struct srd_message *request)
{
	u64 posted_at = request->state.posted_at;

	return clamp(request->peer_known_at, srd_since(posted_at, SRD_CONFIRMATION_LIFE),
		     posted_at);
}

bool srd_lease_covers(const struct srd_lease *lease, const struct srd_message *request)
{
	return lease->confirmed_at >= confirmation_needed(request) &&
	       lease->granted_s >= effective_give_up_s(request->give_up_s);
}

static void probe_for_lease(struct srd_conn_state *c, u64 now)
{
	c->probe.wanted = true;
	c->probe.quiet_since = now;
}

/* Asks for the confirmation that requests wait for, unless a probe for one is in flight. */
void srd_lease_ask(struct srd_conn_state *c, u64 now)
{
	struct srd_lease *lease = &c->lease;

	if (lease->confirmed_at >= lease->needed_at || lease->asked_end || !c->handshake.peer_id)
		return;
	/* The clock may have stepped back since the request. */
	lease->asked_at = max(now, lease->needed_at);
	lease->asked_end = c->recovery.next_number + 1;
	probe_for_lease(c, now);
}

/* Every packet carries the new time from now on, until one of them is acknowledged. */
static void tell_give_up(struct srd_conn_state *c, u32 give_up_s, u64 now)
{
	struct srd_lease *lease = &c->lease;

	lease->told_s = give_up_s;
	lease->told_end = c->recovery.next_number + 1;
	lease->granted_s = min(lease->granted_s, give_up_s);
	if (lease->granted_s < give_up_s)
		probe_for_lease(c, now);
}

/* For a request that is about to be queued. */
void srd_lease_request(struct srd_conn_state *c, const struct srd_message *request, u64 now)
{
	u32 host_s = effective_give_up_s(READ_ONCE(c->host->give_up_s));
	u32 give_up_s = max(host_s, effective_give_up_s(request->give_up_s));
	u64 needed_at = confirmation_needed(request);
	struct srd_lease *lease = &c->lease;

	/* The time may only be shortened while no request relies on it. */
	if (unlikely(give_up_s != lease->told_s) &&
	    (give_up_s > lease->told_s || list_empty(&c->out.pending)))
		tell_give_up(c, give_up_s, now);
	if (unlikely(needed_at > lease->confirmed_at)) {
		lease->needed_at = max(lease->needed_at, needed_at);
		srd_lease_ask(c, now);
	}
}

/* After an ack has been read. */
void srd_lease_acked(struct srd_conn_state *c, u64 now)
{
	struct srd_lease *lease = &c->lease;

	if (c->recovery.top_acked >= lease->told_end)
		lease->granted_s = lease->told_s;
	if (unlikely(lease->asked_end) && c->recovery.top_acked >= lease->asked_end) {
		lease->confirmed_at = max(lease->confirmed_at, lease->asked_at);
		lease->asked_end = 0;
		srd_lease_ask(c, now);
	}
}

/* The section of the latest packet counts, in whatever order they arrive. */
void srd_lease_take(struct srd_lease *lease, u64 number,
		    const struct srd_wire_lease *section)
{
	if (number < lease->peer_told_end)
		return;
	lease->peer_told_end = number + 1;
	lease->peer_s = le32_to_cpu(section->give_up_s);
}

u64 srd_request_waiting_since(const struct srd_conn_state *c, const struct srd_message *request)
{
	const struct srd_message_state *state = &request->state;
	u64 since = max(state->posted_at, c->recovery.progress_at);

	/* Its response, or one that frees a slot for it, may wait behind other data. */
	if (state->assembly.is_read && c->out.reads && list_empty(&state->unacked_link))
		since = max(since, c->in.chunk_at);
	return since;
}

u64 srd_request_give_up_time(const struct srd_conn_state *c, const struct srd_message *request)
{
	u64 limit = effective_give_up_s(request->give_up_s) * SRD_SECOND;

	/* Nobody wants a datagram that is minutes old, and it blocks its queue. */
	if (unlikely(request->header.flags & SRD_UNRELIABLE))
		limit = min(limit, SRD_DEFAULT_GIVE_UP_S * SRD_SECOND);
	if (unlikely(c->contact.goodbye_at) && request->peer_known_at <= c->contact.goodbye_at)
		limit = min(limit, GIVE_UP_AFTER_GOODBYE);
	return srd_request_waiting_since(c, request) + limit;
}
