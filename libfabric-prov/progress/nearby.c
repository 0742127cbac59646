// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Packets through shared memory. Once the device has brought a few from a peer on this host, we
 * offer it a ring. Packets have one sequence on both paths. One in the ring waits there for those
 * before it, and the ring is drained before each event of the device that concerns its peer.
 *
 * A ring sleeps while it is idle, or while anyone sleeps on the domain. Its writer then uses the
 * device, which wakes the sleeper, and whose packet wakes the ring.
 */
#include "progress/progress.h"

#define PACKETS_BEFORE_OFFER 8
/* In local_packets: it has spoilt a ring, and gets no other. */
#define BARRED UINT8_MAX
/* So that one neighbour cannot keep the caller polling for ever. */
#define PACKETS_PER_POLL 256
#define TICKS_TO_SLEEP 2
#define TICKS_TO_CLOSE 8
#define MOST_STUCK_TICKS 3

/* Makes the peer a neighbour if need be. NULL if it may not be one. */
static struct neighbour *get_neighbour(struct peer *peer)
{
	struct neighbours *table = &peer->endpoint->neighbours;
	struct neighbour *neighbour;
	const uint32_t *watch;

	if (peer->neighbour)
		return peer_neighbour(peer);
	if (!peer->endpoint->options.shared_memory)
		return NULL;
	watch = sefadv_watch_qp(peer->host->ah, peer->qp_number);
	neighbour = watch ? sfi_neighbour_add(table, peer, watch) : NULL;
	if (neighbour)
		peer->neighbour = neighbour - table->all + 1;
	return neighbour;
}

static void offer_ring(struct peer *peer)
{
	struct neighbour *neighbour = get_neighbour(peer);
	struct ring_name name;

	if (!neighbour ||
	    __atomic_load_n(neighbour->watch, __ATOMIC_RELAXED) & SEFADV_WATCH_FAULTS ||
	    !sfi_ring_create(&neighbour->in, &name))
		return;
	neighbour->offered_fd = name.fd;
	neighbour->in_idle = neighbour->in_stuck = 0;
	sfi_outbox_reply(peer, &(struct job){ .header = { .type = PACKET_RING,
							  .key = name.token,
							  .pid = name.pid,
							  .fd = name.fd } });
}

void sfi_nearby_note_packet(struct peer *peer)
{
	const struct domain *domain = peer->endpoint->domain;

	if (domain->sleepers || domain->exiting || !peer->heard)
		return;
	if (peer->neighbour && peer_neighbour(peer)->in.memory) {
		sfi_neighbour_wake(&peer->endpoint->neighbours, peer_neighbour(peer));
	} else if (peer->local_packets != BARRED && ++peer->local_packets == PACKETS_BEFORE_OFFER) {
		peer->local_packets = 0;
		offer_ring(peer);
	}
}

void sfi_nearby_take_offer(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;
	struct neighbour *neighbour = get_neighbour(peer);

	if (!neighbour)
		return;
	sfi_ring_close(&neighbour->out);
	neighbour->needs_device = true;
	neighbour->out_idle = 0;
	if (!sfi_ring_attach(&neighbour->out,
			     &(struct ring_name){ header->key, header->pid, header->fd }))
		log_info(EP_DATA,
			 "QP %u is another user's or container's, so it gets no shared memory",
			 peer->qp_number);
}

/* Whatever the ring held is lost, and both sides must learn of that. */
static void bar(struct neighbour *neighbour)
{
	struct peer *peer = neighbour->peer;

	log_warn(EP_DATA, "QP %u has spoilt its shared memory, and must now use the device",
		 peer->qp_number);
	sfi_neighbour_stop_reading(&peer->endpoint->neighbours, neighbour);
	peer->local_packets = BARRED;
	peer->reset_flags |= FLAG_DROPPED;
	rtr_withdraw_from(peer);
	sfi_recovery_fail_peer(peer, FI_EIO, 0);
	sfi_inbox_close_gap(peer, FLAG_LOST_TAGGED | FLAG_LOST_UNTAGGED);
}

