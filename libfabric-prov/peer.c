// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A peer is freed only by the AV, the tick or its endpoint's close, so no handler need hold it. */
#include "peer.h"
#include "endpoint.h"
#include "inbox.h"
#include "outbox.h"
#include "rendezvous.h"

#include <stdlib.h>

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
	/* Beyond any number that an earlier peer with this address has used. */
	peer->next_sequence = endpoint->packets_sent;
	hash_insert(&endpoint->av->peers, &peer->node);
	list_append(&endpoint->peers, &peer->link);
	entry = av_find(endpoint->av, address);
	if (entry)
		peer_list(peer, entry);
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

void peer_list(struct peer *peer, struct av_entry *entry)
{
	peer->entry = entry;
	peer->address.wishes = entry->address.wishes;
	peer->removed = false;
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

static bool is_awaited(const struct peer *peer)
{
	return peer->operations.first || peer->early.first || peer->arriving || peer->grants.first;
}

static bool is_idle(const struct peer *peer)
{
	return !is_awaited(peer) && !peer->slots && !peer->jobs && !peer->references &&
	       !peer->lost_packet;
}

void peer_unlist(struct peer *peer)
{
	leave_entry(peer);
	peer->removed = true;
	if (is_idle(peer))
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

void peer_tick(struct peer *peer)
{
	if (peer->lost_packet)
		peer_fail(peer, FI_ENOMEM, 0);
	if (peer->removed && is_idle(peer))
		peer_free(peer);
	else if (!peer->removed && !is_awaited(peer))
		list_remove(&peer->endpoint->domain->watched, &peer->watch_link);
	/* A packet in flight tests the peer as well as a ping would. */
	else if (is_awaited(peer) && !peer->in_flight.first)
		outbox_send_flags(peer, FLAG_PING);
}

void peer_abandon(struct peer *peer, int err, int device_status)
{
	rendezvous_abandon(peer, err);
	match_abandon(peer, err);
	outbox_abandon(peer, err, device_status);
	operations_abandon(peer, UINT64_MAX, err, device_status);
}

void peer_take_reset(struct peer *peer, const struct packet *packet)
{
	rendezvous_abandon(peer, FI_ECONNRESET);
	match_abandon(peer, FI_ECONNRESET);
	if (packet->header.address)
		operations_abandon(peer, packet->header.address - 1, FI_ECONNRESET, 0);
}

void peer_fail(struct peer *peer, int err, int device_status)
{
	peer_abandon(peer, err, device_status);
	peer->owes_reset = true;
	peer->lost_packet = false;
}

void peer_lose_packet(struct peer *peer)
{
	log_warn(EP_DATA, "no memory for a packet; all that is under way with its peer will fail");
	peer->lost_packet = true;
	peer_watch(peer);
}
