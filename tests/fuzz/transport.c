// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Two ends of a connection, with the fuzzer as the network between them. It knows the connection
 * ids, so the data can go wrong; what an end promises its own NIC must still hold.
 */
#include "../sim/packets.h"
#include "input.h"

#include <sefa/rings.h>
#include <srd/wire.h>

#define MOST_PACKETS 256
#define MOST_REQUESTS 64
#define MOST_BYTES (2 << 20)
#define MOST_BATCHES 10000

struct packet {
	u32 size;
	u8 header[SRD_MAX_HEADER];
};

/* Freed when it ends, so that ASan sees any later use. */
struct message {
	struct srd_message message;
	struct srd_inbound inbound;
	struct message **place; /* of a request */
	u32 open; /* placements */
};

struct end {
	struct srd_conn conn;
	size_t allocated;
	u32 messages;
	u32 mtu;
	u8 nak; /* for the next decision */
	bool out_of_memory;
	struct message *requests[MOST_REQUESTS];
	struct packet *arriving[MOST_PACKETS];
	u32 nr_arriving;
	struct srd_placement placements[4 * SRD_MAX_CHUNKS];
	u32 nr_placements;
};

struct block {
	size_t size;
	max_align_t memory[];
};

static struct end ends[2];
static u64 now, dice;

static struct end *end_of(struct srd_conn *conn)
{
	return container_of(conn, struct end, conn);
}

static void *conn_alloc(struct srd_conn *conn, size_t size)
{
	struct block *block = end_of(conn)->out_of_memory ? NULL : calloc(1, sizeof(*block) + size);

	if (!block)
		return NULL;
	block->size = size;
	end_of(conn)->allocated += size;
	REQUIRE(end_of(conn)->allocated <= MOST_BYTES);
	return block->memory;
}

static void conn_free(struct srd_conn *conn, void *memory)
{
	struct block *block = container_of(memory, struct block, memory);

	end_of(conn)->allocated -= block->size;
	free(block);
}

static u64 conn_random(struct srd_conn *conn)
{
	return dice += 0x9e3779b97f4a7c15;
}

static u64 sign(const struct srd_host *host, const void *data, size_t size)
{
	return ((const u64 *)data)[0] + ((const u64 *)data)[1];
}

static struct message *new_message(struct end *end, const struct srd_header *header)
{
	struct message *message = calloc(1, sizeof(*message));

	REQUIRE(message && header->length <= SRD_MAX_LENGTH && header->op <= SRD_OP_WRITE);
	message->message.header = *header;
	end->messages++;
	return message;
}

static void end_message(struct end *end, struct message *message)
{
	REQUIRE(!message->open);
	if (message->place)
		*message->place = NULL;
	end->messages--;
	free(message);
}

static struct message *decide(struct end *end, const struct srd_header *header, u8 *status)
{
	*status = end->nak;
	end->nak = 0;
	return *status || end->out_of_memory ? NULL : new_message(end, header);
}

static struct srd_inbound *admit(struct srd_conn *conn, const struct srd_header *header, u8 *status)
{
	struct message *message = decide(end_of(conn), header, status);

	return message ? &message->inbound : NULL;
}

static struct srd_message *admit_read(struct srd_conn *conn, const struct srd_header *header,
				      u8 *status)
{
	struct message *message = decide(end_of(conn), header, status);

	return message ? &message->message : NULL;
}

static void finish(struct srd_conn *conn, struct srd_inbound *inbound, bool whole)
{
	end_message(end_of(conn), container_of(inbound, struct message, inbound));
}

static void complete(struct srd_conn *conn, struct srd_message *message, u8 status)
{
	end_message(end_of(conn), container_of(message, struct message, message));
}

static void event(struct srd_conn *conn, enum srd_event kind, u32 amount)
{
}

static const struct srd_ops ops = {
	.alloc = conn_alloc,
	.free = conn_free,
	.random = conn_random,
	.sign = sign,
	.admit = admit,
	.finish = finish,
	.admit_read = admit_read,
	.complete = complete,
	.event = event,
};
static struct srd_host host = { .ops = &ops };

static struct end *other(const struct end *end)
{
	return &ends[end == ends];
}

static struct packet *enqueue(struct end *to, const void *header, u32 header_size, u32 size)
{
	struct packet *packet;

	if (to->nr_arriving == MOST_PACKETS)
		return NULL;
	packet = calloc(1, sizeof(*packet));
	REQUIRE(packet);
	packet->size = size;
	memcpy(packet->header, header, header_size);
	return to->arriving[to->nr_arriving++] = packet;
}

