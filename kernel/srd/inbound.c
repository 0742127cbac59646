// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The peer's chunks: admitting each request once, and finding each chunk's message.
 *
 * A ring of bits remembers the latest ids that were decided. The sender makes sure
 * that any older one was decided or abandoned. An open message is found by its id
 * whatever its age, so a long one does not stall that window.
 */
#include "internal.h"

static_assert(SRD_ID_WINDOW <= (SRD_SEEN_WORDS - 1) * 64);

void srd_inbound_start(struct srd_admission *in, u32 first_id)
{
	memset(in->seen, 0, sizeof(in->seen));
	in->top_id = first_id - 1;
}

static u64 *seen_word(struct srd_admission *in, u32 id)
{
	return &in->seen[id / 64 % SRD_SEEN_WORDS];
}

static bool is_decided(struct srd_admission *in, u32 id)
{
	s32 age = in->top_id - id;

	return age >= SRD_ID_WINDOW || (age >= 0 && *seen_word(in, id) & BIT_ULL(id % 64));
}

static void mark_decided(struct srd_admission *in, u32 id)
{
	if ((s32)(in->top_id - id) < 0) {
		u32 words = (id - round_down(in->top_id, 64)) / 64;
		u32 i;

		for (i = 0; i < min_t(u32, words, SRD_SEEN_WORDS); i++)
			*seen_word(in, id - 64 * i) = 0;
		in->top_id = id;
	}
	*seen_word(in, id) |= BIT_ULL(id % 64);
}

static struct srd_inbound_state *find_open(struct srd_admission *in, u32 id)
{
	struct srd_entry *entry = srd_table_find(&in->open, id);

	return entry ? container_of(entry, struct srd_inbound_state, entry) : NULL;
}

static struct srd_inbound *owner_of(struct srd_inbound_state *inbound)
{
	return container_of(inbound, struct srd_inbound, state);
}

/* Takes it out of the table, so that later chunks are ignored. */
static void detach(struct srd_conn_state *c, struct srd_inbound_state *inbound)
{
	srd_table_remove(&c->in.open, &inbound->entry);
	srd_assembly_release(c, &inbound->assembly);
}

/* Finishes it if it is whole or detached, and no placement is open. */
void srd_inbound_settle(struct srd_conn_state *c, struct srd_inbound_state *inbound)
{
	const struct srd_assembly *assembly = &inbound->assembly;

	if (assembly->open)
		return;
	if (srd_entry_hashed(&inbound->entry)) {
		if (assembly->status || assembly->filled < assembly->length)
			return;
		detach(c, inbound);
	}
	c->host->ops->finish(srd_conn_of(c), owner_of(inbound), !assembly->status);
}

/*
 * Returns false if there is no room for the NAK. The message then stays,
 * none of its packets may be acknowledged, and the next one tries again.
 */
noinline bool srd_inbound_fail(struct srd_conn_state *c, struct srd_inbound_state *inbound,
			       u8 status)
{
	if (!srd_entry_hashed(&inbound->entry))
		return true;
	inbound->assembly.status = inbound->assembly.status ?: status;
	if (!inbound->unreliable) {
		if (unlikely(!srd_naks_reserve(c)))
			return false;
		srd_naks_add(c, inbound->entry.id, inbound->assembly.status);
	}
	detach(c, inbound);
	return true;
}

static void abandon(struct srd_conn_state *c, struct srd_inbound_state *inbound)
{
	inbound->assembly.status = SEFA_STATUS_REMOTE_ABORT;
	detach(c, inbound);
	srd_inbound_settle(c, inbound);
}

void srd_inbound_abandon_all(struct srd_conn_state *c)
{
	struct srd_entry *entry;
	u32 bucket = 0;

	while ((entry = srd_table_next(&c->in.open, &bucket)))
		abandon(c, container_of(entry, struct srd_inbound_state, entry));
}

static enum srd_verdict turn_down(struct srd_conn_state *c, const struct srd_header *header, u32 id,
				  u8 status)
{
	if (!status)
		return SRD_DROP_NO_MEMORY;
	if (!(header->flags & SRD_UNRELIABLE))
		srd_naks_add(c, id, status);
	return SRD_ACCEPTED;
}

static noinline enum srd_verdict admit_read(struct srd_conn_state *c, u64 now,
					    const struct srd_header *header, u32 id)
{
	struct srd_message *response;
	u8 status = 0;

	/* The second limit is for failed responses, which each leave a record. */
	if (c->out.responses.count == SRD_MAX_RESPONSES || srd_records_exhausted(c))
		return SRD_DROP_WINDOW;
	if (!srd_pool_reserve(c))
		return SRD_DROP_NO_MEMORY;
	response = c->host->ops->admit_read(srd_conn_of(c), header, &status);
	if (!response)
		return turn_down(c, header, id, status);
	response->header = *header;
	srd_message_respond(c, response, id, now);
	return SRD_ACCEPTED;
}

