// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Building GSO batches. All packets but the last must be of one size, so each is
 * filled to that size: by splitting a message, or by a little padding. The
 * middle of a long message goes as a run of packets that share one record and
 * nearly the same header.
 */
#include "internal.h"

/* Less room than this is padded, rather than filled with a scrap of a message. */
#define MAX_PADDING 256
/* A packet of bulk data has this much, so that it can be made shorter than the one before. */
#define LEAST_PADDING 1
/* Chunks stop here, which leaves room in the header for the usual padding. */
#define CHUNKS_END (SRD_MAX_HEADER - 96)
/* Room for the fixed header and the largest chunk. No packet is started with less. */
#define LEAST_HEADER 96
#define RETRY_ALLOCATION SRD_MS
/* Short messages between all the ranks of two small hosts, whose acks can ride on each other. */
#define LIGHT_FLIGHT (32 * 1024u)

/* Bytes to send, or (message == NULL) a notice. */
struct work {
	struct srd_message *message;
	struct srd_record *lost; /* NULL for new data */
	u32 offset;
	u32 end;
	u32 chunk_size;
};

struct builder {
	struct srd_conn_state *c;
	struct srd_batch *batch;
	struct srd_record *last; /* the batch's latest record */
	struct srd_piece *last_header;
	u32 last_padding; /* in that */
	struct work work;
	bool has_work;
	u64 now;
	u32 headers_used;
	u32 segment;
	u32 budget;
	u8 record_flags;
	u8 packet_flags;
};

/* The first stretch of a lost record that has not been resent. */
static void find_lost_range(struct work *work, const struct srd_record *lost)
{
	u32 first = __ffs64(lost->pending);
	u64 rest = ~(lost->pending >> first);
	u32 count = rest ? __ffs64(rest) : 64;

	work->offset = max(lost->offset + first * lost->stride, lost->resent_to);
	work->end = lost->offset + (first + count) * lost->stride;
}

/* A run that is sent again may need a record for each packet. Past the limit, chunks go singly. */
static bool may_resend(const struct srd_conn_state *c)
{
	return !srd_records_exhausted(c) || !c->recovery.in_flight;
}

static void find_work(struct builder *b)
{
	struct srd_conn_state *c = b->c;
	struct work *work = &b->work;

	b->has_work = false;
	work->lost = list_first_entry_or_null(&c->recovery.lost, struct srd_record, link);
	if (unlikely(work->lost)) {
		if (!may_resend(c))
			return;
		work->message = work->lost->message;
		work->offset = 0;
		work->end = 0;
		if (work->message)
			find_lost_range(work, work->lost);
	} else {
		work->message = c->pool.nr_used < srd_record_limit(c) ? srd_schedule_next(c) : NULL;
		if (!work->message)
			return;
		work->offset = work->message->state.sent;
		work->end = srd_payload(work->message);
	}
	work->chunk_size = work->message ? srd_chunk_size(work->message->state.kind,
							  work->message->header.flags) :
					   sizeof(struct srd_wire_chunk);
	b->has_work = srd_pool_reserve(c);
	if (unlikely(!b->has_work))
		c->resume_at = min(c->resume_at, b->now + RETRY_ALLOCATION);
}

/* How much of the work fits in room, cut where its message allows. */
static u32 cut_work(const struct work *work, u32 room)
{
	const struct srd_header *header;
	u32 excess;

	if (work->end - work->offset <= room)
		return work->end - work->offset;
	header = &work->message->header;
	if (!(header->flags & SRD_ORDERED))
		return room;
	excess = (header->phase + work->offset + room) % SRD_ORDERED_BLOCK;
	return room > excess ? room - excess : 0;
}

static bool is_long_and_ordered(const struct builder *b)
{
	return b->has_work && b->work.end - b->work.offset >= 2 * b->c->mtu.size &&
	       b->work.message->header.flags & SRD_ORDERED;
}

/* The size of a packet with as many whole blocks of the work as can be. */
static u32 ordered_segment(const struct builder *b)
{
	u32 header = sizeof(struct srd_wire_data) + b->work.chunk_size + LEAST_PADDING;

	return header + round_down(b->c->mtu.size - header, SRD_ORDERED_BLOCK);
}

