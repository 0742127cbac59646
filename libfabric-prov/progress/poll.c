// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Polls a domain's channels, hands each event to its handler, and runs the tick once a second. */
#include "progress/progress.h"
#include "protocol/cts.h"

#define IDLE_POLLS_PER_YIELD 64

static void handle_packet(struct peer *peer, const struct packet *packet)
{
	static const packet_handler handlers[PACKET_TYPES] = {
		[PACKET_MESSAGE] = sfi_match_take_message,
		[PACKET_START] = sfi_match_take_message,
		[PACKET_MORE] = sfi_match_take_more,
		[PACKET_RTS] = sfi_match_take_message,
		[PACKET_CTS] = sfi_rendezvous_take_cts,
		[PACKET_DATA] = sfi_rendezvous_take_data,
		[PACKET_RESPONSE] = sfi_response_take,
		[PACKET_WRITE] = sfi_target_take_write,
		[PACKET_READ] = sfi_target_take_read,
		[PACKET_NOTICE] = sfi_target_take_notice,
		[PACKET_ATOMIC] = sfi_target_take_atomic,
		[PACKET_RESET] = sfi_recovery_take_reset,
		[PACKET_PUSH] = sfi_match_take_push,
		[PACKET_SYNC] = sfi_outbox_take_sync,
		[PACKET_SYNCED] = sfi_outbox_take_synced,
		[PACKET_RECEIPT] = sfi_peer_take_receipt,
		[PACKET_PULL] = sfi_rendezvous_take_pull,
		[PACKET_RING] = sfi_nearby_take_offer,
		[PACKET_RTR] = sfi_rtr_take,
		[PACKET_MISSED] = sfi_rendezvous_take_missed,
	};

	if (handlers[packet->header.type])
		handlers[packet->header.type](peer, packet);
}

/* Only a datagram endpoint has the services' qkey for its own. */
static bool names_a_sender(const struct endpoint *endpoint, const struct header *header)
{
	return header->qkey &&
	       (endpoint->unreliable ? !header->service : header->qkey != WIRE_SERVICE_QKEY);
}

/* A service is known by its number, whichever incarnation of it has sent the packet. */
static void take_packet(struct endpoint *endpoint, const struct channel_event *event)
{
	struct address address = { .version = WIRE_VERSION };
	struct packet packet;
	const struct header *header = &packet.header;
	struct peer *peer;

	if (unlikely(!sfi_wire_parse(&packet, event->bytes, event->length) ||
		     !names_a_sender(endpoint, header))) {
		log_warn(EP_DATA, "dropped a malformed packet of %u bytes", event->length);
		return;
	}
	memcpy(address.gid, event->gid, sizeof(address.gid));
	address.qp_number = header->service ?: event->qp_number;
	address.qkey = header->service ? WIRE_SERVICE_QKEY : header->qkey;
	peer = sfi_peer_get(endpoint, &address);
	if (unlikely(!peer)) {
		log_warn(EP_DATA, "dropped a packet: there is no memory or AH for its sender");
		if (!endpoint->unreliable && wire_begins_message(header->type))
			sfi_match_report_loss(endpoint, NULL, header->flags & FLAG_TAGGED);
	} else if (endpoint->unreliable) {
		if (header->type == PACKET_MESSAGE)
			sfi_match_take_message(peer, &packet);
	} else {
		if (peer->neighbour)
			sfi_nearby_drain(peer, handle_packet);
		if (header->service && !sfi_lookup_admits(peer, event->qp_number, header))
			return;
		sfi_inbox_take(peer, &packet, handle_packet);
		if (peer->host->is_local)
			sfi_nearby_note_packet(peer);
	}
}

static void take_event(struct endpoint *endpoint, const struct channel_event *event)
{
	if (event->type == EVENT_PACKET) {
		take_packet(endpoint, event);
	} else if (event->type == EVENT_DONE) {
		struct slot *slot = event->context;

		/* This may tell of the peer's end, which follows all that it has sent. */
		if (slot->peer->neighbour)
			sfi_nearby_drain(slot->peer, handle_packet);
		if (event->round_trip)
			__atomic_store_n(&slot->peer->host->round_trip, event->round_trip,
					 __ATOMIC_RELAXED);
		if (unlikely(event->over_memlock))
			sfi_pin_warn_of_memlock(&endpoint->pin_budget);
		sfi_completion_take(slot, event->status);
	} else if (event->cookie & CTS_COOKIE) {
		sfi_rendezvous_take_write(endpoint, event->cookie, event->length);
	} else {
		sfi_target_take_immediate(endpoint, event->cookie, event->immediate, event->length);
	}
}

