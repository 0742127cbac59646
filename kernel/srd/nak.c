// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * NAKs: the statuses of the requests that did not succeed.
 *
 * They are numbered, and acks repeat those not yet confirmed. A sender
 * reads an ack's ranges only when it has every NAK given before that ack.
 * So a request that is wholly acknowledged with no NAK has succeeded.
 */
#include "internal.h"

void srd_naks_init(struct srd_naks *naks)
{
	naks->ring = naks->first_ring;
	naks->capacity = SRD_NAKS_INLINE;
}

static struct srd_nak *entry_of(const struct srd_naks *naks, u32 serial)
{
	return &naks->ring[serial & (naks->capacity - 1)];
}

/* Frees the ring. Its entries must have been confirmed, or copied. */
void srd_naks_trim(struct srd_conn_state *c)
{
	if (c->naks.ring != c->naks.first_ring)
		srd_free(c, c->naks.ring);
	srd_naks_init(&c->naks);
}

/* Makes room for one more. */
bool srd_naks_reserve(struct srd_conn_state *c)
{
	struct srd_naks *naks = &c->naks;
	u32 capacity = 4 * naks->capacity;
	struct srd_nak *ring;
	u32 serial;

	if (srd_naks_pending(naks) < naks->capacity)
		return true;
	ring = capacity <= SRD_MAX_NAKS ? srd_alloc(c, capacity * sizeof(*ring)) : NULL;
	if (!ring)
		return false;
	for (serial = naks->first; serial != naks->end; serial++)
		ring[serial & (capacity - 1)] = *entry_of(naks, serial);
	srd_naks_trim(c);
	naks->ring = ring;
	naks->capacity = capacity;
	return true;
}

void srd_naks_add(struct srd_conn_state *c, u32 id, u8 status)
{
	*entry_of(&c->naks, c->naks.end++) = (struct srd_nak){ id, status };
	c->acks.urgent = true;
}

/*
 * Appends NAKs to an ack of this size, up to limit. Returns the bytes added. If not all fit, those
 * never sent come first, or a long path would carry only one ack's worth in each round trip.
 */
u32 srd_naks_put(struct srd_naks *naks, struct srd_wire_ack *ack, u32 size, u32 limit)
{
	struct srd_wire_naks *list = (void *)ack + size;
	u32 room = (limit - size - sizeof(*list)) / sizeof(list->entries[0]);
	u32 serial = naks->first, i;

	if (srd_naks_pending(naks) > room && srd_naks_unsent(naks))
		serial = naks->unsent;
	ack->nr_naks = min(naks->end - serial, room);
	if (srd_naks_unsent(naks))
		naks->unsent = serial + ack->nr_naks;
	list->serial = cpu_to_le32(serial);
	list->end = cpu_to_le32(naks->end);
	for (i = 0; i < ack->nr_naks; i++) {
		const struct srd_nak *nak = entry_of(naks, serial + i);

		list->entries[i].id = cpu_to_le32(nak->id);
		list->entries[i].status = nak->status;
	}
	return struct_size(list, entries, ack->nr_naks);
}

void srd_naks_confirm(struct srd_conn_state *c, u32 serial)
{
	struct srd_naks *naks = &c->naks;

	if (serial == naks->first || serial - naks->first > naks->unsent - naks->first)
		return;
	naks->first = serial;
	/* The last ack may not have had room for them all. */
	if (srd_naks_pending(naks))
		c->acks.urgent = true;
}

/* Returns true if no NAK is missing, so that the ack's ranges may be read. */
noinline bool srd_naks_take(struct srd_conn_state *c, u64 now, const struct srd_wire_naks *list,
			    u32 count)
{
	struct srd_naks *naks = &c->naks;
	u32 i;

	for (i = naks->expected - le32_to_cpu(list->serial); i < count; i++) {
		const struct srd_wire_nak *nak = &list->entries[i];
		struct srd_message *message;

		naks->expected++;
		message = srd_message_find(&c->out.requests, le32_to_cpu(nak->id));
		if (message) {
			c->recovery.progress_at = now;
			srd_message_end(c, message, nak->status);
		}
	}
	naks->confirm_owed = true;
	return (s32)(naks->expected - le32_to_cpu(list->end)) >= 0;
}