static void put_chunk(struct builder *b, struct srd_wire_chunk *chunk, u32 length)
{
	struct srd_message *message = b->work.message;

	chunk->length = cpu_to_le16(length);
	chunk->offset = cpu_to_le32(b->work.offset);
	if (unlikely(!message)) {
		chunk->kind = b->work.lost->kind;
		chunk->flags = b->work.lost->status;
		chunk->id = cpu_to_le32(b->work.lost->id);
		return;
	}
	if (!srd_entry_hashed(&message->state.entry))
		srd_message_start(b->c, message);
	chunk->kind = message->state.kind;
	chunk->flags = 0;
	chunk->id = cpu_to_le32(message->state.entry.id);
	if (chunk->kind <= SRD_OP_WRITE) {
		chunk->flags = message->header.flags;
		srd_wire_put_request(chunk, &message->header);
	}
}

static bool is_unreliable(const struct srd_message *message)
{
	return message->header.flags & SRD_UNRELIABLE;
}

static void add_record(struct builder *b, u32 count, u32 stride, u32 weight)
{
	struct srd_record *record = srd_record_get(b->c);
	struct srd_recovery *recovery = &b->c->recovery;
	struct srd_message *message = b->work.message;

	record->number = recovery->next_number;
	record->sent_at = b->now;
	record->pending = srd_low_bits(count);
	record->offset = b->work.offset;
	record->stride = stride;
	record->weight = weight;
	record->packet_size = 0;
	record->path = b->batch->path;
	record->count = count;
	record->flags = b->record_flags;
	if (unlikely(!message)) {
		record->id = b->work.lost->id;
		record->kind = b->work.lost->kind;
		record->status = b->work.lost->status;
	} else if (is_unreliable(message)) {
		/* If it is lost, an ABANDON frees the receive that the send may have claimed. */
		record->id = message->state.entry.id;
		record->kind = SRD_KIND_ABANDON;
		record->status = 0;
		record->flags |= SRD_RECORD_UNRELIABLE;
	} else {
		record->message = message;
		hlist_add_head(&record->sibling, &message->state.records);
	}
	list_add_tail(&record->link, &recovery->sent);
	recovery->in_flight += count * weight;
	b->last = record;
}

static noinline void advance_lost(struct builder *b, u32 count, u32 stride)
{
	struct srd_record *lost = b->work.lost;
	u32 i;

	if (lost->message) {
		b->c->retransmits += count;
		for (i = 0; i < count; i++)
			srd_report(b->c, SRD_EVENT_RETRANSMIT, stride);
		lost->resent_to = b->work.offset + count * stride;
		if (lost->resent_to < b->work.end)
			return;
		/* Clears the lowest run of set bits, which has just been resent. */
		lost->pending &= lost->pending + (lost->pending & -lost->pending);
		if (lost->pending)
			return;
	}
	srd_record_put(b->c, lost);
}

/* Accounts for count chunks of the work, from packet next_number on, and finds more. */
static void commit(struct builder *b, u32 count, u32 stride, u32 weight)
{
	struct srd_message *message = b->work.message;

	add_record(b, count, stride, weight);
	if (unlikely(b->work.lost)) {
		advance_lost(b, count, stride);
	} else {
		message->state.sent += count * stride;
		if (message->state.sent == b->work.end) {
			list_del_init(&message->state.link);
			if (is_unreliable(message))
				list_add_tail(&message->state.link, &b->c->out.departed);
		}
		srd_schedule_charge(b->c, message->state.flow, count * weight);
	}
	find_work(b);
}

static void add_piece(struct srd_batch *batch, struct srd_message *message, u32 offset, u32 length)
{
	batch->pieces[batch->nr_pieces++] = (struct srd_piece){ message, offset, length, 0 };
}

/* Writes the next packet's fixed header, source and lease. Returns their size. */
static u32 open_packet(struct builder *b, struct srd_wire_data *data)
{
	struct srd_conn_state *c = b->c;
	u64 floor = SRD_NO_FLOOR;
	u32 size = sizeof(*data);

	if (!b->batch->nr_packets)
		floor = min(floor, c->recovery.next_number - srd_recovery_floor(c, b->now));
	data->prefix.version = SRD_VERSION;
	data->prefix.type = SRD_TYPE_DATA;
	data->id = cpu_to_le64(c->handshake.peer_id);
	data->number = cpu_to_le64(c->recovery.next_number);
	data->floor = cpu_to_le16(floor);
	data->flags = b->packet_flags;
	data->nr_chunks = 0;
	if (unlikely(!c->handshake.introduced)) {
		struct srd_wire_source *source = (void *)data + size;

		data->flags |= SRD_DATA_SOURCE;
		source->id = cpu_to_le64(c->handshake.local_id);
		size += sizeof(*source);
	}
	if (unlikely(c->recovery.top_acked < c->lease.told_end)) {
		struct srd_wire_lease *lease = (void *)data + size;

		data->flags |= SRD_DATA_LEASE;
		lease->give_up_s = cpu_to_le32(c->lease.told_s);
		size += sizeof(*lease);
	}
	return size;
}

