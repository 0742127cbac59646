// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Taking a packet in two steps, with the owner's copying between them. It is
 * acknowledged only in the second, once all of its bytes are in place.
 */
#include "internal.h"

static enum srd_verdict take_sections(struct srd_conn_state *c, u64 now,
				      const struct srd_sections *sections)
{
	const struct srd_wire_ack *ack = sections->ack;

	if (unlikely(ack && le64_to_cpu(ack->top) > c->recovery.next_number))
		return SRD_DROP_WINDOW;
	if (unlikely(sections->confirm))
		srd_naks_confirm(c, le32_to_cpu(sections->confirm->serial));
	if (ack && (likely(!sections->naks) ||
		    srd_naks_take(c, now, sections->naks, ack->nr_naks)))
		srd_recovery_ack(c, now, ack);
	return SRD_ACCEPTED;
}

static void take_probe(struct srd_conn_state *c, u64 now)
{
	if (c->acks.delay_until != SRD_NEVER)
		srd_acks_end_delay(&c->acks);
	else if (c->recovery.top_acked < c->paths.ack_end)
		/* Our acks may be what is getting lost. */
		c->paths.ack_path = srd_path_random(&c->paths);
	c->acks.probed = true;
	srd_acks_owe(c, now, true);
}

static enum srd_verdict take_chunks(struct srd_conn_state *c, u64 now,
				    const struct srd_packet *packet,
				    const struct srd_wire_chunk *chunk,
				    struct srd_placement *placements, u32 *count)
{
	const struct srd_wire_data *data = (const void *)packet->header;
	struct srd_placement *first = placements + *count;
	u64 number = le64_to_cpu(data->number);
	enum srd_verdict verdict = SRD_ACCEPTED;
	struct srd_placement *next = first;
	u32 from = packet->header_size;
	u32 i;

	for (i = 0; i < data->nr_chunks; i++, chunk = srd_chunk_next(chunk)) {
		enum srd_verdict result;

		*next = (struct srd_placement){
			.offset = le32_to_cpu(chunk->offset),
			.length = le16_to_cpu(chunk->length),
			.from = from,
			.state = { .number = number, .epoch = c->epoch },
		};
		from += next->length;
		result = srd_inbound_chunk(c, now, chunk, next);
		if (unlikely(result != SRD_ACCEPTED))
			verdict = result;
		else if (next->inbound || next->read)
			next++;
	}

	if (likely(next > first)) {
		next[-1].state.flags |= SRD_PLACE_LAST |
					(verdict == SRD_ACCEPTED ? 0 : SRD_PLACE_NO_ACK) |
					(data->flags & (SRD_PLACE_ACK_NOW | SRD_PLACE_ACK_LATER));
		*count += next - first;
		return SRD_ACCEPTED;
	}
	if (verdict == SRD_ACCEPTED) {
		srd_acks_add(&c->acks, number, number + 1);
		if (data->nr_chunks)
			srd_acks_owe(c, now, true);
	}
	return verdict;
}

enum srd_verdict srd_receive(struct srd_conn *conn, u64 now, const struct srd_packet *packet,
			     struct srd_placement *placements, u32 *count,
			     struct srd_reply *reply)
{
	const struct srd_wire_data *data = (const void *)packet->header;
	struct srd_conn_state *c = &conn->state;
	struct srd_sections sections;
	enum srd_verdict verdict;
	u64 number;
	u16 floor;

	reply->size = 0;
	verdict = srd_wire_check(packet, &sections);
	if (unlikely(verdict == SRD_DROP_VERSION))
		return srd_handshake_other_version(c, now, (const void *)data, reply);
	if (unlikely(verdict != SRD_ACCEPTED))
		return verdict;
	if (unlikely(data->prefix.type != SRD_TYPE_DATA))
		return srd_handshake_control(c, now, (const void *)data, sections.lease, reply);
	if (unlikely(le64_to_cpu(data->id) != c->handshake.local_id || !c->handshake.peer_id ||
		     sections.source)) {
		verdict = srd_handshake_data(c, now, data, sections.source, reply);
		if (unlikely(verdict != SRD_ACCEPTED))
			return verdict;
	}

	number = le64_to_cpu(data->number);
	/* An ack that a later one has overtaken is no fault of the network's. */
	if (unlikely(!srd_acks_nr_new(&c->acks, number)))
		return data->nr_chunks ? SRD_DROP_DUPLICATE : SRD_ACCEPTED;
	verdict = take_sections(c, now, &sections);
	if (unlikely(verdict != SRD_ACCEPTED))
		return verdict;
	if (unlikely(sections.lease))
		srd_lease_take(&c->lease, number, sections.lease);
	c->handshake.introduced = true;
	c->heard_at = now;
	c->active_at = now;
	floor = le16_to_cpu(data->floor);
	if (floor != SRD_NO_FLOOR && floor <= number)
		srd_acks_raise_floor(&c->acks, number - floor);
	/* Only the first packet of a batch has a floor. */
	if (floor != SRD_NO_FLOOR && data->nr_chunks)
		c->acks.may_have_waited = c->acks.floor >= number;
	if (unlikely(data->flags & SRD_DATA_PROBE))
		take_probe(c, now);
	c->acks.marks += packet->congested && data->nr_chunks;
	return take_chunks(c, now, packet, sections.chunks, placements, count);
}

static struct srd_assembly *assembly_of(const struct srd_placement *placement)
{
	return placement->inbound ? &placement->inbound->state.assembly :
				    &placement->read->state.assembly;
}

