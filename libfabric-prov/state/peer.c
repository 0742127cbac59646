// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A peer is freed only by the AV, the tick or its endpoint's close, so no handler need hold it. */
#include "state/peer.h"
#include "progress/lookup.h"
#include "protocol/inbox.h"
#include "protocol/outbox.h"
#include "protocol/rendezvous.h"
#include "state/endpoint.h"

#include <stdlib.h>

/* A peer that stays silent gets this many pings, and then one packet in so many ticks. */
#define FIRST_PINGS 4
#define SLOW_TICKS 64

_Static_assert(sizeof(struct peer) <= 232, "with malloc's word and a bucket, 256 bytes at most");

static uint64_t hash_of_pair(const struct endpoint *endpoint, const struct address *address)
{
	return hash_mix(address_hash(address), (uintptr_t)endpoint);
}

uint64_t peer_hash(const struct hash_node *node)
{
	const struct peer *peer = container_of(node, struct peer, node);

	return hash_of_pair(peer->endpoint, &peer->address);
}

struct peer *peer_find(const struct endpoint *endpoint, const struct address *address)
{
	hash_for_each (node, &endpoint->av->peers, hash_of_pair(endpoint, address)) {
		struct peer *peer = container_of(node, struct peer, node);

		if (peer->endpoint == endpoint && address_equal(&peer->address, address))
			return peer;
	}
	return NULL;
}

struct peer *peer_get(struct endpoint *endpoint, const struct address *address)
{
	struct peer *peer = peer_find(endpoint, address);
	struct av_entry *entry;
	struct host *host;

	if (peer)
		return peer;
	host = device_host(endpoint->domain->device, address->gid);
	peer = host ? calloc(1, sizeof(*peer)) : NULL;
	if (!peer)
		return NULL;
	peer->address = *address;
	peer->endpoint = endpoint;
	peer->host = host;
	peer->needs_lookup = peer_is_service(peer);
	if (!peer->needs_lookup) {
		peer->qkey = address->qkey;
		peer->qp_number = address->qp_number;
	}
	/* Beyond any number that an earlier peer with this address has used. */
	peer->next_sequence = endpoint->packets_sent;
	hash_insert(&endpoint->av->peers, &peer->node);
	list_append(&endpoint->peers, &peer->link);
	entry = av_find(endpoint->av, address);
	if (entry)
		peer_attach(peer, entry);
	else
		peer_watch(peer);
	return peer;
}

struct peer *peer_at(struct endpoint *endpoint, fi_addr_t index)
{
	struct av_entry *entry = av_entry(endpoint->av, index);

	if (unlikely(!entry)) {
		log_warn(EP_DATA, "%llu is not in the AV", (unsigned long long)index);
		return NULL;
	}
	if (entry->first_peer && entry->first_peer->endpoint == endpoint)
		return entry->first_peer;
	return peer_get(endpoint, &entry->address);
}

void peer_attach(struct peer *peer, struct av_entry *entry)
{
	peer->entry = entry;
	if (!peer_is_service(peer) || peer->needs_lookup)
		peer->address = entry->address;
	if (!entry->first_peer)
		entry->first_peer = peer;
}

static void leave_entry(struct peer *peer)
{
	if (peer->entry && peer->entry->first_peer == peer)
		peer->entry->first_peer = NULL;
	peer->entry = NULL;
}

void peer_free(struct peer *peer)
{
	struct endpoint *endpoint = peer->endpoint;

	leave_entry(peer);
	inbox_discard(peer);
	if (is_linked(&peer->watch_link))
		list_remove(&endpoint->domain->watched, &peer->watch_link);
	list_remove(&endpoint->peers, &peer->link);
	hash_remove(&endpoint->av->peers, &peer->node);
	free(peer);
}

static bool must_be_told(const struct peer *peer)
{
	return peer->owes_reset && !peer->seems_closed;
}

/* While it may send again we keep our place in its stream, or its next packet might have to wait.
 */
static bool can_forget(const struct peer *peer)
{
	return !peer->entry && !peer->heard && !must_be_told(peer) && !peer->doubts_incarnation &&
	       !peer_is_awaited(peer) && !peer->slots && !peer->jobs && !peer->refs &&
	       !peer->lost_packet;
}

void peer_detach(struct peer *peer)
{
	leave_entry(peer);
	if (can_forget(peer))
		peer_free(peer);
	else
		peer_watch(peer);
}

void peer_watch(struct peer *peer)
{
	struct domain *domain = peer->endpoint->domain;

	if (!is_linked(&peer->watch_link))
		list_append(&domain->watched, &peer->watch_link);
	domain_schedule_tick(domain);
}

/* A ping draws any RESET that it owes us. A probe does not pile up at a peer that is not polling.
 */