static enum srd_verdict admit_data(struct srd_conn_state *c, const struct srd_header *header,
				   u32 id)
{
	struct srd_inbound *inbound;
	u8 status = 0;

	if (unlikely(c->in.open.count == SRD_MAX_INBOUND))
		return SRD_DROP_WINDOW;
	inbound = c->host->ops->admit(srd_conn_of(c), header, &status);
	if (unlikely(!inbound))
		return turn_down(c, header, id, status);
	inbound->state = (struct srd_inbound_state){
		.entry.id = id,
		.assembly.length = header->length,
		.unreliable = header->flags & SRD_UNRELIABLE,
	};
	srd_table_add(c, &c->in.open, &inbound->state.entry);
	return SRD_ACCEPTED;
}

static enum srd_verdict decide(struct srd_conn_state *c, u64 now,
			       const struct srd_wire_chunk *chunk, u32 id)
{
	struct srd_header header;
	enum srd_verdict verdict;

	if (unlikely(chunk->kind == SRD_KIND_MORE))
		return SRD_DROP_WINDOW;
	if (unlikely(!srd_naks_reserve(c)))
		return SRD_DROP_NO_MEMORY;
	srd_wire_get_request(chunk, &header);
	srd_acks_note_request(&c->acks, now, header.src_qpn);
	if (header.op == SRD_OP_READ)
		verdict = admit_read(c, now, &header, id);
	else
		verdict = admit_data(c, &header, id);
	if (verdict == SRD_ACCEPTED)
		mark_decided(&c->in, id);
	return verdict;
}

static enum srd_verdict take_request(struct srd_conn_state *c, u64 now,
				     const struct srd_wire_chunk *chunk, u32 id,
				     struct srd_placement *placement)
{
	struct srd_inbound_state *inbound;
	enum srd_verdict verdict;

	if (!is_decided(&c->in, id)) {
		verdict = decide(c, now, chunk, id);
		if (unlikely(verdict != SRD_ACCEPTED))
			return verdict;
	}
	inbound = find_open(&c->in, id);
	if (unlikely(!inbound))
		return SRD_ACCEPTED;
	if (unlikely(inbound->assembly.status)) {
		if (!srd_inbound_fail(c, inbound, 0))
			return SRD_DROP_NO_MEMORY;
		srd_inbound_settle(c, inbound);
		return SRD_ACCEPTED;
	}
	verdict = srd_assembly_claim(c, &inbound->assembly, placement);
	if (placement->state.flags & SRD_PLACE_OPEN)
		placement->inbound = owner_of(inbound);
	return verdict;
}

static noinline void take_abandon(struct srd_conn_state *c, u32 id)
{
	struct srd_message *response = srd_message_find(&c->out.responses, id);
	struct srd_inbound_state *inbound = find_open(&c->in, id);

	if (response)
		srd_message_end(c, response, SEFA_STATUS_REMOTE_ABORT);
	if (inbound)
		abandon(c, inbound);
	if (!is_decided(&c->in, id))
		mark_decided(&c->in, id);
}

static enum srd_verdict take_response(struct srd_conn_state *c, u64 now,
				      const struct srd_wire_chunk *chunk, u32 id,
				      struct srd_placement *placement)
{
	struct srd_message *read = srd_message_find(&c->out.requests, id);
	enum srd_verdict verdict;

	if (!read)
		return SRD_ACCEPTED;
	if (!read->state.assembly.is_read)
		return SRD_DROP_MALFORMED;
	if (chunk->kind == SRD_KIND_FAIL) {
		c->recovery.progress_at = now;
		srd_message_end(c, read, chunk->flags);
		return SRD_ACCEPTED;
	}
	verdict = srd_assembly_claim(c, &read->state.assembly, placement);
	if (placement->state.flags & SRD_PLACE_OPEN)
		placement->read = read;
	return verdict;
}

/*
 * The placement comes with the chunk's range and no message, and gets one if
 * it is opened. Unless the chunk is accepted, its packet must come again.
 */
enum srd_verdict srd_inbound_chunk(struct srd_conn_state *c, u64 now,
				   const struct srd_wire_chunk *chunk,
				   struct srd_placement *placement)
{
	u32 id = le32_to_cpu(chunk->id);

	c->in.chunk_at = now;
	switch (chunk->kind) {
	case SRD_KIND_RESPONSE:
	case SRD_KIND_FAIL:
		return take_response(c, now, chunk, id, placement);
	case SRD_KIND_ABANDON:
		take_abandon(c, id);
		return SRD_ACCEPTED;
	default:
		return take_request(c, now, chunk, id, placement);
	}
}
