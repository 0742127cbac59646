// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Which packets have been received, and when to acknowledge them.
 *
 * An ack is sent at once, unless this host has long been replying promptly. It is then delayed,
 * to ride on the reply.
 */
#include "internal.h"

/* With the sections before it, an ack fits the smallest packet. */
#define MAX_ACK_SIZE 476

/* A delay that ends with no reply stalls the peer, so short exchanges must have none. */
#define REPLIES_BEFORE_DELAYING 64

void srd_acks_init(struct srd_acks *acks)
{
	memset(acks, 0, sizeof(*acks));
	acks->received.at = acks->room;
	acks->received.capacity = SRD_ACK_RANGES;
	acks->delay_until = SRD_NEVER;
}

bool srd_acks_is_new(const struct srd_acks *acks, u64 number)
{
	u32 index = srd_ranges_find(&acks->received, number);

	return number >= acks->floor &&
	       (index == acks->received.count || number < acks->received.at[index].start);
}

void srd_acks_raise_floor(struct srd_acks *acks, u64 floor)
{
	struct srd_ranges *received = &acks->received;

	if (floor <= acks->floor)
		return;
	acks->floor = floor;
	srd_ranges_remove(received, 0, srd_ranges_find(received, floor));
}

void srd_acks_add(struct srd_acks *acks, u64 start, u64 end)
{
	/* When full, forget the oldest range. The floor keeps its packets out. */
	while (end > acks->floor && !srd_ranges_add(&acks->received, start, end))
		srd_acks_raise_floor(acks, acks->received.at[0].end);
}

/* A packet that wants an ack has been received. */
void srd_acks_owe(struct srd_conn_state *c, u64 now, bool urgent)
{
	struct srd_acks *acks = &c->acks;

	/* The peer sent again before any reply: it may have been waiting for the ack. */
	if (acks->awaiting_reply && !urgent)
		acks->prompt_replies = 0;
	acks->awaiting_reply |= !urgent;
	acks->arrived_at = now;
	acks->owed = true;
	if (urgent || acks->delay_until != SRD_NEVER ||
	    acks->prompt_replies < REPLIES_BEFORE_DELAYING) {
		acks->urgent = true;
	} else {
		acks->delay_until = now + srd_max_ack_delay(c);
		srd_report(c, SRD_EVENT_ACK_DELAYED, 1);
	}
}

/* The packet's burst goes on, and its end will ask for the ack. If that is lost, a probe will. */
void srd_acks_defer(struct srd_conn_state *c, u64 now)
{
	c->acks.arrived_at = now;
	c->acks.owed = true;
}

/* Data is about to leave. */
void srd_acks_replied(struct srd_conn_state *c, u64 now)
{
	struct srd_acks *acks = &c->acks;

	if (!acks->awaiting_reply)
		return;
	if (srd_since(now, acks->arrived_at) > srd_max_ack_delay(c))
		acks->prompt_replies = 0;
	else if (acks->prompt_replies < REPLIES_BEFORE_DELAYING)
		acks->prompt_replies++;
	acks->awaiting_reply = false;
}

/* No reply has come in time, by our timer or by the peer's. */
void srd_acks_end_delay(struct srd_acks *acks)
{
	acks->prompt_replies = 0;
	acks->delay_until = SRD_NEVER;
	acks->urgent = true;
}

/* Returns the size of the section. */
u32 srd_acks_put(struct srd_conn_state *c, u64 now, struct srd_wire_ack *ack)
{
	struct srd_acks *acks = &c->acks;
	u32 index = acks->received.count;
	u64 edge = index ? acks->received.at[index - 1].end : 0;
	u32 delay = min_t(u64, srd_since(now, acks->arrived_at), U16_MAX * SRD_US);
	u32 count = 0;
	u32 size;

	ack->top = cpu_to_le64(edge);
	ack->delay_us = cpu_to_le16(delay / SRD_US);
	ack->marks = cpu_to_le16(acks->marks);
	while (index--) {
		const struct srd_range *range = &acks->received.at[index];
		u32 length = min_t(u64, range->end - range->start, U16_MAX);

		if (edge - range->end > U16_MAX)
			break;
		ack->ranges[count].gap = cpu_to_le16(edge - range->end);
		ack->ranges[count++].length = cpu_to_le16(length);
		edge = range->end - length;
	}
	ack->nr_ranges = count;
	ack->nr_naks = 0;
	acks->owed = false;
	acks->urgent = false;
	acks->probed = false;
	acks->delay_until = SRD_NEVER;

	size = sizeof(*ack) + count * sizeof(ack->ranges[0]);
	if (srd_naks_pending(&c->naks))
		size += srd_naks_put(&c->naks, ack, size, MAX_ACK_SIZE);
	return size;
}
