// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Which message sends next. Flows take turns of one batch. Within a flow the
 * lanes take turns too, so that neither a long message nor a read that waits
 * for a slot delays a short one. Each lane is first in, first out.
 */
#include "internal.h"

#define LONGEST_SHORT (256 * 1024)
#define RESPONSE_FLOW BIT(16)

static void init_flow(struct srd_flow *flow)
{
	u32 lane;

	INIT_LIST_HEAD(&flow->link);
	for (lane = 0; lane < SRD_LANES; lane++)
		INIT_LIST_HEAD(&flow->lanes[lane]);
}

void srd_schedule_init(struct srd_schedule *schedule)
{
	srd_table_init(&schedule->flows);
	INIT_LIST_HEAD(&schedule->active);
	INIT_LIST_HEAD(&schedule->blocked);
	INIT_LIST_HEAD(&schedule->spare);
	init_flow(&schedule->shared);
}

static struct srd_flow *get_flow(struct srd_conn_state *c, u32 id)
{
	struct srd_schedule *schedule = &c->schedule;
	struct srd_entry *entry = srd_table_find(&schedule->flows, id);
	struct srd_flow *flow;

	if (entry)
		return container_of(entry, struct srd_flow, entry);
	if (list_empty(&schedule->spare)) {
		flow = srd_alloc(c, sizeof(*flow));
		if (!flow)
			return &schedule->shared;
		init_flow(flow);
	} else {
		flow = list_first_entry(&schedule->spare, struct srd_flow, link);
		list_del_init(&flow->link);
	}
	flow->entry.id = id;
	flow->used = 0;
	srd_table_add(c, &schedule->flows, &flow->entry);
	return flow;
}

void srd_schedule_add(struct srd_conn_state *c, struct srd_message *message)
{
	u32 id = message->header.src_qpn | (srd_is_response(message) ? RESPONSE_FLOW : 0);
	struct srd_flow *flow = get_flow(c, id);
	enum srd_lane lane = SRD_LANE_SHORT;

	if (message->state.assembly.is_read)
		lane = SRD_LANE_READS;
	else if (message->header.length > LONGEST_SHORT)
		lane = SRD_LANE_LONG;
	list_add_tail(&message->state.link, &flow->lanes[lane]);
	message->state.flow = flow;
	flow->messages++;
	if (list_empty(&flow->link))
		list_add_tail(&flow->link, &c->schedule.active);
	list_splice_init(&c->schedule.blocked, &c->schedule.active);
}

void srd_schedule_remove(struct srd_conn_state *c, struct srd_message *message)
{
	struct srd_schedule *schedule = &c->schedule;
	struct srd_flow *flow = message->state.flow;

	list_del(&message->state.link);
	message->state.flow = NULL;
	if (!--flow->messages && flow != &schedule->shared) {
		srd_table_remove(&schedule->flows, &flow->entry);
		list_move(&flow->link, &schedule->spare);
	}
	list_splice_init(&schedule->blocked, &schedule->active);
}

static bool may_send(struct srd_conn_state *c, const struct srd_message *message)
{
	const struct srd_message_state *state = &message->state;
	const struct srd_message_state *oldest;
	struct srd_outbound *out = &c->out;

	if (srd_entry_hashed(&state->entry))
		return true;
	if (unlikely(!srd_lease_covers(&c->lease, message)))
		return false;
	oldest = list_first_entry_or_null(&out->unacked, struct srd_message_state, unacked_link);
	if (oldest && out->next_id - oldest->entry.id >= SRD_ID_WINDOW)
		return false;
	if (state->assembly.is_read)
		return out->reads < SRD_MAX_READS && state->flow->reads < SRD_MAX_FLOW_READS;
	return out->requests.count - out->reads < SRD_MAX_REQUESTS;
}

static u8 next_lane(u8 lane)
{
	return lane + 1 < SRD_LANES ? lane + 1 : 0;
}

/* The message stays in its lane until the caller has sent its last byte. */
struct srd_message *srd_schedule_next(struct srd_conn_state *c)
{
	struct srd_schedule *schedule = &c->schedule;

	while (!list_empty(&schedule->active)) {
		struct srd_flow *flow = list_first_entry(&schedule->active, struct srd_flow, link);
		bool waits = false;
		u32 i;

		for (i = 0; i < SRD_LANES; i++, flow->lane = next_lane(flow->lane)) {
			struct srd_message *message;

			message = list_first_entry_or_null(&flow->lanes[flow->lane],
							   struct srd_message, state.link);
			if (message && may_send(c, message))
				return message;
			waits |= !!message;
		}
		list_del_init(&flow->link);
		if (waits)
			list_add_tail(&flow->link, &schedule->blocked);
	}
	return NULL;
}

/* For the flow of the message that srd_schedule_next() gave. */
void srd_schedule_charge(struct srd_conn_state *c, struct srd_flow *flow, u32 bytes)
{
	flow->used += bytes;
	if (flow->used + c->mtu.size <= srd_quantum(c))
		return;
	flow->used = 0;
	flow->lane = next_lane(flow->lane);
	list_move_tail(&flow->link, &c->schedule.active);
}

void srd_schedule_trim(struct srd_conn_state *c)
{
	struct srd_flow *flow, *next;

	list_for_each_entry_safe(flow, next, &c->schedule.spare, link)
		srd_free(c, flow);
	INIT_LIST_HEAD(&c->schedule.spare);
	srd_table_trim(c, &c->schedule.flows);
}