static bool owes_feedback(const struct srd_conn_state *c)
{
	return c->acks.owed || c->acks.urgent || c->naks.confirm_owed || c->probe.wanted;
}

/* Appends what the peer is owed to a header of this size. Returns the new size. */
static u32 put_feedback(struct builder *b, struct srd_wire_data *data, u32 size)
{
	struct srd_conn_state *c = b->c;

	if (unlikely(c->naks.confirm_owed)) {
		struct srd_wire_confirm *confirm = (void *)data + size;

		data->flags |= SRD_DATA_CONFIRM;
		confirm->serial = cpu_to_le32(c->naks.expected);
		c->naks.confirm_owed = false;
		size += sizeof(*confirm);
	}
	if (c->acks.owed || c->acks.urgent || c->probe.wanted) {
		data->flags |= SRD_DATA_ACK;
		size += srd_acks_put(c, b->now, (void *)data + size);
		c->acks.urgent = srd_naks_unsent(&c->naks);
	}
	if (unlikely(c->probe.wanted)) {
		data->flags |= SRD_DATA_PROBE;
		c->probe.wanted = false;
		c->probe.number = c->recovery.next_number;
		c->probe.sent_at = b->now;
	}
	return size;
}

/* Is there work, and room in the batch to start a packet for it? */
static bool may_continue(const struct builder *b)
{
	const struct srd_batch *batch = b->batch;
	u32 left = b->work.end - b->work.offset;

	if (!b->has_work || batch->size >= b->budget || batch->nr_packets == SRD_BATCH_PACKETS ||
	    batch->nr_pieces + 2 > SRD_BATCH_PIECES ||
	    b->headers_used + LEAST_HEADER > SRD_BATCH_HEADERS)
		return false;
	/* Bulk data should not inherit the size of a packet of small messages. */
	if (left + LEAST_HEADER > b->segment && b->segment + MAX_PADDING < b->c->mtu.size)
		return false;
	return batch->size + min(b->segment, left + LEAST_HEADER) <= SRD_BATCH_BYTES;
}

/* The run's first header is written. Its last packet gets its own, since it may end a burst. */
static void add_run_pieces(struct builder *b, u32 header, u32 count, u32 stride)
{
	struct srd_batch *batch = b->batch;
	u8 *last = batch->headers + b->headers_used + header;
	u32 offset = b->work.offset + (count - 1) * stride;

	batch->pieces[batch->nr_pieces++] =
		(struct srd_piece){ NULL, b->headers_used, header, count - 2 };
	add_piece(batch, b->work.message, b->work.offset, stride);

	memcpy(last, batch->headers + b->headers_used, header);
	srd_advance_header(last, count - 1);
	b->last_header = &batch->pieces[batch->nr_pieces];
	add_piece(batch, NULL, b->headers_used + header, header);
	add_piece(batch, b->work.message, offset, stride);
	b->headers_used += 2 * header;
}

/* Adds as many full packets of the work as fit. Returns false if that is less than two. */
static bool add_run(struct builder *b)
{
	struct srd_batch *batch = b->batch;
	struct srd_wire_data *first = (void *)batch->headers + b->headers_used;
	const struct work *work = &b->work;
	u32 chunk_at, header, stride, segment, count;

	chunk_at = open_packet(b, first);
	header = chunk_at + work->chunk_size;
	stride = cut_work(work, b->segment - header - LEAST_PADDING);
	if (work->message->header.flags & SRD_ORDERED && (!stride || stride % SRD_ORDERED_BLOCK))
		return false;
	segment = batch->nr_packets ? b->segment : header + LEAST_PADDING + stride;
	count = min3((work->end - work->offset) / stride,
		     DIV_ROUND_UP(b->budget - batch->size, segment),
		     (SRD_BATCH_BYTES - batch->size) / segment);
	count = min_t(u32, count, SRD_BATCH_PACKETS - batch->nr_packets);
	if (count < 2 || batch->nr_pieces + 4 > SRD_BATCH_PIECES ||
	    b->headers_used + 2 * (segment - stride) > SRD_BATCH_HEADERS)
		return false;

	b->last_padding = segment - stride - header;
	memset((void *)first + header, 0, b->last_padding);
	header = segment - stride;
	first->prefix.header_size = cpu_to_le16(header);
	first->nr_chunks = 1;
	put_chunk(b, (void *)first + chunk_at, stride);
	add_run_pieces(b, header, count, stride);
	commit(b, count, stride, segment);
	b->last->packet_size = segment;
	b->c->recovery.next_number += count;
	b->segment = segment;
	batch->nr_packets += count;
	batch->size += count * segment;
	return true;
}