/* Was the packet one chunk and nothing else, and is all of that in the placement? */
static bool can_lead(const struct srd_wire_data *data, const struct srd_placement *placement)
{
	return data->nr_chunks == 1 && !(data->flags & ~(SRD_DATA_ACK_NOW | SRD_DATA_ACK_LATER)) &&
	       !(placement->state.flags & (SRD_PLACE_REPEAT | SRD_PLACE_NO_ACK)) &&
	       placement->length;
}

static u64 next_number(const struct srd_placement *placement)
{
	return placement->state.number + 1 + placement->nr_coalesced;
}

static u32 next_offset(const struct srd_placement *placement)
{
	return placement->offset + (1 + placement->nr_coalesced) * placement->length;
}

u32 srd_coalesce_limit(const struct srd_conn *conn, const struct srd_packet *leader,
		       const struct srd_placement *placement)
{
	u32 most = SRD_BATCH_PACKETS - 1 - placement->nr_coalesced;

	if (!can_lead((const void *)leader->header, placement))
		return 0;
	most = min_t(u64, most, srd_acks_nr_new(&conn->state.acks, next_number(placement)));
	return min(most, srd_assembly_missing(assembly_of(placement), next_offset(placement)) /
			 placement->length);
}

bool srd_may_coalesce(const struct srd_packet *leader, const struct srd_placement *placement,
		      const u8 *header, u32 ahead)
{
	return srd_wire_continues((const void *)leader->header, (const void *)header,
				  next_number(placement) + ahead,
				  next_offset(placement) + ahead * placement->length);
}

void srd_coalesce(struct srd_conn *conn, const struct srd_packet *leader,
		  struct srd_placement *placement, u32 count)
{
	struct srd_conn_state *c = &conn->state;

	srd_assembly_extend(c, assembly_of(placement), next_offset(placement),
			    count * placement->length);
	c->acks.marks += leader->congested * count;
	placement->nr_coalesced += count;
}

static void unstage_if_whole(struct srd_conn_state *c, struct srd_inbound *inbound)
{
	const struct srd_assembly *assembly = &inbound->state.assembly;
	u8 status;

	if (assembly->status || assembly->filled < assembly->length)
		return;
	status = c->host->ops->unstage(srd_conn_of(c), inbound);
	if (status)
		srd_inbound_fail(c, &inbound->state, status);
}

/* Returns a list of the assemblies that are left with no placement open. */
static struct srd_assembly *close_all(struct srd_conn_state *c,
				      const struct srd_placement *placements, u32 count)
{
	struct srd_assembly *closed = NULL, **tail = &closed;
	const struct srd_placement *placement;

	for (placement = placements; placement < placements + count; placement++) {
		struct srd_assembly *assembly = assembly_of(placement);

		if (unlikely(placement->status && placement->inbound))
			srd_inbound_fail(c, &placement->inbound->state, placement->status);
		else if (unlikely(placement->status))
			srd_message_abort(c, placement->read, placement->status);
		if (--assembly->open)
			continue;
		if (placement->inbound && unlikely(placement->inbound->staged))
			unstage_if_whole(c, placement->inbound);
		*tail = assembly;
		tail = &assembly->next_closed;
	}
	*tail = NULL;
	return closed;
}

static bool may_ack(const struct srd_conn_state *c, const struct srd_placement *placement)
{
	const struct srd_inbound_state *inbound;

	if (placement->state.epoch != c->epoch || placement->state.flags & SRD_PLACE_NO_ACK)
		return false;
	if (!placement->inbound)
		return true;
	inbound = &placement->inbound->state;
	/* A failed message's NAK must be queued before any of its packets is acknowledged. */
	if (inbound->assembly.status)
		return !srd_entry_hashed(&inbound->entry);
	return !(placement->state.flags & SRD_PLACE_REPEAT) || !inbound->assembly.open;
}

static void ack_packets(struct srd_conn_state *c, u64 now, const struct srd_placement *placements,
			u32 count)
{
	const struct srd_placement *placement;
	bool whole = true, acked = false, urgent = false, deferred = true;

	for (placement = placements; placement < placements + count; placement++) {
		u64 number = placement->state.number;

		whole &= may_ack(c, placement);
		if (!(placement->state.flags & SRD_PLACE_LAST))
			continue;
		if (whole) {
			srd_acks_add(&c->acks, number, number + 1 + placement->nr_coalesced);
			acked = true;
			urgent |= placement->state.flags & SRD_PLACE_ACK_NOW;
			deferred &= !!(placement->state.flags & SRD_PLACE_ACK_LATER);
		}
		whole = true;
	}
	if (acked && deferred)
		srd_acks_defer(c, now);
	else if (acked)
		srd_acks_owe(c, now, urgent);
}

static void settle_read(struct srd_conn_state *c, struct srd_message *read, u64 now)
{
	const struct srd_assembly *assembly = &read->state.assembly;

	if (!read->state.flow) {
		c->host->ops->complete(srd_conn_of(c), read, assembly->status);
	} else if (assembly->filled == assembly->length) {
		c->recovery.progress_at = now;
		srd_message_end(c, read, SEFA_STATUS_OK);
	}
}

void srd_placed(struct srd_conn *conn, u64 now, const struct srd_placement *placements, u32 count)
{
	struct srd_conn_state *c = &conn->state;
	struct srd_assembly *closed = close_all(c, placements, count);

	/* This reads the messages, so it must come before the owner gets them back. */
	ack_packets(c, now, placements, count);
	while (closed) {
		struct srd_assembly *assembly = closed;

		closed = assembly->next_closed;
		if (assembly->is_read)
			settle_read(c, container_of(assembly, struct srd_message, state.assembly),
				    now);
		else
			srd_inbound_settle(c, container_of(assembly, struct srd_inbound_state,
							   assembly));
	}
}