static void lose_device(struct endpoint *endpoint)
{
	if (!endpoint->reported_broken)
		log_warn(EP_DATA, "the device has gone; close the endpoint and its domain");
	endpoint->reported_broken = true;
	sfi_completion_end_all(endpoint, FI_ENODEV);
}

/* Returns true if the tick ran, and something had asked for it. */
static bool tick_if_due(struct domain *domain)
{
	uint64_t now = sfi_now_milliseconds(CLOCK_MONOTONIC_COARSE);
	bool sending = false, was_wanted = domain->tick_wakes;

	if (now < domain->next_tick)
		return false;
	list_for_each (peer, &domain->watched, struct peer, watch_link)
		sfi_keepalive_check(peer);
	list_for_each (endpoint, &domain->endpoints, struct endpoint, link) {
		int err;

		sfi_nearby_tick(endpoint);
		sfi_rtr_tick(endpoint);
		sfi_slot_tick(endpoint);
		endpoint_submit(endpoint);
		err = sfi_channel_check(endpoint->channel);
		domain->device_gone |= err == EIO;
		if (err || endpoint->channel->broken)
			lose_device(endpoint);
		sending |= !endpoint->channel->broken && endpoint->channel->requests;
	}
	sfi_domain_set_tick(domain, now, sending || domain->watched.first);
	return was_wanted;
}

/*
 * A caller that spins on a long transfer may hold the CPU that the transfer needs: for its packets,
 * or for the peer. Open MPI spins on a long send even when it has been told to yield.
 */
static void share_cpu(struct endpoint *endpoint, bool had_event)
{
	endpoint->idle_polls = had_event ? 0 : endpoint->idle_polls + 1;
	if (endpoint->idle_polls < IDLE_POLLS_PER_YIELD)
		return;
	endpoint->idle_polls = 0;
	endpoint->domain->owes_yield = true;
	if (pin_budget_is_used(&endpoint->pin_budget))
		sfi_channel_kick(endpoint->channel);
}

bool sfi_progress_run(struct domain *domain)
{
	bool busy = false;

	list_for_each (endpoint, &domain->endpoints, struct endpoint, link) {
		struct channel_event event;
		bool had_event = endpoint->neighbours.awake.first &&
				 sfi_nearby_poll(endpoint, handle_packet);

		for (; sfi_channel_poll(endpoint->channel, &event); had_event = true)
			take_event(endpoint, &event);
		if (unlikely(endpoint->needs_pins.first))
			sfi_rendezvous_resume(endpoint);
		endpoint->polls_for_pins = false;
		if (endpoint->blocked.first)
			sfi_outbox_resume(endpoint);
		if (unlikely(endpoint->own_rtr.peer) && !had_event)
			sfi_match_offer_receive(endpoint);
		endpoint_submit(endpoint);
		if (unlikely(endpoint->long_sends || pin_budget_is_used(&endpoint->pin_budget)))
			share_cpu(endpoint, had_event);
		/* A wait for pins ends by polling, so nobody may sleep through it. */
		busy |= had_event || endpoint->needs_pins.first || endpoint->polls_for_pins;
	}
	/* Reading the clock would delay what has just arrived, so it mostly waits for a lull. */
	if (!busy || !++domain->busy_rounds)
		busy |= tick_if_due(domain);
	return busy;
}

/* Whoever takes an event rearms, so each CQ is always either armed or has an event waiting. */
void sfi_progress_rearm(struct domain *domain)
{
	struct ibv_cq *cq;
	void *context;

	while (!ibv_get_cq_event(domain->comp_channel, &cq, &context)) {
		ibv_ack_cq_events(cq, 1);
		ibv_req_notify_cq(cq, 0);
	}
	if (unlikely(errno == EIO)) {
		domain->device_gone = true;
		list_for_each (endpoint, &domain->endpoints, struct endpoint, link)
			lose_device(endpoint);
	}
}
