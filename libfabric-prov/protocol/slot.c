// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "protocol/slot.h"

/* So that a slot is there when it is needed, and is mostly not allocated. */
static bool has_spare(struct endpoint *endpoint)
{
	if (!endpoint->spare_slot)
		endpoint->spare_slot = malloc(sizeof(struct slot));
	return endpoint->spare_slot;
}

static bool has_share(const struct peer *peer)
{
	const struct channel *channel = peer_channel(peer);

	if (channel->room > channel->depth / 8)
		return peer->slots < 2 * channel->room;
	return channel->room && peer->slots <= channel->room / 64;
}

bool sfi_slot_is_within_share(const struct peer *peer)
{
	return has_share(peer) && has_spare(peer->endpoint);
}

struct slot *sfi_slot_take(struct peer *peer, enum slot_kind kind, struct work *work, bool urgent)
{
	struct endpoint *endpoint = peer->endpoint;
	struct channel *channel = peer_channel(peer);
	bool may_start = urgent ? channel->room : has_share(peer);
	char *buffer = NULL;
	struct slot *slot;

	if (!has_spare(endpoint) ||
	    !(work->carrier == CARRIER_RESERVED
		      ? sfi_channel_reserve(channel, work, !may_start, &buffer)
		      : may_start)) {
		endpoint->is_short = true;
		return NULL;
	}
	work->context = slot = endpoint->spare_slot;
	endpoint->spare_slot = NULL;
	memset(slot, 0, offsetof(struct slot, piece));
	slot->peer = peer;
	slot->kind = kind;
	slot->buffer = buffer;
	slot->length = work->length;
	slot->is_request = !work->joins;
	peer->slots += slot->is_request;
	return slot;
}

void sfi_slot_pin(struct slot *slot, const struct span *span)
{
	slot->pinned = sfi_pin_charge(&slot->peer->endpoint->pin_budget, span->start, span->length);
	slot->peer->pinned_slots++;
}

static struct list *list_of(const struct slot *slot)
{
	return slot->kind == SLOT_PACKET && !slot->is_stale ? &slot->peer->in_flight
							    : &slot->peer->endpoint->slots;
}

void sfi_slot_post(struct slot *slot, const struct work *work)
{
	struct channel *channel = peer_channel(slot->peer);
	struct slot *first = channel->open_context;

	if (work->joins) {
		slot->next_joined = first->next_joined;
		first->next_joined = slot;
	}
	if (!is_linked(&slot->link))
		list_append(list_of(slot), &slot->link);
	sfi_channel_post(channel, work);
}

void sfi_slot_end(struct slot *slot)
{
	if (slot->buffer)
		sfi_heap_give_back(&peer_channel(slot->peer)->heap, slot->buffer);
	slot->peer->slots -= slot->is_request;
	slot->has_ended = true;
}

void sfi_slot_free(struct slot *slot)
{
	struct endpoint *endpoint = slot->peer->endpoint;

	if (!slot->has_ended)
		sfi_slot_end(slot);
	sfi_pin_refund(&endpoint->pin_budget, slot->pinned);
	slot->peer->pinned_slots -= !!slot->pinned;
	if (is_linked(&slot->link))
		list_remove(list_of(slot), &slot->link);
	if (endpoint->spare_slot)
		free(slot);
	else
		endpoint->spare_slot = slot;
}
