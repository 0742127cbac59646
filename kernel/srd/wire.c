// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Checking, reading and writing headers. Nothing here knows of connections. */
#include "wire.h"

u32 srd_header_size(const u8 *prefix)
{
	u32 size = le16_to_cpu(((const struct srd_wire_prefix *)prefix)->header_size);

	return size >= sizeof(struct srd_wire_control) && size <= SRD_MAX_HEADER ? size : 0;
}

static u64 id_of(const u8 *header)
{
	return le64_to_cpu(((const struct srd_wire_control *)header)->id);
}

u32 srd_stripe_of(const u8 *header)
{
	return (id_of(header) & SRD_ID_STRIPE) >> SRD_ID_STRIPE_SHIFT;
}

bool srd_hello_is_optional(const u8 *header)
{
	return srd_stripe_of(header) && id_of(header) & SRD_ID_OPTIONAL;
}

/* Returns the next size bytes, or NULL if the header ends first. */
static const void *skip(const u8 **at, const u8 *end, u32 size)
{
	const u8 *start = *at;

	if (unlikely(size > (u32)(end - start)))
		return NULL;
	*at += size;
	return start;
}

static bool check_ack(const u8 **at, const u8 *end, struct srd_sections *sections)
{
	const struct srd_wire_ack *ack = skip(at, end, sizeof(*ack));
	const struct srd_wire_naks *naks;
	u32 span = 0;
	u32 i;

	if (!ack || !skip(at, end, ack->nr_ranges * sizeof(ack->ranges[0])))
		return false;
	for (i = 0; i < ack->nr_ranges; i++) {
		if (unlikely(!ack->ranges[i].length))
			return false;
		span += le16_to_cpu(ack->ranges[i].gap) + le16_to_cpu(ack->ranges[i].length);
	}
	if (unlikely(span > le64_to_cpu(ack->top)))
		return false;
	sections->ack = ack;
	if (likely(!ack->nr_naks))
		return true;

	naks = skip(at, end, struct_size(naks, entries, ack->nr_naks));
	if (!naks)
		return false;
	for (i = 0; i < ack->nr_naks; i++)
		if (!naks->entries[i].status)
			return false;
	sections->naks = naks;
	return true;
}

static bool check_lease(const u8 **at, const u8 *end, struct srd_sections *sections)
{
	sections->lease = skip(at, end, sizeof(*sections->lease));
	return sections->lease && sections->lease->give_up_s &&
	       le32_to_cpu(sections->lease->give_up_s) <= SRD_MAX_GIVE_UP_S;
}

static bool check_sections(const u8 **at, const u8 *end, u8 flags, struct srd_sections *sections)
{
	if (unlikely(flags & SRD_DATA_SOURCE)) {
		sections->source = skip(at, end, sizeof(*sections->source));
		if (!sections->source)
			return false;
	}
	if (unlikely(flags & SRD_DATA_LEASE) && !check_lease(at, end, sections))
		return false;
	if (unlikely(flags & SRD_DATA_CONFIRM)) {
		sections->confirm = skip(at, end, sizeof(*sections->confirm));
		if (!sections->confirm)
			return false;
	}
	return !(flags & SRD_DATA_ACK) || check_ack(at, end, sections);
}

static bool check_chunk(const struct srd_wire_chunk *chunk)
{
	const struct srd_wire_request *request = (const void *)(chunk + 1);
	u64 end = (u64)le32_to_cpu(chunk->offset) + le16_to_cpu(chunk->length);

	switch (chunk->kind) {
	case SRD_KIND_MORE:
	case SRD_KIND_RESPONSE:
		return !chunk->flags && end <= SRD_MAX_LENGTH;
	case SRD_KIND_ABANDON:
		return !chunk->flags && !end;
	case SRD_KIND_FAIL:
		return chunk->flags && !end;
	case SRD_OP_READ:
		if (end)
			return false;
		fallthrough;
	case SRD_OP_WRITE:
		if (chunk->flags & SRD_UNRELIABLE)
			return false;
		fallthrough;
	case SRD_OP_SEND:
		return !(chunk->flags & ~SRD_REQUEST_FLAGS) &&
		       le32_to_cpu(request->length) <= SRD_MAX_LENGTH &&
		       end <= le32_to_cpu(request->length);
	default:
		return false;
	}
}

static bool check_data(const struct srd_packet *packet, struct srd_sections *sections)
{
	const u8 *end = packet->header + packet->header_size;
	const u8 *at = packet->header;
	const struct srd_wire_data *data = skip(&at, end, sizeof(*data));
	u32 size = packet->header_size;
	u32 i;

	if (!data || (data->flags & ~SRD_DATA_FLAGS) || data->nr_chunks > SRD_MAX_CHUNKS ||
	    le64_to_cpu(data->number) >= SRD_MAX_NUMBER)
		return false;
	if (!check_sections(&at, end, data->flags, sections))
		return false;

	sections->chunks = (const void *)at;
	for (i = 0; i < data->nr_chunks; i++) {
		const struct srd_wire_chunk *chunk = skip(&at, end, sizeof(*chunk));

		if (!chunk ||
		    !skip(&at, end, srd_chunk_size(chunk->kind, chunk->flags) - sizeof(*chunk)) ||
		    !check_chunk(chunk))
			return false;
		size += le16_to_cpu(chunk->length);
	}
	return size == packet->size;
}

static bool check_control(const struct srd_packet *packet, u8 type, struct srd_sections *sections)
{
	const u8 *at = packet->header + sizeof(struct srd_wire_control);
	const u8 *end = packet->header + packet->header_size;

	if ((type == SRD_TYPE_HELLO || type == SRD_TYPE_WELCOME) &&
	    !check_lease(&at, end, sections))
		return false;
	return type <= SRD_TYPE_MISMATCH && at == end && packet->size == packet->header_size;
}

