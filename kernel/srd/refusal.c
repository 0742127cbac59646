// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Refusals: the statuses of the requests that did not succeed.
 *
 * They are numbered, and every ack repeats those not yet confirmed. A sender
 * reads an ack's ranges only when it has every refusal given before that ack.
 * So a request that is wholly acknowledged and not refused has succeeded.
 */
#include "internal.h"

void srd_refusals_init(struct srd_refusals *refusals)
{
	refusals->ring = refusals->first_ring;
	refusals->capacity = SRD_REFUSALS_INLINE;
}

static struct srd_refusal *entry_of(const struct srd_refusals *refusals, u32 serial)
{
	return &refusals->ring[serial & (refusals->capacity - 1)];
}

/* Frees the ring. What it held must be confirmed, or copied. */
void srd_refusals_trim(struct srd_conn_state *c)
{
	if (c->refusals.ring != c->refusals.first_ring)
		srd_free(c, c->refusals.ring);
	srd_refusals_init(&c->refusals);
}

/* Makes room for one more. */
bool srd_refusals_reserve(struct srd_conn_state *c)
{
	struct srd_refusals *refusals = &c->refusals;
	u32 capacity = 4 * refusals->capacity;
	struct srd_refusal *ring;
	u32 serial;

	if (srd_refusals_pending(refusals) < refusals->capacity)
		return true;
	ring = capacity <= SRD_MAX_REFUSALS ? srd_alloc(c, capacity * sizeof(*ring)) : NULL;
	if (!ring)
		return false;
	for (serial = refusals->first; serial != refusals->end; serial++)
		ring[serial & (capacity - 1)] = *entry_of(refusals, serial);
	srd_refusals_trim(c);
	refusals->ring = ring;
	refusals->capacity = capacity;
	return true;
}

void srd_refusals_add(struct srd_conn_state *c, u32 id, u8 status)
{
	*entry_of(&c->refusals, c->refusals.end++) = (struct srd_refusal){ id, status };
	c->acks.urgent = true;
}

/* Appends the oldest to an ack of this size, up to limit. Returns the bytes added. */
noinline u32 srd_refusals_put(const struct srd_refusals *refusals, struct srd_wire_ack *ack,
			      u32 size, u32 limit)
{
	struct srd_wire_refusals *list = (void *)ack + size;
	u32 room = (limit - size - sizeof(*list)) / sizeof(list->entries[0]);
	u32 i;

	ack->nr_refusals = min(srd_refusals_pending(refusals), room);
	list->serial = cpu_to_le32(refusals->first);
	list->end = cpu_to_le32(refusals->end);
	for (i = 0; i < ack->nr_refusals; i++) {
		const struct srd_refusal *refusal = entry_of(refusals, refusals->first + i);

		list->entries[i].id = cpu_to_le32(refusal->id);
		list->entries[i].status = refusal->status;
	}
	return struct_size(list, entries, ack->nr_refusals);
}

void srd_refusals_confirm(struct srd_conn_state *c, u32 serial)
{
	struct srd_refusals *refusals = &c->refusals;

	if (serial == refusals->first || serial - refusals->first > srd_refusals_pending(refusals))
		return;
	refusals->first = serial;
	/* The last ack may not have held them all. */
	if (srd_refusals_pending(refusals))
		c->acks.urgent = true;
}

/* Returns true if no refusal is missing, so that the ack's ranges may be read. */
noinline bool srd_refusals_take(struct srd_conn_state *c, u64 now,
				const struct srd_wire_refusals *list, u32 count)
{
	struct srd_refusals *refusals = &c->refusals;
	u32 i;

	for (i = refusals->expected - le32_to_cpu(list->serial); i < count; i++) {
		const struct srd_wire_refusal *refusal = &list->entries[i];
		struct srd_message *message;

		refusals->expected++;
		message = srd_message_find(&c->out.requests, le32_to_cpu(refusal->id));
		if (message) {
			c->recovery.progress_at = now;
			srd_message_end(c, message, refusal->status);
		}
	}
	refusals->confirm_owed = true;
	return (s32)(refusals->expected - le32_to_cpu(list->end)) >= 0;
}
