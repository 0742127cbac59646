// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The transport's owner, as kernel/nic is. Copying may take time, so that calls interleave. */
#include "packets.h"
#include "sim.h"

#include <srd/wire.h>
#include <stdlib.h>

/* The transport's stated limits, at their largest, come to less than this. */
#define MOST_BYTES (2 << 20)
#define MOST_IDLE_BYTES 4096
#define TICK (4 * MS)
/* As in the module. */
#define LONGEST_COARSE_WAIT (50 * MS)
#define GOODBYES 3

struct block {
	size_t size;
	max_align_t memory[];
};

/* A packet whose placements are open. */
struct copy {
	struct link *link;
	struct srd_packet view;
	struct packet *packets[SRD_BATCH_PACKETS]; /* it, and those coalesced with it */
	u32 nr_packets;
	u32 count;
	struct srd_placement placements[SRD_MAX_CHUNKS];
};

struct nic *nics;
static u32 links;

static struct link *link_of(struct srd_conn *conn)
{
	return container_of(conn, struct link, conn);
}

static void *conn_alloc(struct srd_conn *conn, size_t size)
{
	struct block *block;

	if (!healed && chance(scenario.failed_allocations))
		return NULL;
	block = allocate(sizeof(*block) + size);
	block->size = size;
	link_of(conn)->allocated += size;
	check(link_of(conn)->allocated <= MOST_BYTES, "a connection holds too much memory");
	return block->memory;
}

static void conn_free(struct srd_conn *conn, void *memory)
{
	struct block *block = container_of(memory, struct block, memory);

	link_of(conn)->allocated -= block->size;
	free(block);
}

/* Message ids and NAK serials start from the low half. */
static u64 conn_random(struct srd_conn *conn)
{
	u64 bits = random_bits();

	return scenario.wraps ? bits | 0xffffffc0 : bits;
}

static u64 sign(const struct srd_host *host, const void *data, size_t size)
{
	u64 hash = container_of(host, struct nic, host)->secret;

	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const u8 *)data)[i]) * 0x100000001b3;
	return hash;
}

static void conn_event(struct srd_conn *conn, enum srd_event event, u32 amount)
{
	totals.resent += event == SRD_EVENT_RETRANSMIT;
	totals.impaired += event == SRD_EVENT_IMPAIRED;
	totals.given_up += event == SRD_EVENT_UNRESPONSIVE;
	totals.delayed_acks += event == SRD_EVENT_ACK_DELAYED;
	totals.window_cuts += event == SRD_EVENT_WINDOW_CUT;
	totals.paced += event == SRD_EVENT_PACED;
}

static const struct srd_ops ops = {
	.alloc = conn_alloc,
	.free = conn_free,
	.random = conn_random,
	.sign = sign,
	.admit = message_admit,
	.finish = message_finish,
	.admit_read = message_admit_read,
	.complete = message_complete,
	.event = conn_event,
};

void nics_start(void)
{
	static struct link **all_links;

	free(nics);
	free(all_links);
	nics = allocate(scenario.nics * sizeof(*nics));
	all_links = allocate((size_t)scenario.nics * scenario.nics * sizeof(struct link *));
	for (u32 i = 0; i < scenario.nics; i++)
		nics[i] = (struct nic){ .host.ops = &ops,
					.index = i,
					.secret = random_bits(),
					.links = all_links + (size_t)i * scenario.nics };
}

u32 open_links(void)
{
	return links;
}

static struct srd_address address_of(u32 index)
{
	return (struct srd_address){ .bytes[14] = index >> 8, .bytes[15] = index };
}

struct link *nic_link(struct nic *nic, u32 peer)
{
	struct link *link = nic->links[peer];

	if (link)
		return link;
	link = nic->links[peer] = allocate(sizeof(*link));
	link->nic = nic;
	link->peer = peer;
	link->timer_due = link->timer_latest = SRD_NEVER;
	srd_conn_init(&link->conn, &nic->host, 0, now);
	srd_set_mtu(&link->conn, scenario.mtu);
	links++;
	return link;
}

static void reap(struct link *link)
{
	if (!link->closing || link->copying)
		return;
	srd_conn_close(&link->conn, SEFA_STATUS_REMOTE_ABORT);
	check(!link->allocated, "a closed connection has leaked %zu bytes", link->allocated);
	free(link);
	links--;
}

static void close_link(struct link *link)
{
	link->nic->links[link->peer] = NULL;
	link->closing = true;
	reap(link);
}

/* One that is too long leaves too few probes before the connection gives up. */
static void check_round_trip(const struct link *link)
{
	struct srd_info info;

	srd_conn_info(&link->conn, &info);
	check(!scenario.longest_round_trip || info.rtt_ns <= scenario.longest_round_trip,
	      "the round trip is taken for %llu ns", info.rtt_ns);
}

