// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Which packets have been taken, and when to say so.
 *
 * An ack is sent at once unless this host has lately been replying at once, in
 * which case it waits to ride on the reply. A wait in vain delays the peer's
 * completion, so a short streak that ends in one raises the number of quick
 * replies needed first. A long streak lowers it, however it ends.
 */
#include "internal.h"

/* With the sections before it, an ack fits the smallest packet. */
#define MAX_ACK_SIZE 476

#define SHORTEST_STREAK 4
/* Holding this many acks saves more than one wait in vain costs. */
#define PAYING_STREAK 64

void srd_acks_init(struct srd_acks *acks)
{
	memset(acks, 0, sizeof(*acks));
	acks->received.at = acks->room;
	acks->received.capacity = SRD_ACK_RANGES;
	acks->delay_until = SRD_NEVER;
	acks->streak_needed = SHORTEST_STREAK;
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
	if (received->count && received->at[0].end <= floor)
		srd_ranges_remove(received, 0, srd_ranges_find(received, floor));
}

void srd_acks_add(struct srd_acks *acks, u64 start, u64 end)
{
	/* When full, forget the oldest range. The floor keeps its packets out. */
	while (end > acks->floor && !srd_ranges_add(&acks->received, start, end))
		srd_acks_raise_floor(acks, acks->received.at[0].end);
}

/* Were the packets before end the last missing? Then their burst's end has come and gone. */
bool srd_acks_overtaken(const struct srd_acks *acks, u64 end)
{
	const struct srd_ranges *received = &acks->received;
	u32 top = received->count - 1;

	return received->count && received->at[top].start < end && end < received->at[top].end;
}

static void break_streak(struct srd_acks *acks, bool held)
{
	if (acks->streak >= PAYING_STREAK)
		acks->streak_needed = max(acks->streak_needed / 2, SHORTEST_STREAK);
	else if (held)
		acks->streak_needed = min(2 * acks->streak_needed, PAYING_STREAK);
	acks->streak = 0;
	acks->awaiting_reply = false;
}

/* A packet that wants an ack has been taken. */
void srd_acks_owe(struct srd_conn_state *c, u64 now, bool urgent)
{
	struct srd_acks *acks = &c->acks;
	bool holding = acks->delay_until != SRD_NEVER;

	/* The peer sent again before any reply: it may have been waiting for the ack. */
	if (acks->awaiting_reply && !urgent)
		break_streak(acks, holding);
	acks->awaiting_reply |= !urgent;
	acks->arrived_at = now;
	acks->owed = true;
	if (urgent || holding || acks->streak < acks->streak_needed)
		acks->urgent = true;
	else
		acks->delay_until = now + srd_patience(c, now);
}

/* The packet's burst goes on, and its end will ask for the ack. If that is lost, a probe will. */
void srd_acks_defer(struct srd_conn_state *c, u64 now)
{
	c->acks.arrived_at = now;
	c->acks.owed = true;
}

static bool is_prompt(const struct srd_conn_state *c, u64 now)
{
	return srd_since(now, c->acks.arrived_at) <= srd_patience(c, SRD_NEVER) / 2;
}

/* Data is about to leave. */
void srd_acks_replied(struct srd_conn_state *c, u64 now)
{
	struct srd_acks *acks = &c->acks;

	if (!acks->awaiting_reply)
		return;
	if (!is_prompt(c, now))
		break_streak(acks, acks->delay_until != SRD_NEVER);
	else if (acks->streak < U16_MAX)
		acks->streak++;
	acks->awaiting_reply = false;
}

void srd_acks_delay_expired(struct srd_acks *acks)
{
	break_streak(acks, true);
	acks->delay_until = SRD_NEVER;
	acks->urgent = true;
}

/* A probe on the heels of its data shows that the path stalled, and not that we did. */
void srd_acks_delay_probed(struct srd_conn_state *c, u64 now)
{
	if (!is_prompt(c, now))
		srd_acks_delay_expired(&c->acks);
}

/* Returns the size of the section. */
u32 srd_acks_put(struct srd_conn_state *c, u64 now, struct srd_wire_ack *ack)
{
	struct srd_acks *acks = &c->acks;
	u32 index = acks->received.count;
	u64 edge = index ? acks->received.at[index - 1].end : 0;
	u32 held = min_t(u64, srd_since(now, acks->arrived_at), U16_MAX * SRD_US);
	u32 count = 0;
	u32 size;

	ack->top = cpu_to_le64(edge);
	ack->delay_us = cpu_to_le16(held / SRD_US);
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
