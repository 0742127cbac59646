// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Puts the packets from each peer in order. base/wire.h has the rules. */
#include "protocol/protocol.h"

/* A copy, so that a gap never ties up the device's receives. */
struct saved_packet {
	struct link link;
	struct packet packet;
	char payload[];
};

static void take_next(struct peer *peer, const struct packet *packet, packet_handler handle)
{
	const struct header *header = &packet->header;

	/* Our RESET gives up all before expected, so it must leave before that moves on. */
	if (unlikely(peer->owes_reset) && !(header->flags & FLAG_CLOSED))
		sfi_outbox_send_reset(peer);
	peer->expected = header->sequence + 1;
	peer->is_full = header->flags & FLAG_FULL;
	handle(peer, packet);
	if (unlikely(header->mark))
		sfi_outbox_send_receipt(peer, header->mark);
}

/* Takes those that are next in order, and does not wait for any before floor. */
static void take_saved(struct peer *peer, uint64_t floor, packet_handler handle)
{
	struct saved_packet *saved;

	while ((saved = list_first(&peer->out_of_order, struct saved_packet, link)) &&
	       saved->packet.header.sequence <= MAX(peer->expected, floor)) {
		list_remove(&peer->out_of_order, &saved->link);
		take_next(peer, &saved->packet, handle);
		free(saved);
	}
}

void sfi_inbox_discard(struct peer *peer)
{
	list_for_each (saved, &peer->out_of_order, struct saved_packet, link) {
		list_remove(&peer->out_of_order, &saved->link);
		free(saved);
	}
}

void sfi_inbox_close_gap(struct peer *peer, uint16_t flags)
{
	list_for_each (saved, &peer->out_of_order, struct saved_packet, link)
		if (wire_begins_message(saved->packet.header.type))
			flags |= wire_lost_flag(saved->packet.header.flags & FLAG_TAGGED);
	sfi_inbox_discard(peer);
	flags &= ~peer->failed_early;
	peer->failed_early = 0;
	for (int tagged = 0; tagged < 2; tagged++)
		if (flags & wire_lost_flag(tagged))
			sfi_match_report_loss(peer->endpoint, peer, tagged);
}

static uint64_t sequence_at(struct link *link)
{
	return container_of(link, struct saved_packet, link)->packet.header.sequence;
}

/* Keeps an early packet. The place is sought from the end, where it mostly is. */
static void save_packet(struct peer *peer, const struct packet *packet)
{
	struct link *before = list_last(&peer->out_of_order);
	struct saved_packet *saved;

	while (before && sequence_at(before) > packet->header.sequence)
		before = list_previous(&peer->out_of_order, before);
	if (before && sequence_at(before) == packet->header.sequence)
		return;
	saved = malloc(sizeof(*saved) + packet->size);
	if (!saved) {
		if (wire_begins_message(packet->header.type))
			sfi_match_report_loss(peer->endpoint, peer,
					      packet->header.flags & FLAG_TAGGED);
		sfi_peer_lose_packet(peer);
		return;
	}
	saved->packet = *packet;
	saved->packet.payload = memcpy(saved->payload, packet->payload, packet->size);
	list_insert_after(&peer->out_of_order, before, &saved->link);
	sfi_peer_watch(peer);
}

void sfi_inbox_take(struct peer *peer, const struct packet *packet, packet_handler handle)
{
	uint64_t sequence = packet->header.sequence;
	uint64_t floor = sequence - packet->header.lag;
	bool was_heard = peer->heard;

	if (unlikely(peer->reset_timed_out))
		sfi_peer_watch(peer);
	peer->reset_timed_out = false;
	peer->heard = true;
	peer->silent_ticks = 0;
	outbox_wake(peer);
	/* A RESET is taken at once, since what is missing before it will never come. */
	if (unlikely(packet->header.type == PACKET_RESET)) {
		if (sequence >= peer->expected)
			take_next(peer, packet, handle);
		return;
	}
	/* The sender knows that all before floor has arrived, so we must have forgotten it. */
	if (unlikely(floor > peer->expected)) {
		take_saved(peer, floor, handle);
		peer->expected = MAX(peer->expected, floor);
	}
	if (sequence == peer->expected) {
		take_next(peer, packet, handle);
		take_saved(peer, 0, handle);
	} else if (sequence > peer->expected) {
		save_packet(peer, packet);
		/* The missing ones may have come before we forgot it. Its reply will say. */
		if (!was_heard)
			sfi_outbox_send_flags(peer, FLAG_PING);
	}
}
