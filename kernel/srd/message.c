// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The life of a request or an answer, from queueing to completion. */
#include "internal.h"

/* After so long, what was learnt of the network's load no longer holds. */
#define FORGET_LOAD_AFTER SRD_SECOND

static void enqueue(struct srd_conn_state *c, struct srd_message *message, u8 kind, u64 now)
{
	struct srd_message_state *state = &message->state;

	INIT_LIST_HEAD(&state->unheard_link);
	INIT_HLIST_NODE(&state->entry.node);
	INIT_HLIST_HEAD(&state->records);
	state->assembly = (struct srd_assembly){
		.length = message->header.length,
		.is_read = kind == SRD_OP_READ,
	};
	state->sent = 0;
	state->kind = kind;

	if (c->out.messages == c->out.reads && !c->pool.nr_used) {
		if (srd_since(now, c->recovery.progress_at) > FORGET_LOAD_AFTER)
			srd_congestion_init(&c->congestion, c->congestion.base_rtt);
		c->recovery.progress_at = now;
	}
	c->out.messages++;
	srd_schedule_add(c, message);
}

/* A packet may have been on its way for long. Only an ack in time shows that the peer remembers. */
static bool may_be_forgotten(const struct srd_conn_state *c, u64 now)
{
	return srd_since(now, min(c->heard_at, c->recovery.progress_at)) > SRD_STALE;
}

void srd_send(struct srd_conn *conn, struct srd_message *message, u64 now)
{
	struct srd_conn_state *c = &conn->state;

	if (!c->out.messages && (!c->handshake.peer_id || may_be_forgotten(c, now))) {
		c->handshake.stale = c->handshake.peer_id;
		c->probe = (struct srd_probe){ .quiet_since = now, .wanted = true };
	}
	enqueue(c, message, message->header.op, now);
}

/* A record must have been reserved. */
void srd_message_answer(struct srd_conn_state *c, struct srd_message *answer, u32 id, u64 now)
{
	enqueue(c, answer, SRD_KIND_ANSWER, now);
	answer->state.entry.id = id;
	srd_table_add(c, &c->out.answers, &answer->state.entry);
}

/* Gives a request its id, just before its first packet. */
void srd_message_start(struct srd_conn_state *c, struct srd_message *message)
{
	struct srd_message_state *state = &message->state;

	state->entry.id = c->out.next_id++;
	srd_table_add(c, &c->out.requests, &state->entry);
	list_add_tail(&state->unheard_link, &c->out.unheard);
	if (state->assembly.is_read) {
		state->flow->reads++;
		c->out.reads++;
	}
}

/* A packet of it was acknowledged, and it has not been refused. */
void srd_message_acked(struct srd_conn_state *c, struct srd_message *message)
{
	struct srd_message_state *state = &message->state;

	if (hlist_empty(&state->records) && list_empty(&state->link) && !state->assembly.is_read) {
		srd_message_end(c, message, SEFA_STATUS_OK);
	} else if (state->kind <= SRD_OP_WRITE) {
		list_del_init(&state->unheard_link);
		state->kind = SRD_KIND_MORE;
	}
}

/* The peer is not told. With placements open, srd_placed() completes the message. */
void srd_message_end(struct srd_conn_state *c, struct srd_message *message, u8 status)
{
	struct srd_message_state *state = &message->state;

	while (!hlist_empty(&state->records))
		srd_record_put(c, hlist_entry(state->records.first, struct srd_record, sibling));
	if (srd_entry_hashed(&state->entry)) {
		srd_table_remove(srd_is_answer(message) ? &c->out.answers : &c->out.requests,
				 &state->entry);
		list_del(&state->unheard_link);
		if (state->assembly.is_read) {
			state->flow->reads--;
			c->out.reads--;
			srd_assembly_release(c, &state->assembly);
		}
	}
	srd_schedule_remove(c, message);
	c->out.messages--;
	state->assembly.status = status;
	if (!state->assembly.open)
		c->host->ops->complete(srd_conn_of(c), message, status);
}

/* Ends it, and tells the peer if that may know of it. */
noinline void srd_message_abort(struct srd_conn_state *c, struct srd_message *message, u8 status,
				u64 now)
{
	struct srd_record *notice;

	if (!message->state.flow)
		return;
	if (srd_entry_hashed(&message->state.entry)) {
		if (c->out.messages == c->out.reads && !c->pool.nr_used)
			c->recovery.progress_at = now;
		notice = srd_record_get(c);
		notice->id = message->state.entry.id;
		notice->kind = srd_is_answer(message) ? SRD_KIND_FAIL : SRD_KIND_ABANDON;
		notice->status = srd_is_answer(message) ? status ?: SEFA_STATUS_REMOTE_ABORT : 0;
		notice->flags = SRD_RECORD_LOST;
		list_add_tail(&notice->link, &c->recovery.lost);
	}
	srd_message_end(c, message, status);
}

void srd_cancel(struct srd_conn *conn, struct srd_message *message, u8 status, u64 now)
{
	srd_message_abort(&conn->state, message, status, now);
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
	end_all(c, &c->out.answers, status);
}