/* Adds chunks to a header of *header bytes. Returns the size of their payload. */
static u32 add_chunks(struct builder *b, struct srd_wire_data *data, u32 *header)
{
	u32 header_limit = min_t(u32, CHUNKS_END, SRD_BATCH_HEADERS - b->headers_used);
	u32 limit = min(b->segment, SRD_BATCH_BYTES - b->batch->size);
	const struct work *work = &b->work;
	u32 payload = 0;

	while (b->has_work && data->nr_chunks < SRD_MAX_CHUNKS &&
	       b->batch->nr_pieces < SRD_BATCH_PIECES) {
		u32 chunk_size = work->chunk_size;
		u32 used = *header + chunk_size + payload;
		u32 length;

		if (*header + chunk_size > header_limit || used > limit)
			break;
		length = limit - used;
		if (b->batch->nr_packets && length && length < work->end - work->offset)
			length -= LEAST_PADDING;
		length = cut_work(work, length);
		if (length < work->end - work->offset &&
		    (!length || (data->nr_chunks && limit - *header - payload <= MAX_PADDING)))
			break;
		put_chunk(b, (void *)data + *header, length);
		if (length)
			add_piece(b->batch, work->message, work->offset, length);
		commit(b, 1, length, chunk_size + length + (data->nr_chunks ? 0 : *header));
		data->nr_chunks++;
		*header += chunk_size;
		payload += length;
	}
	return payload;
}

/* Adds one packet of any mix. Returns true if another may follow. */
static bool add_packet(struct builder *b)
{
	struct srd_batch *batch = b->batch;
	struct srd_wire_data *data = (void *)batch->headers + b->headers_used;
	struct srd_piece *piece = &batch->pieces[batch->nr_pieces++];
	u32 header = open_packet(b, data);
	u32 size, padding;
	bool more;

	if (!batch->nr_packets && owes_feedback(b->c))
		header = put_feedback(b, data, header);
	size = add_chunks(b, data, &header);
	size += header;
	/* The first packet sets the segment size. Ordered data needs room for whole blocks. */
	if (!batch->nr_packets++)
		b->segment = is_long_and_ordered(b) ? max(size, ordered_segment(b)) : size;

	padding = b->segment - size;
	batch->size += b->segment;
	b->headers_used += header + padding;
	more = data->nr_chunks && padding <= MAX_PADDING && header + padding <= SRD_MAX_HEADER &&
	       may_continue(b);
	if (!more) {
		batch->size -= padding;
		b->headers_used -= padding;
		b->segment = min(b->segment, batch->size);
	} else if (padding) {
		memset((void *)data + header, 0, padding);
		header += padding;
		size += padding;
	}
	data->prefix.header_size = cpu_to_le16(header);
	b->last_header = piece;
	b->last_padding = more ? padding : 0;
	*piece = (struct srd_piece){ NULL, b->headers_used - header, header, 0 };
	if (data->nr_chunks)
		b->last->packet_size = size;
	b->c->recovery.next_number++;
	return more;
}

/* Is another batch ready to follow this one, on the same path? */
static bool burst_goes_on(const struct builder *b)
{
	const struct srd_conn_state *c = b->c;

	return b->has_work && !b->work.lost && srd_burst_has_room(c) &&
	       c->recovery.in_flight < c->congestion.window;
}

/*
 * Only the last packet asks for the ack, since GRO may split the batch and each part would get one.
 * That packet also sheds its padding, as a shorter one makes GRO deliver what it has. Otherwise a
 * busy receiver would keep it back, behind the next bursts on their other ports.
 */
static void end_burst(struct builder *b)
{
	struct srd_wire_data *data = (void *)b->batch->headers + b->last_header->offset;

	data->flags ^= SRD_DATA_ACK_LATER | SRD_DATA_ACK_NOW;
	b->last_header->length -= b->last_padding;
	b->batch->size -= b->last_padding;
	data->prefix.header_size = cpu_to_le16(b->last_header->length);
}

/* Is little in flight, while the peer too is making requests? */
static bool is_light_exchange(const struct srd_conn_state *c, u64 now)
{
	return c->recovery.in_flight < min(c->congestion.window / 4, LIGHT_FLIGHT) &&
	       srd_since(now, c->acks.requested_at) < srd_max_ack_delay(c);
}

