// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Which packets have been received, and when to acknowledge them.
 *
 * An ack is sent at once, unless this host has been replying promptly. It is then delayed, to
 * ride on the reply. A prompt reply saves a packet and earns one credit; a missing one stalls
 * the peer, and costs many.
 */
#include "internal.h"

/* With the sections before it, an ack fits the smallest packet. */
#define MAX_ACK_SIZE 476

/* In credits, the least that a stall costs. Acks are delayed only while it could be paid. */
#define STALL_COST 32
/* Below STALL_COST, so that two requests for each reply lose more credit than they earn. */
#define MOST_UNANSWERED 24

void srd_acks_init(struct srd_acks *acks)
{
	memset(acks, 0, sizeof(*acks));
	acks->received.at = acks->room;
	acks->received.capacity = SRD_ACK_RANGES;
	acks->delay_until = SRD_NEVER;
}

/* How many numbers in a row, from this one, have not been taken yet. */
u64 srd_acks_nr_new(const struct srd_acks *acks, u64 number)
{
	const struct srd_ranges *received = &acks->received;
	u32 index = srd_ranges_find(received, number);
	u64 end = index == received->count ? SRD_MAX_NUMBER : received->at[index].start;

	return number >= acks->floor && number < end ? end - number : 0;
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

/* A longer stall is allowed by more credit, so it costs a share of that. */
static void charge_stall(struct srd_acks *acks)
{
	acks->credit -= min_t(u32, acks->credit, max(acks->credit / 2, STALL_COST));
	acks->awaiting_reply = false;
}

/*
 * Only the QP that sent the request before can have been waiting for its ack. But a peer that sends
 * more than it gets is not waiting for replies, and our requests must not set the pace of its acks.
 */
void srd_acks_note_request(struct srd_acks *acks, u64 now, u16 qp)
{
	acks->may_have_waited &= qp == acks->requester;
	acks->requester = qp;
	acks->requested_at = now;
	if (++acks->unanswered > MOST_UNANSWERED) {
		acks->unanswered = 0;
		charge_stall(acks);
	}
}

/* A packet that wants an ack has been received. */
void srd_acks_owe(struct srd_conn_state *c, u64 now, bool urgent)
{
	struct srd_acks *acks = &c->acks;

	if (acks->awaiting_reply && acks->may_have_waited && !urgent)
		charge_stall(acks);
	acks->awaiting_reply |= !urgent;
	acks->arrived_at = now;
	acks->owed = true;
	if (urgent || acks->credit < STALL_COST) {
		acks->urgent = true;
	} else if (acks->delay_until == SRD_NEVER) {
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
		charge_stall(acks);
	else if (acks->credit < U16_MAX)
		acks->credit++;
	acks->awaiting_reply = false;
}

/* No reply has come in time, by our timer or by the peer's. */
void srd_acks_end_delay(struct srd_acks *acks)
{
	charge_stall(acks);
	acks->delay_until = SRD_NEVER;
	acks->urgent = true;
}

/* A packet may have been lost, so the next probe must come as soon as in a short exchange. */
void srd_acks_shorten_delay(struct srd_acks *acks)
{
	acks->credit = min_t(u32, acks->credit, SRD_DELAY_RTTS * SRD_CREDIT_PER_RTT);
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
