// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "protocol/slot.h"

#define LEAST_SHARE 3
#define STALLED_TICKS 2
/* Beyond least shares. Each may hold a copy of 32 KiB in the kernel, so this is 256 MiB. */
#define MOST_STALLED_EXCESS 8192

/* So that a slot is there when it is needed, and is mostly not allocated. */
static bool has_spare(struct endpoint *endpoint)
{
	if (!endpoint->spare_slot)
		endpoint->spare_slot = malloc(sizeof(struct slot));
	return endpoint->spare_slot;
}

unsigned int sfi_slot_count(const struct endpoint *endpoint)
{
	unsigned int requests = endpoint->channel->requests;

	return requests - MIN(endpoint->stalled_slots, requests);
}

static bool has_share(const struct peer *peer)
{
	struct channel *channel = peer_channel(peer);
	unsigned int room = channel->depth - MIN(sfi_slot_count(peer->endpoint), channel->depth);
	bool has_plenty = room > channel->depth / 8 && peer->slot_ticks < STALLED_TICKS;

	return peer->slots < (has_plenty ? 2 * room : LEAST_SHARE) &&
	       sfi_channel_make_room(channel);
}

void sfi_slot_tick(struct endpoint *endpoint)
{
	unsigned int least = 0, all = 0;

	/* There may be very many peers, so they are visited only while something is scarce. */
	if (endpoint->channel->requests > endpoint->channel->depth / 8 || endpoint->blocked.first) {
		list_for_each (peer, &endpoint->peers, struct peer, link) {
			peer->slot_ticks += peer->slots && peer->slot_ticks < STALLED_TICKS;
			if (peer->slot_ticks == STALLED_TICKS) {
				least += MIN(peer->slots, LEAST_SHARE);
				all += peer->slots;
			}
		}
	}
	endpoint->stalled_slots = MIN(all, least + MOST_STALLED_EXCESS);
	endpoint->buffer_ticks += endpoint->buffer_ticks < STALLED_TICKS;
}

bool sfi_slot_buffers_are_stalled(const struct endpoint *endpoint)
{
	return endpoint->stalled_slots && endpoint->buffer_ticks == STALLED_TICKS;
}

bool sfi_slot_is_within_share(const struct peer *peer)
{
	return has_share(peer) && has_spare(peer->endpoint);
}

struct slot *sfi_slot_take(struct peer *peer, enum slot_kind kind, struct work *work, bool urgent)
{
	struct endpoint *endpoint = peer->endpoint;
	struct channel *channel = peer_channel(peer);
	bool may_start = urgent ? sfi_channel_make_room(channel) : has_share(peer);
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
	if (buffer)
		endpoint->buffer_ticks = 0;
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
							    : slot_bucket_of(slot->peer);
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
	if (slot->buffer) {
		sfi_heap_give_back(&peer_channel(slot->peer)->heap, slot->buffer);
		slot->peer->endpoint->buffer_ticks = 0;
	}
	slot->peer->slots -= slot->is_request;
	slot->peer->slot_ticks = 0;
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
