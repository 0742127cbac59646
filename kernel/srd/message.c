// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The life of a request or a read response, from queueing to completion. */
#include "internal.h"

/* After so long with nothing in flight, congestion control starts again (RFC 2861). */
#define RESTART_AFTER_IDLE SRD_SECOND

static void enqueue(struct srd_conn_state *c, struct srd_message *message, u8 kind, u64 now)
{
	struct srd_message_state *state = &message->state;

	INIT_LIST_HEAD(&state->unacked_link);
	INIT_HLIST_NODE(&state->entry.node);
	INIT_HLIST_HEAD(&state->records);
	state->assembly = (struct srd_assembly){
		.length = message->header.length,
		.is_read = kind == SRD_OP_READ,
	};
	state->sent = 0;
	state->kind = kind;

	if (c->out.messages == c->out.reads && !c->pool.nr_used &&
	    srd_since(now, c->recovery.progress_at) > RESTART_AFTER_IDLE)
		srd_congestion_init(&c->congestion, c->congestion.min_rtt);
	c->out.messages++;
	srd_schedule_add(c, message);
}

void srd_send(struct srd_conn *conn, struct srd_message *message, u64 now)
{
	struct srd_conn_state *c = &conn->state;
	struct srd_outbound *out = &c->out;

	if (srd_is_idle(c)) {
		c->busy_since = now;
		c->probe.pto_count = 0;
		if (unlikely(!c->handshake.peer_id))
			c->probe.wanted = true;
	}
	message->state.posted_at = now;
	srd_lease_request(c, message, now);
	enqueue(c, message, message->header.op, now);
	if (list_empty(&out->pending))
		out->review_at = SRD_NEVER;
	out->review_at = min(out->review_at, srd_request_give_up_time(c, message));
	list_add_tail(&message->state.pending_link, &out->pending);
}

/* A record must have been reserved. */
void srd_message_respond(struct srd_conn_state *c, struct srd_message *response, u32 id, u64 now)
{
	enqueue(c, response, SRD_KIND_RESPONSE, now);
	response->state.entry.id = id;
	srd_table_add(c, &c->out.responses, &response->state.entry);
}

/* Gives a request its id, just before its first packet. */
void srd_message_start(struct srd_conn_state *c, struct srd_message *message)
{
	struct srd_message_state *state = &message->state;

	c->acks.unanswered -= !!c->acks.unanswered;
	state->entry.id = c->out.next_id++;
	srd_table_add(c, &c->out.requests, &state->entry);
	list_add_tail(&state->unacked_link, &c->out.unacked);
	if (state->assembly.is_read) {
		state->flow->reads++;
		c->out.reads++;
	}
}

/* A packet of it was acknowledged, and it has had no NAK. */
void srd_message_acked(struct srd_conn_state *c, struct srd_message *message)
{
	struct srd_message_state *state = &message->state;

	if (hlist_empty(&state->records) && list_empty(&state->link) && !state->assembly.is_read) {
		srd_message_end(c, message, SEFA_STATUS_OK);
	} else if (state->kind <= SRD_OP_WRITE) {
		list_del_init(&state->unacked_link);
		state->kind = SRD_KIND_MORE;
	}
}

/* The peer is not told. With placements open, srd_placed() completes the message. */
noinline __flatten void srd_message_end(struct srd_conn_state *c, struct srd_message *message,
					u8 status)
{
	struct srd_message_state *state = &message->state;

	while (!hlist_empty(&state->records))
		srd_record_put(c, hlist_entry(state->records.first, struct srd_record, sibling));
	if (srd_entry_hashed(&state->entry)) {
		srd_table_remove(srd_is_response(message) ? &c->out.responses : &c->out.requests,
				 &state->entry);
		list_del(&state->unacked_link);
		if (state->assembly.is_read) {
			state->flow->reads--;
			c->out.reads--;
			srd_assembly_release(c, &state->assembly);
		}
	}
	if (!srd_is_response(message))
		list_del(&state->pending_link);
	srd_schedule_remove(c, message);
	c->out.messages--;
	state->assembly.status = status;
	if (!state->assembly.open)
		c->host->ops->complete(srd_conn_of(c), message, status);
}

/* Ends it, and tells the peer if that may know of it. */
noinline void srd_message_abort(struct srd_conn_state *c, struct srd_message *message, u8 status)
{
	struct srd_record *notice;

	if (!message->state.flow)
		return;
	if (srd_entry_hashed(&message->state.entry)) {
		notice = srd_record_get(c);
		notice->id = message->state.entry.id;
		notice->kind = srd_is_response(message) ? SRD_KIND_FAIL : SRD_KIND_ABANDON;
		notice->status = srd_is_response(message) ? status ?: SEFA_STATUS_REMOTE_ABORT : 0;
		notice->flags = SRD_RECORD_LOST;
		list_add_tail(&notice->link, &c->recovery.lost);
	}
	srd_message_end(c, message, status);
}

void srd_cancel(struct srd_conn *conn, struct srd_message *message, u8 status, u64 now)
{
	srd_message_abort(&conn->state, message, status);
}

noinline void srd_messages_end_departed(struct srd_conn_state *c)
{
	while (!list_empty(&c->out.departed))
		srd_message_end(c,
				list_first_entry(&c->out.departed, struct srd_message, state.link),
				SEFA_STATUS_OK);
}

static void end_all(struct srd_conn_state *c, struct srd_table *table, u8 status)
{
	struct srd_entry *entry;
	u32 bucket = 0;

	while ((entry = srd_table_next(table, &bucket)))
		srd_message_end(c, container_of(entry, struct srd_message, state.entry), status);
}

void srd_messages_end_started(struct srd_conn_state *c, u8 status)
{
	srd_messages_end_departed(c);
	end_all(c, &c->out.requests, status);
	end_all(c, &c->out.responses, status);
}

/* Ends the requests whose peer_known_at is no later than known_by. None may have started. */
void srd_messages_end_queued(struct srd_conn_state *c, u64 known_by, u8 status)
{
	struct srd_message *request, *next;

	list_for_each_entry_safe(request, next, &c->out.pending, state.pending_link)
		if (min(request->peer_known_at, request->state.posted_at) <= known_by)
			srd_message_end(c, request, status);
}
