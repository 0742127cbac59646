// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "protocol/slot.h"

struct slot_pool *sfi_slot_pool_create(void)
{
	struct slot_pool *pool = calloc(1, sizeof(*pool));

	for (; pool && pool->free_count < CHANNEL_DEPTH; pool->free_count++)
		list_append(&pool->free, &pool->all[pool->free_count].link);
	return pool;
}

bool sfi_slot_is_within_share(const struct peer *peer, bool with_buffer)
{
	return peer->slots < peer->endpoint->slots->free_count &&
	       (!with_buffer || peer->buffers < peer_channel(peer)->free_buffer_count);
}

bool sfi_slot_is_left(const struct peer *peer, bool with_buffer)
{
	return peer->endpoint->slots->free_count &&
	       (!with_buffer || peer_channel(peer)->free_buffer_count);
}

struct slot *sfi_slot_take(struct peer *peer, enum slot_kind kind, bool with_buffer)
{
	struct slot_pool *pool = peer->endpoint->slots;
	struct slot *slot = list_first(&pool->free, struct slot, link);
	struct channel *channel = peer_channel(peer);

	list_remove(&pool->free, &slot->link);
	pool->free_count--;
	memset(slot, 0, offsetof(struct slot, piece));
	slot->peer = peer;
	slot->kind = kind;
	if (with_buffer)
		slot->buffer = channel->free_buffers[--channel->free_buffer_count];
	peer->slots++;
	peer->buffers += with_buffer;
	return slot;
}

void sfi_slot_pin(struct slot *slot, const struct span *span)
{
	slot->pinned = sfi_pin_charge(&slot->peer->endpoint->pin_budget, span->start, span->length);
	slot->peer->pinned_slots++;
}

void sfi_slot_free_buffer(struct slot *slot)
{
	struct channel *channel = peer_channel(slot->peer);

	if (slot->buffer) {
		channel->free_buffers[channel->free_buffer_count++] = slot->buffer;
		slot->peer->buffers--;
		slot->buffer = NULL;
	}
}

void sfi_slot_free(struct slot *slot)
{
	struct endpoint *endpoint = slot->peer->endpoint;

	sfi_slot_free_buffer(slot);
	sfi_pin_refund(&endpoint->pin_budget, slot->pinned);
	slot->peer->pinned_slots -= !!slot->pinned;
	slot->peer->slots--;
	slot->peer = NULL;
	list_insert_after(&endpoint->slots->free, NULL, &slot->link);
	endpoint->slots->free_count++;
}

struct work sfi_slot_work(struct slot *slot, enum ibv_wr_opcode opcode)
{
	return (struct work){ .opcode = opcode,
			      .context = slot,
			      .host = slot->peer->host,
			      .qkey = slot->peer->qkey,
			      .qp_number = slot->peer->qp_number,
			      .carrier = slot->buffer ? CARRIER_BUFFER : CARRIER_NONE,
			      .bytes = slot->buffer,
			      .length = slot->length };
}

void sfi_slot_post(struct work work)
{
	struct channel *channel = peer_channel(((struct slot *)work.context)->peer);

	channel->ops->post(channel, &work);
}