static void send_batch(struct end *end, struct srd_batch *batch)
{
	struct srd_piece *piece = batch->pieces;
	struct srd_sections sections;

	REQUIRE(batch->size <= SRD_BATCH_BYTES && batch->segment_size <= end->mtu);
	for (u32 start = 0; start < batch->size; start += batch->segment_size) {
		struct srd_packet packet = { batch->headers + piece->offset, piece->length,
					     min(batch->segment_size, batch->size - start), false };
		struct srd_piece *head = piece;

		REQUIRE(!piece->message && batch->path < SRD_NR_PATHS);
		REQUIRE(srd_wire_check(&packet, &sections) == SRD_ACCEPTED ||
			(start && packet.header[0] == SRD_SILENT_VERSION));
		enqueue(other(end), packet.header, packet.header_size, packet.size);
		for (piece++; piece < batch->pieces + batch->nr_pieces && piece->message; piece++)
			REQUIRE((u64)piece->offset + piece->length <=
				piece->message->header.length);
		piece = srd_next_packet(batch, head, piece);
	}
}

static void transmit(struct end *end)
{
	static struct srd_batch batch;

	for (int count = 0; srd_next_batch(&end->conn, now, &batch); count++) {
		REQUIRE(count < MOST_BATCHES);
		send_batch(end, &batch);
	}
}

static struct message *message_of(const struct srd_placement *placement)
{
	return placement->inbound ? container_of(placement->inbound, struct message, inbound)
				  : container_of(placement->read, struct message, message);
}

static void close_placements(struct end *end, u8 status)
{
	u32 count = end->nr_placements;

	for (u32 i = 0; i < count; i++)
		message_of(&end->placements[i])->open--;
	end->nr_placements = 0;
	end->placements[0].status = status;
	if (count)
		srd_placed(&end->conn, now, end->placements, count);
}

static void check_placement(const struct srd_placement *placement, const struct srd_packet *packet)
{
	struct message *message = message_of(placement);

	REQUIRE(placement->offset + (placement->nr_coalesced + 1ULL) * placement->length <=
		message->message.header.length);
	REQUIRE(placement->from >= packet->header_size &&
		(u64)placement->from + placement->length <= packet->size);
	REQUIRE(placement->inbound ||
		(message->place && message->message.header.op == SRD_OP_READ));
	message->open++;
}

static void drop(struct end *end, u32 index)
{
	free(end->arriving[index]);
	for (end->nr_arriving--; index < end->nr_arriving; index++)
		end->arriving[index] = end->arriving[index + 1];
}

static void coalesce(struct end *end, u32 index, const struct srd_packet *leader,
		     struct srd_placement *placement)
{
	while (index < end->nr_arriving && end->arriving[index]->size == leader->size &&
	       coalesce_one(&end->conn, leader, end->arriving[index]->header, placement))
		drop(end, index);
}

/* Two hosts that answered each other's answers would never stop. */
static void check_reply(const struct srd_reply *reply, const struct srd_packet *cause)
{
	struct srd_packet packet = { reply->bytes, reply->size, reply->size, false };
	struct srd_reply again;

	REQUIRE(reply->size <= cause->size);
	if (!reply->size)
		return;
	srd_screen_no_link(&packet, &again);
	REQUIRE(!again.size);
	srd_screen(&host, now, &(struct srd_address){ 0 }, &packet, &again);
	REQUIRE(!again.size);
}

/* As the NIC does it, with a copy of exactly the header's size. */
static void receive(struct end *end, u32 index, bool congested)
{
	const struct packet *arrived = end->arriving[index];
	struct srd_packet packet = { NULL, srd_header_size(arrived->header), arrived->size,
				     congested };
	struct srd_reply reply;
	u8 *header;
	u32 first;

	if (!packet.header_size || packet.header_size > packet.size)
		return;
	packet.header = header = malloc(packet.header_size);
	REQUIRE(header);
	memcpy(header, arrived->header, packet.header_size);
	srd_screen(&host, now, &(struct srd_address){ 0 }, &packet, &reply);
	check_reply(&reply, &packet);
	srd_screen_no_link(&packet, &reply);
	check_reply(&reply, &packet);

	if (end->nr_placements + SRD_MAX_CHUNKS > ARRAY_SIZE(end->placements))
		close_placements(end, 0);
	first = end->nr_placements;
	srd_receive(&end->conn, now, &packet, end->placements, &end->nr_placements, &reply);
	check_reply(&reply, &packet);
	if (end->nr_placements == first + 1)
		coalesce(end, index + 1, &packet, &end->placements[first]);
	for (u32 i = first; i < end->nr_placements; i++)
		check_placement(&end->placements[i], &packet);
	if (reply.size)
		enqueue(other(end), reply.bytes, reply.size, reply.size);
	free(header);
}

static void deliver_all(struct end *end)
{
	while (end->nr_arriving) {
		receive(end, 0, false);
		drop(end, 0);
	}
	close_placements(end, 0);
}

