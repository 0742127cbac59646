// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "state/peer.h"

_Static_assert(sizeof(struct peer) <= 232, "with malloc's word and a bucket, 256 bytes at most");

static uint64_t hash_of_pair(const struct endpoint *endpoint, const struct address *address)
{
	return hash_mix(address_hash(address), (uintptr_t)endpoint);
}

uint64_t sfi_peer_hash(const struct hash_node *node)
{
	const struct peer *peer = container_of(node, struct peer, node);

	return hash_of_pair(peer->endpoint, &peer->address);
}

struct peer *sfi_peer_find(const struct endpoint *endpoint, const struct address *address)
{
	hash_for_each (node, &endpoint->av->peers, hash_of_pair(endpoint, address)) {
		struct peer *peer = container_of(node, struct peer, node);

		if (peer->endpoint == endpoint && address_equal(&peer->address, address))
			return peer;
	}
	return NULL;
}

struct peer *sfi_peer_get(struct endpoint *endpoint, const struct address *address)
{
	struct peer *peer = sfi_peer_find(endpoint, address);
	struct av_entry *entry;
	struct host *host;

	if (peer)
		return peer;
	host = sfi_device_host(endpoint->domain->device, address->gid);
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
	sfi_hash_insert(&endpoint->av->peers, &peer->node);
	list_append(&endpoint->peers, &peer->link);
	entry = sfi_av_find(endpoint->av, address);
	if (entry)
		sfi_peer_attach(peer, entry);
	else
		sfi_peer_watch(peer);
	return peer;
}

int sfi_peer_at(struct endpoint *endpoint, fi_addr_t index, struct peer **peer)
{
	struct av_entry *entry = av_entry(endpoint->av, index);

	if (unlikely(!entry))
		return refuse(FI_EINVAL, EP_DATA, "%llu is not in the AV",
			      (unsigned long long)index);
	*peer = entry->first_peer;
	if (!*peer || (*peer)->endpoint != endpoint)
		*peer = sfi_peer_get(endpoint, &entry->address);
	return *peer ? 0 : -FI_ENOMEM;
}

void sfi_peer_attach(struct peer *peer, struct av_entry *entry)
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

void sfi_peer_remove_neighbour(struct peer *peer)
{
	if (peer->neighbour)
		sfi_neighbour_remove(&peer->endpoint->neighbours, peer_neighbour(peer));
	peer->neighbour = 0;
}

void sfi_peer_free(struct peer *peer)
{
	if (peer->endpoint->own_rtr.peer == peer)
		peer->endpoint->own_rtr.peer = NULL;
	if (peer->endpoint->last_rtr.peer == peer)
		peer->endpoint->last_rtr.peer = NULL;
	sfi_peer_remove_neighbour(peer);
	leave_entry(peer);
	sfi_peer_unwatch(peer);
	list_remove(&peer->endpoint->peers, &peer->link);
	sfi_hash_remove(&peer->endpoint->av->peers, &peer->node);
	free(peer);
}

/* While it may send again we keep our place in its stream, or its next packet might wait. */
bool sfi_peer_is_forgettable(const struct peer *peer)
{
	return !peer->entry && !peer->heard && !peer_must_be_told(peer) &&
	       !peer->doubts_incarnation && !peer_is_awaited(peer) && !peer->slots && !peer->refs &&
	       !peer->lost_packet;
}

void sfi_peer_detach(struct peer *peer)
{
	leave_entry(peer);
	if (sfi_peer_is_forgettable(peer))
		sfi_peer_free(peer);
	else
		sfi_peer_watch(peer);
}

void sfi_peer_watch(struct peer *peer)
{
	struct domain *domain = peer->endpoint->domain;

	if (!is_linked(&peer->watch_link))
		list_append(&domain->watched, &peer->watch_link);
	sfi_domain_schedule_tick(domain);
}

void sfi_peer_unwatch(struct peer *peer)
{
	if (is_linked(&peer->watch_link))
		list_remove(&peer->endpoint->domain->watched, &peer->watch_link);
}

bool sfi_peer_charge(struct peer *peer, size_t size)
{
	uint8_t mark = peer_last_mark(peer);

	if (peer->endpoint->unreliable)
		return false;
	peer->charged += howmany(size, CREDIT_UNIT);
	if (peer_last_mark(peer) == mark)
		return false;
	if (peer_marks_out(peer) >= CREDIT_LEAST_MARKS)
		sfi_peer_watch(peer);
	return true;
}

void sfi_peer_take_receipt(struct peer *peer, const struct packet *packet)
{
	uint8_t mark = packet->header.data % WIRE_MARKS;

	if ((uint8_t)(mark - peer->returned_mark) % WIRE_MARKS <= peer_marks_out(peer)) {
		peer->returned_mark = mark;
		peer->returns_marks = true;
	}
}

void sfi_peer_lose_packet(struct peer *peer)
{
	log_warn(EP_DATA, "no memory for a packet; all that is under way with its peer will fail");
	peer->lost_packet = true;
	sfi_peer_watch(peer);
}
