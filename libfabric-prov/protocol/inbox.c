// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "protocol/inbox.h"
#include "api/atomic.h"
#include "progress/lookup.h"
#include "protocol/outbox.h"
#include "protocol/rendezvous.h"
#include "protocol/target.h"
#include "state/endpoint.h"

#include <stdlib.h>

/* A copy, so that a gap never ties up the device's receives. */
struct saved_packet {
	struct link link;
	struct packet packet;
	char payload[];
};

static void handle(struct peer *peer, const struct packet *packet)
{
	static void (*const handlers[PACKET_TYPES])(struct peer *, const struct packet *) = {
		[PACKET_MESSAGE] = match_take_message, [PACKET_START] = match_take_message,
		[PACKET_MORE] = match_take_more,       [PACKET_RTS] = match_take_message,
		[PACKET_CTS] = rendezvous_take_cts,    [PACKET_DATA] = rendezvous_take_data,
		[PACKET_RESPONSE] = response_take,     [PACKET_WRITE] = target_take_write,
		[PACKET_READ] = target_take_read,      [PACKET_NOTICE] = target_take_notice,
		[PACKET_ATOMIC] = target_take_atomic,  [PACKET_RESET] = recovery_take_reset,
		[PACKET_PUSH] = match_take_push,       [PACKET_SYNC] = outbox_take_sync,
		[PACKET_SYNCED] = outbox_take_synced,
	};
	const struct header *header = &packet->header;

	if (unlikely(peer->owes_reset) && !(header->flags & FLAG_CLOSED))
		outbox_send_reset(peer);
	peer->expected = header->sequence + 1;
	peer->is_full = header->flags & FLAG_FULL;
	if (handlers[header->type])
		handlers[header->type](peer, packet);
	if (unlikely(header->flags & FLAG_PING))
		outbox_send_flags(peer, 0);
}

/* Handles those that are next in order, taking all before floor to have come. */
static void handle_saved(struct peer *peer, uint64_t floor)
{
	struct saved_packet *saved;

	while ((saved = list_first(&peer->out_of_order, struct saved_packet, link)) &&
	       saved->packet.header.sequence <= MAX(peer->expected, floor)) {
		list_remove(&peer->out_of_order, &saved->link);
		handle(peer, &saved->packet);
		free(saved);
	}
}

void inbox_discard(struct peer *peer)
{
	list_for_each (saved, &peer->out_of_order, struct saved_packet, link) {
		list_remove(&peer->out_of_order, &saved->link);
		free(saved);
	}
}

void inbox_close_gap(struct peer *peer, uint16_t flags)
{
	list_for_each (saved, &peer->out_of_order, struct saved_packet, link)
		if (wire_begins_message(saved->packet.header.type))
			flags |= wire_lost_flag(saved->packet.header.flags & FLAG_TAGGED);
	inbox_discard(peer);
	for (int tagged = 0; tagged < 2; tagged++)
		if (flags & wire_lost_flag(tagged))
			match_report_loss(peer->endpoint, peer, tagged);
}

static uint64_t sequence_at(struct link *link)
{
	return container_of(link, struct saved_packet, link)->packet.header.sequence;
}

static void save(struct peer *peer, const struct packet *packet)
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
			match_report_loss(peer->endpoint, peer, packet->header.flags & FLAG_TAGGED);
		peer_lose_packet(peer);
		return;
	}
	saved->packet = *packet;
	saved->packet.payload = memcpy(saved->payload, packet->payload, packet->size);
	list_insert_after(&peer->out_of_order, before, &saved->link);
	peer_watch(peer);
}

static void take_in_order(struct peer *peer, const struct packet *packet)
{
	uint64_t sequence = packet->header.sequence;
	uint64_t floor = sequence - packet->header.lag;
	bool was_heard = peer->heard;

	peer->heard = true;
	peer->silent_ticks = 0;
	/* It is not in the order: it ends the wait for all before it. */
	if (unlikely(packet->header.type == PACKET_RESET)) {
		if (sequence >= peer->expected)
			handle(peer, packet);
		return;
	}
	if (unlikely(floor > peer->expected)) {
		handle_saved(peer, floor);
		peer->expected = MAX(peer->expected, floor);
	}
	if (sequence == peer->expected) {
		handle(peer, packet);
		handle_saved(peer, 0);
	} else if (sequence > peer->expected) {
		save(peer, packet);
		/* The gap may hold packets that came before we forgot this peer. */
		if (!was_heard)
			outbox_send_flags(peer, FLAG_PING);
	}
}

/* Only a datagram endpoint has the services' qkey for its own. */
static bool names_a_sender(const struct endpoint *endpoint, const struct header *header)
{
	return header->qkey &&
	       (endpoint->unreliable ? !header->service : header->qkey != WIRE_SERVICE_QKEY);
}

void inbox_take(struct endpoint *endpoint, const uint8_t *gid, uint16_t qp_number,
		const char *bytes, size_t size)
{
	struct address address = { .version = WIRE_VERSION };
	struct packet packet;
	const struct header *header = &packet.header;
	struct peer *peer;

	if (unlikely(!wire_parse(&packet, bytes, size) || !names_a_sender(endpoint, header))) {
		log_warn(EP_DATA, "dropped a malformed packet of %zu bytes", size);
		return;
	}
	memcpy(address.gid, gid, sizeof(address.gid));
	address.qp_number = header->service ?: qp_number;
	address.qkey = header->service ? WIRE_SERVICE_QKEY : header->qkey;
	peer = peer_get(endpoint, &address);
	if (unlikely(!peer)) {
		log_warn(EP_DATA, "dropped a packet: there is no memory or AH for its sender");
		if (!endpoint->unreliable && wire_begins_message(header->type))
			match_report_loss(endpoint, NULL, header->flags & FLAG_TAGGED);
	} else if (endpoint->unreliable) {
		if (header->type == PACKET_MESSAGE)
			match_take_message(peer, &packet);
	} else if (!header->service || lookup_admits(peer, qp_number, header)) {
		take_in_order(peer, &packet);
	}
}

void inbox_take_write(struct endpoint *endpoint, uint64_t cookie, uint32_t data, size_t length)
{
	if (cookie & CTS_COOKIE)
		rendezvous_take_write(endpoint, cookie, length);
	else
		target_take_immediate(endpoint, cookie, data, length);
}