/* Once this accepts a packet, all of its header may be read with no further check. */
enum srd_verdict srd_wire_check(const struct srd_packet *packet, struct srd_sections *sections)
{
	const struct srd_wire_prefix *prefix = (const void *)packet->header;

	if (unlikely(packet->header_size < sizeof(struct srd_wire_control)))
		return SRD_DROP_MALFORMED;
	if (unlikely(prefix->version != SRD_VERSION))
		return SRD_DROP_VERSION;
	*sections = (struct srd_sections){};
	if (likely(prefix->type == SRD_TYPE_DATA))
		return check_data(packet, sections) ? SRD_ACCEPTED : SRD_DROP_MALFORMED;
	return check_control(packet, prefix->type, sections) ? SRD_ACCEPTED : SRD_DROP_MALFORMED;
}

/*
 * Does a header repeat first, which has one chunk and no section, but for its number and offset?
 * The request need not match, since only a message's first chunk is read that far.
 */
bool srd_wire_continues(const struct srd_wire_data *first, const struct srd_wire_data *data,
			u64 number, u32 offset)
{
	const struct srd_wire_chunk *first_chunk = (const void *)(first + 1);
	const struct srd_wire_chunk *chunk = (const void *)(data + 1);

	return le64_to_cpu(data->number) == number && le32_to_cpu(chunk->offset) == offset &&
	       le16_to_cpu(data->floor) == SRD_NO_FLOOR &&
	       data->prefix.version == SRD_VERSION && data->prefix.type == SRD_TYPE_DATA &&
	       data->prefix.header_size == first->prefix.header_size && data->id == first->id &&
	       data->flags == first->flags && data->nr_chunks == 1 &&
	       chunk->kind == first_chunk->kind && chunk->flags == first_chunk->flags &&
	       chunk->length == first_chunk->length && chunk->id == first_chunk->id;
}

/* It has one chunk, and of the sections only those of a fixed size that come first. */
void srd_advance_header(u8 *header, u32 count)
{
	struct srd_wire_data *data = (void *)header;
	struct srd_wire_chunk *chunk = (void *)(data + 1) +
		(data->flags & SRD_DATA_SOURCE ? sizeof(struct srd_wire_source) : 0) +
		(data->flags & SRD_DATA_LEASE ? sizeof(struct srd_wire_lease) : 0);

	data->number = cpu_to_le64(le64_to_cpu(data->number) + count);
	data->floor = cpu_to_le16(SRD_NO_FLOOR);
	chunk->offset =
		cpu_to_le32(le32_to_cpu(chunk->offset) + count * le16_to_cpu(chunk->length));
}

void srd_wire_get_request(const struct srd_wire_chunk *chunk, struct srd_header *header)
{
	const struct srd_wire_request *request = (const void *)(chunk + 1);
	const struct srd_wire_word *word = (const void *)(request + 1);

	*header = (struct srd_header){
		.length = le32_to_cpu(request->length),
		.qkey = le32_to_cpu(request->qkey),
		.dest_qpn = le16_to_cpu(request->dest_qpn),
		.src_qpn = le16_to_cpu(request->src_qpn),
		.op = chunk->kind,
		.flags = chunk->flags,
	};
	if (header->op != SRD_OP_SEND) {
		const struct srd_wire_remote *remote = (const void *)word;

		header->addr = le64_to_cpu(remote->addr);
		header->key = le32_to_cpu(remote->key);
		word = (const void *)(remote + 1);
	}
	if (header->flags & SRD_HAS_IMM)
		header->imm = le32_to_cpu(word++->value);
	if (header->flags & SRD_APP_KEY)
		header->key |= (u64)le32_to_cpu(word++->value) << 32;
	if (header->flags & SRD_ORDERED)
		header->phase = *(const u8 *)word % SRD_ORDERED_BLOCK;
}

/* Fills what follows the chunk. */
void srd_wire_put_request(struct srd_wire_chunk *chunk, const struct srd_header *header)
{
	struct srd_wire_request *request = (void *)(chunk + 1);
	struct srd_wire_word *word = (void *)(request + 1);

	request->length = cpu_to_le32(header->length);
	request->qkey = cpu_to_le32(header->qkey);
	request->dest_qpn = cpu_to_le16(header->dest_qpn);
	request->src_qpn = cpu_to_le16(header->src_qpn);
	if (header->op != SRD_OP_SEND) {
		struct srd_wire_remote *remote = (void *)word;

		remote->addr = cpu_to_le64(header->addr);
		remote->key = cpu_to_le32((u32)header->key);
		word = (void *)(remote + 1);
	}
	if (header->flags & SRD_HAS_IMM)
		word++->value = cpu_to_le32(header->imm);
	if (header->flags & SRD_APP_KEY)
		word++->value = cpu_to_le32(header->key >> 32);
	if (header->flags & SRD_ORDERED)
		*(u8 *)word = header->phase;
}

u32 srd_wire_put_control(void *to, enum srd_type type, u64 id, u64 value)
{
	struct srd_wire_control *control = to;

	control->prefix.version = SRD_VERSION;
	control->prefix.type = type;
	control->prefix.header_size = cpu_to_le16(sizeof(*control));
	control->id = cpu_to_le64(id);
	control->value = cpu_to_le64(value);
	return sizeof(*control);
}

u32 srd_wire_put_greeting(void *to, enum srd_type type, u64 id, u64 value, u32 give_up_s)
{
	struct srd_wire_greeting *greeting = to;

	srd_wire_put_control(to, type, id, value);
	greeting->control.prefix.header_size = cpu_to_le16(sizeof(*greeting));
	greeting->lease.give_up_s = cpu_to_le32(give_up_s);
	return sizeof(*greeting);
}