static void add_data(struct builder *b)
{
	struct srd_conn_state *c = b->c;
	struct srd_batch *batch = b->batch;
	bool was_quiet = list_empty(&c->recovery.sent), resends = b->work.lost;
	bool more;

	srd_acks_replied(c, b->now);
	b->budget = srd_quantum(c);
	/* A long message on a quiet connection gets a whole burst, and not what is left of one. */
	if (was_quiet && b->work.end - b->work.offset > b->budget)
		c->paths.burst_left = 0;
	b->record_flags = srd_path_choose(c, b->now);
	batch->path = c->paths.current_path;
	/* The ack may be delayed only if little is in flight or waiting. */
	if (!(was_quiet || is_light_exchange(c, b->now)) || resends ||
	    b->work.end - b->work.offset > b->budget - b->budget / 8)
		b->packet_flags = SRD_DATA_ACK_LATER;
	if (is_long_and_ordered(b))
		b->segment = ordered_segment(b);
	do {
		bool is_long = b->work.end - b->work.offset >= b->segment;

		more = is_long && !owes_feedback(c) && add_run(b) ? may_continue(b) : add_packet(b);
	} while (more);

	if (!b->last)
		return;
	c->paths.burst_left -= min(c->paths.burst_left, batch->size);
	c->paths.ack_deferred = b->packet_flags && !resends && burst_goes_on(b);
	if (b->packet_flags && !c->paths.ack_deferred)
		end_burst(b);
	/* A deferred ack would make the path look slow. */
	if (c->paths.unrated && !c->paths.ack_deferred) {
		b->last->flags |= SRD_RECORD_RATES_PATH;
		c->paths.unrated = false;
	}
	if (unlikely(c->congestion.pace))
		srd_pace_charge(&c->congestion, b->now, batch->size);
	if (was_quiet || !c->probe.pto_count)
		c->probe.quiet_since = b->now;
}

/* For a packet with no data. The first probe takes the data's path, so as not to overtake it. */
static u16 bare_path(struct srd_conn_state *c)
{
	struct srd_paths *paths = &c->paths;

	if (!c->probe.wanted) {
		paths->ack_end = c->recovery.next_number + 1;
		return paths->ack_path;
	}
	c->probe.path = c->probe.pto_count > 1 ? srd_path_random(paths) : paths->current_path;
	return c->probe.path;
}

static void add_hello(struct builder *b)
{
	struct srd_conn_state *c = b->c;
	struct srd_batch *batch = b->batch;

	b->segment = sizeof(struct srd_wire_greeting);
	batch->size = srd_handshake_put_hello(c, batch->headers);
	batch->path = bare_path(c);
	batch->nr_packets = DIV_ROUND_UP(batch->size, b->segment);
	add_piece(batch, NULL, 0, b->segment);
	if (batch->size > b->segment)
		add_piece(batch, NULL, b->segment, batch->size - b->segment);
	c->probe.wanted = false;
	c->probe.sent_at = b->now;
	c->probe.quiet_since = b->now;
}

/*
 * A batch may overshoot the window, so that a window that opens slowly still gives full ones. And
 * if the window is cut in the middle of a burst, one more must leave to ask for the ack.
 */
static bool may_send_data(struct srd_conn_state *c, u64 now)
{
	if (list_empty(&c->schedule.active) && list_empty(&c->recovery.lost))
		return false;
	if (!c->handshake.peer_id || c->held)
		return false;
	if (c->recovery.in_flight < c->congestion.window || c->paths.ack_deferred)
		return likely(!c->congestion.pace) || srd_pace_allows(c, now);
	c->congestion.round.window_limited = true;
	return false;
}

bool srd_next_batch(struct srd_conn *conn, u64 now, struct srd_batch *batch)
{
	struct srd_conn_state *c = &conn->state;
	struct builder b = { .c = c, .batch = batch, .now = now };

	if (unlikely(!list_empty(&c->out.departed)))
		srd_messages_end_departed(c);
	if (may_send_data(c, now))
		find_work(&b);
	if (!b.has_work && !c->acks.urgent && !c->naks.confirm_owed && !c->probe.wanted)
		return false;

	batch->size = 0;
	batch->nr_packets = 0;
	batch->nr_pieces = 0;
	b.segment = srd_mtu_size(&c->mtu, now);
	if (unlikely(!c->handshake.peer_id)) {
		add_hello(&b);
	} else if (b.has_work && !c->probe.wanted && !c->acks.probed) {
		add_data(&b);
	} else {
		/* A probe and its ack go alone, to get through where large packets do not. */
		b.has_work = false;
		batch->path = bare_path(c);
		add_packet(&b);
	}
	batch->segment_size = b.segment;
	c->active_at = now;
	return true;
}