static void post(struct end *end, struct input *input)
{
	struct message **place = &end->requests[take(input, 1) % MOST_REQUESTS];
	struct srd_header header = { .op = take(input, 1) % 3 };

	if (*place) {
		srd_cancel(&end->conn, &(*place)->message, SEFA_STATUS_FLUSHED, now);
		return;
	}
	header.flags = take(input, 1) & SRD_REQUEST_FLAGS;
	header.flags &= header.op == SRD_OP_SEND ? ~SRD_APP_KEY : ~SRD_UNRELIABLE;
	header.length = take(input, 3) % (header.op == SRD_OP_SEND ? 8929 : 300000);
	header.src_qpn = take(input, 1);
	header.phase = header.src_qpn % SRD_ORDERED_BLOCK;
	*place = new_message(end, &header);
	(*place)->place = place;
	(*place)->message.give_up_s = header.src_qpn & 1 ? host.give_up_s : 0;
	(*place)->message.peer_known_at = header.src_qpn & 2 ? now : 0;
	srd_send(&end->conn, &(*place)->message, now);
}

/* Adds to a field, and perhaps to the size too, so that a changed length still adds up. */
static void mutate(struct packet *packet, struct input *input)
{
	u32 where = take(input, 2), at = where % (SRD_MAX_HEADER - sizeof(u32));
	u32 field, change = (s16)take(input, 2);

	memcpy(&field, packet->header + at, sizeof(field));
	field += change;
	memcpy(packet->header + at, &field, sizeof(field));
	if (where & BIT(15))
		packet->size = (u16)(packet->size + change);
}

static void invent(struct end *end, struct input *input)
{
	struct srd_wire_data data = { { SRD_VERSION, SRD_TYPE_DATA },
				      cpu_to_le64(end->conn.state.handshake.local_id) };
	u32 length = sizeof(data) + take(input, 1);
	struct packet *packet = enqueue(end, &data, sizeof(data), length + take(input, 2));

	if (!packet)
		return;
	((struct srd_wire_prefix *)packet->header)->header_size = cpu_to_le16(length);
	for (u32 at = offsetof(struct srd_wire_data, number); at < length; at++)
		packet->header[at] = take(input, 1);
}

static void tamper(struct end *end, struct input *input)
{
	u32 index = take(input, 1), how = take(input, 1);

	if (!end->nr_arriving)
		return;
	index %= end->nr_arriving;
	if (how & 1)
		mutate(end->arriving[index], input);
	if (how & 2)
		receive(end, index, how & 8);
	if (how & 4)
		drop(end, index);
}

/* A packet comes back to its sender in an ICMP message, cut to any length. */
static void bounce(struct end *end, struct input *input)
{
	u32 size = take(input, 1);
	u8 *quoted;

	if (!other(end)->nr_arriving)
		return;
	quoted = malloc(size ?: 1);
	REQUIRE(quoted);
	memcpy(quoted, other(end)->arriving[0]->header, size);
	srd_port_unreachable(&end->conn, now, quoted, size);
	free(quoted);
}

static void say_goodbye(struct end *end)
{
	struct srd_reply goodbye;

	srd_goodbye(&end->conn, &goodbye);
	if (goodbye.size)
		enqueue(other(end), goodbye.bytes, goodbye.size, goodbye.size);
}

static void open_end(struct end *end)
{
	srd_conn_init(&end->conn, &host, 0, now);
	srd_set_mtu(&end->conn, end->mtu);
}

static void close_end(struct end *end)
{
	close_placements(end, 0);
	srd_conn_close(&end->conn, SEFA_STATUS_REMOTE_ABORT);
	REQUIRE(!end->allocated && !end->messages);
}

static void step(struct input *input)
{
	u8 code = take(input, 1);
	struct end *end = &ends[code & 1];

	switch (code / 2 % 13) {
	case 0:
		deliver_all(end);
		break;
	case 1:
		post(end, input);
		break;
	case 2:
		tamper(end, input);
		break;
	case 3:
		invent(end, input);
		break;
	case 4:
		close_placements(end, take(input, 1) & 1 ? SEFA_STATUS_REMOTE_BAD_KEY : 0);
		break;
	case 5:
		now += 1ULL << take(input, 1) % 48;
		srd_timeout(&end->conn, now, now);
		break;
	case 6:
		end->nak = SEFA_STATUS_REMOTE_RNR;
		break;
	case 7:
		end->out_of_memory = !end->out_of_memory;
		break;
	case 8:
		end->mtu = SRD_MIN_PACKET + take(input, 2) % 8600;
		srd_set_mtu(&end->conn, end->mtu);
		break;
	case 9:
		host.give_up_s = take(input, 3);
		break;
	case 10:
		bounce(end, input);
		break;
	case 11:
		say_goodbye(end);
		break;
	default:
		close_end(end);
		open_end(end);
	}
	transmit(end);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct input input = { bytes, bytes + size };

	now = 1000000000;
	host.give_up_s = 0;
	dice = take(&input, 4);
	for (struct end *end = ends; end < ends + 2; end++) {
		*end = (struct end){ .mtu = 1472 };
		open_end(end);
	}
	while (input.at < input.end)
		step(&input);
	for (struct end *end = ends; end < ends + 2; end++) {
		close_end(end);
		while (end->nr_arriving)
			drop(end, end->nr_arriving - 1);
	}
	return 0;
}