/* A handler may read such a payload twice, so it gets a copy that cannot change. */
__attribute__((noinline)) static void take_copy(struct peer *peer, struct packet *packet,
						packet_handler handle)
{
	_Alignas(uint64_t) char copy[RING_MAX_PACKET];

	packet->payload = memcpy(copy, packet->payload, packet->size);
	sfi_inbox_take(peer, packet, handle);
}

/* Returns false if the ring is empty, or its next packet is early. */
static bool take_record(struct neighbour *neighbour, packet_handler handle)
{
	struct ring *ring = &neighbour->in;
	uint32_t size = ring_peek(ring);
	struct peer *peer = neighbour->peer;
	struct packet packet;

	if (!size)
		return false;
	if (unlikely(
		    size > RING_MAX_PACKET ||
		    !sfi_wire_parse(&packet, ring_record_at(ring, ring->position)->packet, size))) {
		bar(neighbour);
		return true;
	}
	if (unlikely(packet.header.sequence > peer->expected))
		return false;
	if (!packet.size || wire_fills_receive(packet.header.type))
		sfi_inbox_take(peer, &packet, handle);
	else
		take_copy(peer, &packet, handle);
	ring_consume(ring, size);
	neighbour->in_idle = neighbour->in_stuck = 0;
	if (unlikely(neighbour->offered_fd >= 0))
		sfi_neighbour_end_offer(neighbour);
	return true;
}

static bool take_records(struct neighbour *neighbour, unsigned int most, packet_handler handle)
{
	unsigned int taken = 0;

	while (taken < most && is_linked(&neighbour->awake_link) && take_record(neighbour, handle))
		taken++;
	return taken;
}

void sfi_nearby_drain(struct peer *peer, packet_handler handle)
{
	take_records(peer_neighbour(peer), RING_SIZE / RING_LINE, handle);
}

bool sfi_nearby_poll(struct endpoint *endpoint, packet_handler handle)
{
	bool busy = false;

	list_for_each (neighbour, &endpoint->neighbours.awake, struct neighbour, awake_link) {
		if (unlikely(endpoint->channel->broken))
			sfi_neighbour_stop_reading(&endpoint->neighbours, neighbour);
		else if (ring_peek(&neighbour->in))
			busy |= take_records(neighbour, PACKETS_PER_POLL, handle);
	}
	return busy;
}

bool sfi_nearby_sleep(struct domain *domain)
{
	list_for_each (endpoint, &domain->endpoints, struct endpoint, link)
		list_for_each (neighbour, &endpoint->neighbours.awake, struct neighbour, awake_link)
			if (!sfi_neighbour_sleep(&endpoint->neighbours, neighbour))
				return false;
	return true;
}

static void age_ring_to_us(struct neighbours *table, struct neighbour *neighbour)
{
	if (++neighbour->in_idle < TICKS_TO_SLEEP)
		return;
	if (!sfi_neighbour_sleep(table, neighbour)) {
		if (++neighbour->in_stuck == MOST_STUCK_TICKS)
			bar(neighbour);
	} else if (neighbour->in_idle >= TICKS_TO_CLOSE) {
		sfi_neighbour_stop_reading(table, neighbour);
	}
}

/* Each side closes an idle ring by itself. More traffic brings a new offer. */
void sfi_nearby_tick(struct endpoint *endpoint)
{
	struct neighbours *table = &endpoint->neighbours;

	for (struct neighbour *entry = table->all; entry < table->all + MAX_NEIGHBOURS; entry++) {
		if (!entry->peer)
			continue;
		if (entry->in.memory)
			age_ring_to_us(table, entry);
		if (entry->out.memory && ++entry->out_idle >= TICKS_TO_CLOSE)
			sfi_ring_close(&entry->out);
		if (!entry->in.memory && !entry->out.memory)
			sfi_peer_remove_neighbour(entry->peer);
	}
}