static void time_out(void *place, u64 time)
{
	struct link *link = *(struct link **)place;

	if (!link || link->timer_latest != time)
		return;
	if (time % TICK)
		link->nic->interrupted_until = now + scenario.timer_cost / 2;
	link->timer_due = link->timer_latest = SRD_NEVER;
	totals.timer_runs++;
	if (srd_conn_expired(&link->conn, now)) {
		check(sizeof(link->conn) + link->allocated <= MOST_IDLE_BYTES,
		      "an idle connection holds %zu bytes", sizeof(link->conn) + link->allocated);
		close_link(link);
		return;
	}
	check_round_trip(link);
	srd_timeout(&link->conn, now, time);
	link_transmit(link);
}

/* As in the module: with a tick of slack it moves freely on the wheel, and else only earlier. */
static void set_timer(struct link *link)
{
	u64 deadline = srd_deadline(&link->conn);
	u64 slack = srd_timer_slack(&link->conn, now, deadline);
	bool is_loose = srd_timer_is_loose(&link->conn);
	u64 latest = max(deadline + slack, now);

	if (is_loose && slack >= TICK && deadline - now < LONGEST_COARSE_WAIT)
		latest = (now / TICK + 2 + (deadline - now) / TICK) * TICK;
	else if (deadline >= link->timer_latest - slack ||
		 (deadline == link->timer_due && (is_loose || !link->timer_is_loose)))
		return;
	if (latest != link->timer_latest)
		schedule(latest + US + scenario.timer_cost / 2 +
				 random_below(scenario.timer_jitter),
			 time_out, &link->nic->links[link->peer], latest);
	link->timer_is_loose = is_loose;
	link->timer_due = deadline;
	link->timer_latest = latest;
}

static struct packet *make_packet(u32 from, u32 to, u16 port, u32 size)
{
	struct packet *packet = malloc(sizeof(*packet) + (scenario.hollow ? SRD_MAX_HEADER : size));

	check(packet, "out of memory");
	*packet = (struct packet){ .from = from, .to = to, .size = size, .port = port };
	return packet;
}

static void send_batch(const struct link *link, struct srd_batch *batch)
{
	struct srd_piece *piece = batch->pieces;

	check(batch->size <= SRD_BATCH_BYTES && batch->nr_packets <= SRD_BATCH_PACKETS &&
		      batch->nr_packets == DIV_ROUND_UP(batch->size, batch->segment_size),
	      "a batch cannot be segmented");
	check(batch->path < SRD_NR_PATHS, "path %u is one too many", batch->path);
	totals.batches++;
	totals.packets += batch->nr_packets;
	totals.wire_bytes += batch->size;
	totals.bare_packets += batch->nr_pieces == 1;
	for (u32 start = 0; start < batch->size; start += batch->segment_size) {
		struct packet *packet = make_packet(link->nic->index, link->peer, batch->path,
						    min(batch->segment_size, batch->size - start));
		struct srd_piece *head = piece;

		for (u32 done = 0; done < packet->size; done += piece++->length) {
			check(piece->length <= packet->size - done, "a piece crosses a cut");
			if (piece->message && scenario.hollow)
				continue;
			memcpy(packet->bytes + done,
			       piece->message
				       ? message_bytes(piece->message, piece->offset, piece->length)
				       : batch->headers + piece->offset,
			       piece->length);
		}
		piece = srd_next_packet(batch, head, piece);
		packet->more_follow = start + packet->size < batch->size;
		totals.full_burst_ends +=
			start && packet->size == batch->segment_size &&
			((const struct srd_wire_data *)packet->bytes)->flags & SRD_DATA_ACK_NOW;
		network_send(packet);
	}
}

void link_transmit(struct link *link)
{
	static struct srd_batch batch;

	link->leader = NULL;
	if (link->closing)
		return;
	while (!link->nic->is_busy && srd_may_have_batch(&link->conn) &&
	       srd_next_batch(&link->conn, now, &batch))
		send_batch(link, &batch);
	set_timer(link);
}

static void place(const struct copy *copy, struct srd_placement *placement)
{
	struct srd_placement part = *placement;

	check(placement->nr_coalesced + 1u == copy->nr_packets,
	      "a placement miscounts its packets");
	for (u32 i = 0; i < copy->nr_packets && !part.status; i++, part.offset += part.length)
		message_place(&part, copy->packets[i]->bytes + part.from);
	placement->status = part.status;
}