static void check_awaited(struct peer *peer)
{
	uint8_t ticks = peer->silent_ticks++;

	if (peer->owes_reset || ticks < FIRST_PINGS || !(ticks % SLOW_TICKS))
		outbox_send_flags(peer, FLAG_PING);
	else
		outbox_probe(peer);
}

/* Nothing waits for this, so it is done ever less often: to tell of a loss, or to find it gone. */
static void check_idle(struct peer *peer)
{
	uint8_t ticks = peer->silent_ticks + 1;

	if (!(ticks & (ticks - 1)) || !(ticks % SLOW_TICKS)) {
		if (!port_has_slots_to_spare(&peer->endpoint->port))
			return;
		if (must_be_told(peer))
			outbox_send_reset(peer);
		else if (peer->heard && ticks != 1)
			outbox_probe(peer);
	}
	peer->silent_ticks = ticks;
}

void keepalive_check(struct peer *peer)
{
	if (peer->lost_packet)
		recovery_fail_peer(peer, FI_ENOMEM, 0);
	if (can_forget(peer))
		peer_free(peer);
	else if (peer->doubts_incarnation)
		outbox_lookup(peer);
	else if (peer->entry && !peer_is_awaited(peer) &&
		 (!peer->reset_flags || peer->seems_closed))
		list_remove(&peer->endpoint->domain->watched, &peer->watch_link);
	/* A request under way tests the peer already, however long the network is down. */
	else if (peer->slots || !peer->qkey)
		return;
	else if (peer_is_awaited(peer))
		check_awaited(peer);
	else
		check_idle(peer);
}

/* If it is gone, requests that wait for a service's lookup stay: they are for its next life. */
static void abandon(struct peer *peer, int err, int device_status, bool is_gone)
{
	bool keeps_requests = is_gone && peer->needs_lookup;

	/* The errors below make replies, which must not pass over what has been lost. */
	peer->owes_reset = false;
	peer->resetting = true;
	rendezvous_abandon(peer, err);
	match_abandon(peer, err);
	inflight_disown(peer, is_gone ? 0 : err, device_status);
	operation_abandon_up_to(peer, UINT64_MAX - keeps_requests, err, device_status);
	if (!keeps_requests)
		outbox_drop_jobs(peer, &peer->requests, err, device_status);
	outbox_drop_jobs(peer, &peer->replies, err, device_status);
	peer->resetting = peer->syncing = peer->lost_packet = false;
}

void recovery_abandon_peer(struct peer *peer, int err, int device_status)
{
	abandon(peer, err, device_status, false);
}

void recovery_end_incarnation(struct peer *peer, int err, int device_status)
{
	inbox_close_gap(peer, 0);
	abandon(peer, err, device_status, true);
	peer->heard = peer->is_full = peer->unsynced = peer->needs_sync = false;
	peer->needs_lookup = peer_is_service(peer);
	/* Another host may have held its address for a moment, and then its stream has a hole. */
	peer->seems_closed = !peer->needs_lookup && !peer->endpoint->unreliable;
	if (peer->seems_closed)
		peer->owes_reset = peer->just_failed = true;
	else
		peer->reset_flags = 0;
}

void recovery_fail_peer(struct peer *peer, int err, int device_status)
{
	if (peer->arriving || peer->lost_packet || rendezvous_is_finishing(peer))
		peer->reset_flags |= FLAG_DROPPED;
	if (err == FI_ECONNREFUSED) {
		recovery_end_incarnation(peer, err, device_status);
		return;
	}
	peer->seems_closed = false;
	recovery_abandon_peer(peer, err, device_status);
	peer->owes_reset = peer->qkey && !peer->endpoint->unreliable;
	peer->just_failed = true;
	peer->silent_ticks = 0;
	if (!peer->owes_reset)
		peer->reset_flags = 0;
	if (peer->reset_flags)
		peer_watch(peer);
}

void recovery_take_reset(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;

	rendezvous_abandon(peer, FI_ECONNRESET);
	match_abandon(peer, FI_ECONNRESET);
	inbox_close_gap(peer, header->flags);
	if (header->flags & FLAG_DROPPED)
		operation_report_dropped(peer);
	if (header->flags & FLAG_CLOSED) {
		recovery_end_incarnation(peer, FI_ECONNREFUSED, 0);
		return;
	}
	/* Its answer to our SYNC may be among what it has given up. */
	peer->syncing = false;
	if (header->address)
		operation_abandon_up_to(peer, header->address - 1, FI_ECONNRESET, 0);
}

void peer_lose_packet(struct peer *peer)
{
	log_warn(EP_DATA, "no memory for a packet; all that is under way with its peer will fail");
	peer->lost_packet = true;
	peer_watch(peer);
}