static void finish_copy(void *argument, u64 unused)
{
	struct copy *copy = argument;
	struct link *link = copy->link;

	for (u32 i = 0; i < copy->count && !scenario.hollow; i++)
		place(copy, &copy->placements[i]);
	if (copy->count)
		srd_placed(&link->conn, now, copy->placements, copy->count);
	while (copy->nr_packets)
		free(copy->packets[--copy->nr_packets]);
	free(copy);
	link->copying--;
	link_transmit(link);
	reap(link);
}

static void send_control(u32 from, u32 to, const struct srd_reply *reply)
{
	struct packet *packet;

	if (!reply->size)
		return;
	packet = make_packet(from, to, random_below(SRD_NR_PATHS), reply->size);
	memcpy(packet->bytes, reply->bytes, reply->size);
	totals.packets++;
	network_send(packet);
}

static void send_reply(const struct packet *cause, const struct srd_reply *reply)
{
	check(reply->size <= cause->size, "a reply is longer than its cause");
	send_control(cause->to, cause->from, reply);
}

void send_icmp(struct packet *packet)
{
	u32 from = packet->from;

	packet->from = packet->to;
	packet->to = from;
	packet->size = min(packet->size, SRD_MAX_REPLY);
	packet->is_icmp = true;
	network_send(packet);
}

void nic_leave(struct nic *nic, enum presence absence, bool says_goodbye)
{
	struct srd_reply goodbye;

	nic->presence = absence;
	nic->secret = random_bits();
	for (u32 peer = 0; peer < scenario.nics; peer++) {
		if (!nic->links[peer])
			continue;
		srd_goodbye(&nic->links[peer]->conn, &goodbye);
		for (int i = 0; says_goodbye && i < GOODBYES; i++)
			send_control(nic->index, peer, &goodbye);
		close_link(nic->links[peer]);
	}
}

void nic_return(struct nic *nic)
{
	if (nic->presence != PRESENT)
		nic->returned_at = now;
	nic->presence = PRESENT;
}

static void take_icmp(struct packet *packet)
{
	struct link *link = nics[packet->to].links[packet->from];

	if (link) {
		srd_port_unreachable(&link->conn, now, packet->bytes, packet->size);
		link_transmit(link);
	}
	free(packet);
}

static void take_in_absence(struct packet *packet, const struct srd_packet *view)
{
	struct srd_reply reply = { 0 };

	if (nics[packet->to].presence == ABSENT_SENDS_ICMP) {
		send_icmp(packet);
		return;
	}
	if (nics[packet->to].presence == ABSENT_SAYS_NO_LINK)
		srd_screen_no_link(view, &reply);
	send_reply(packet, &reply);
	free(packet);
}

/* As if GRO had joined it to a packet that is still being copied. */
static bool coalesce(struct link *link, struct packet *packet)
{
	struct copy *copy = link->leader;

	if (!copy || packet->size != copy->view.size || packet->congested != copy->view.congested ||
	    !coalesce_one(&link->conn, &copy->view, packet->bytes, copy->placements))
		return false;
	copy->packets[copy->nr_packets++] = packet;
	totals.coalesced++;
	return true;
}

void nic_receive(struct packet *packet)
{
	struct srd_packet view = { packet->bytes, srd_header_size(packet->bytes), packet->size,
				   packet->congested };
	struct srd_address from = address_of(packet->from);
	struct nic *nic = &nics[packet->to];
	enum srd_verdict verdict;
	struct srd_reply reply;
	struct copy *copy;

	if (packet->is_icmp) {
		take_icmp(packet);
		return;
	}
	if (nic->presence != PRESENT) {
		take_in_absence(packet, &view);
		return;
	}
	if (!nic->links[packet->from] &&
	    srd_screen(&nic->host, now, &from, &view, &reply) != SRD_CONNECT) {
		send_reply(packet, &reply);
		free(packet);
		return;
	}
	if (coalesce(nic_link(nic, packet->from), packet))
		return;
	copy = malloc(sizeof(*copy));
	check(copy, "out of memory");
	copy->link = nic_link(nic, packet->from);
	copy->view = view;
	copy->packets[0] = packet;
	copy->nr_packets = 1;
	copy->count = 0;
	copy->link->copying++;
	verdict =
		srd_receive(&copy->link->conn, now, &view, copy->placements, &copy->count, &reply);
	check(verdict != SRD_DROP_MALFORMED && verdict != SRD_DROP_VERSION,
	      "the transport cannot read its own packet");
	copy->link->leader = copy->count == 1 ? copy : NULL;
	send_reply(packet, &reply);
	if (copy->count && chance(scenario.slow_copies))
		schedule(now + random_below(100 * US), finish_copy, copy, 0);
	else
		finish_copy(copy, 0);
}
