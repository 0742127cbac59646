// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Takes a GRO batch apart, in rounds. Headers are copied and given to the transport
 * under the peer's lock; all but a little payload then goes to the responder's pages
 * without it.
 */
#include "../base/report.h"
#include "../base/scratch.h"
#include "../objects/outbound.h"
#include "../responder/inbound.h"
#include "cursor.h"
#include "receive.h"
#include "transmit.h"

/* A round is kept short, since its completions are written only at its end. */
#define PLACEMENTS_PER_ROUND 24
/* Up to here, the copy takes less time than giving up the lock. */
#define PLACED_UNDER_LOCK 256
/*
 * In batches. A worker sends the rest, and lets softirqs run between them. Otherwise a run of acks
 * would have a whole window built before the host's queues passed any of it on.
 */
#define RECEIVE_BUDGET 2
#define MOST_PLACEMENTS (PLACEMENTS_PER_ROUND + SRD_MAX_CHUNKS)

struct scratch {
	u8 header[SRD_MAX_HEADER];
	struct srd_placement placements[MOST_PLACEMENTS];
	struct sefa_qp *entered[MOST_PLACEMENTS];
	struct srd_reply reply; /* empty between batches */
};

static struct sefa_scratch scratches = { .size = sizeof(struct scratch) };

struct reception {
	struct sefa_nic *nic;
	const struct sefa_gro *gro;
	struct scratch *scratch;
	u64 now;
	u32 next; /* where the next packet starts */
	struct srd_packet packet; /* that one, once it has been read */
	bool is_read, is_malformed;
	u32 stripe; /* whose packets are being taken */
	struct sefa_gro_cursor headers;
	struct sefa_gro_cursor payload;

	/* The buffer of the latest placement stays entered, since the next is most often alike. */
	struct sefa_inbound *inbound;
	struct sefa_outbound *read;
	/* QPs stay entered until their messages have completed, or one could be flushed as well. */
	u32 nr_entered;
};

static bool read_header(struct reception *rx, struct srd_packet *packet)
{
	u8 *header = rx->scratch->header;

	packet->size = min(rx->gro->segment_size, rx->gro->size - rx->next);
	packet->congested = rx->gro->congested;
	if (packet->size < SRD_HEADER_PREFIX ||
	    !sefa_cursor_copy(&rx->headers, rx->next, header, SRD_HEADER_PREFIX))
		return false;
	packet->header = header;
	packet->header_size = srd_header_size(header);
	return packet->header_size && packet->header_size <= packet->size &&
	       sefa_cursor_copy(&rx->headers, rx->next + SRD_HEADER_PREFIX,
				header + SRD_HEADER_PREFIX,
				packet->header_size - SRD_HEADER_PREFIX);
}

/* Reads the next packet's header, once. Returns true if that is for another stripe. */
static bool leaves_stripe(struct reception *rx)
{
	if (!rx->is_read)
		rx->is_malformed = !read_header(rx, &rx->packet);
	rx->is_read = true;
	return !rx->is_malformed && srd_stripe_of(rx->packet.header) != rx->stripe;
}

static void leave(struct reception *rx)
{
	if (rx->inbound)
		sefa_buffer_leave(&rx->inbound->buffer);
	else if (rx->read)
		sefa_buffer_leave(&rx->read->buffer);
	rx->inbound = NULL;
	rx->read = NULL;
}

/* Returns the status that fails the message, or 0. */
static u8 enter(struct reception *rx, const struct srd_placement *placement)
{
	struct sefa_outbound *read = placement->inbound ? NULL : sefa_outbound_of(placement->read);
	struct sefa_inbound *inbound = read ? NULL : sefa_inbound_of(placement->inbound);
	u8 status;

	if (inbound == rx->inbound && read == rx->read)
		return 0;
	leave(rx);
	if (inbound)
		status = sefa_inbound_enter(inbound);
	else
		status = sefa_buffer_enter(&read->buffer) ? 0 : SEFA_STATUS_LOCAL_BAD_KEY;
	if (unlikely(status))
		return status;
	if (inbound)
		rx->scratch->entered[rx->nr_entered++] = inbound->qp;
	rx->inbound = inbound;
	rx->read = read;
	return 0;
}

static void leave_qps(struct reception *rx)
{
	while (rx->nr_entered)
		sefa_gate_leave(&rx->scratch->entered[--rx->nr_entered]->gate);
}

/* Where the bytes of a placement go. */
struct destination {
	struct sefa_view view;
	u32 offset;
	bool ordered;
};

/* The packet's fragments must not cut a word in two. */
static noinline bool copy_block(struct reception *rx, struct destination *to, u32 from, u32 length)
{
	u8 block[SEFA_ORDERED_BLOCK];

	if (unlikely(!sefa_cursor_copy(&rx->payload, from, block, length)))
		return false;
	sefa_view_write(&to->view, to->offset, block, length, true);
	return true;
}

static bool copy_payload(struct reception *rx, struct destination *to, u32 from, u32 length)
{
	u32 done, part;

	if (to->ordered && length <= SEFA_ORDERED_BLOCK)
		return copy_block(rx, to, from, length);
	for (done = 0; done < length; done += part) {
		const u8 *bytes;

		part = sefa_cursor_peek(&rx->payload, from + done, &bytes);
		if (unlikely(!part))
			return false;
		part = min(part, length - done);
		sefa_view_write(&to->view, to->offset + done, bytes, part, to->ordered);
	}
	return true;
}

/* Copies those of the next packets whose payload lies together at both ends. Returns how many. */
static noinline u32 copy_run(struct reception *rx, struct destination *to, u32 from, u32 length,
			     u32 most)
{
	u32 stride = rx->gro->segment_size, room, count, i;
	u8 *target = sefa_view_at(&to->view, to->offset, &room);
	const u8 *source;
	u32 together = sefa_cursor_peek(&rx->payload, from, &source);

	count = min3(most, room / length, (together + stride - length) / stride);
	for (i = count; i; i--, target += length, source += stride)
		memcpy(target, source, length);
	return count;
}

static u8 place(struct reception *rx, const struct srd_placement *placement)
{
	struct destination to = { .offset = placement->offset };
	u32 from = placement->from, length = placement->length;
	u32 left = 1 + placement->nr_coalesced, count;
	u8 status = enter(rx, placement);

	if (unlikely(status))
		return status;
	to.view = sefa_view_of(rx->inbound ? &rx->inbound->buffer : &rx->read->buffer,
			       left * length, true);
	if (rx->inbound) {
		to.offset += rx->inbound->gap;
		to.ordered = rx->inbound->ordered;
	} else {
		to.ordered = rx->read->message.header.flags & SRD_ORDERED;
	}
	for (; left; left -= count) {
		count = left > 1 && !to.ordered ? copy_run(rx, &to, from, length, left) : 0;
		count = count ?: copy_payload(rx, &to, from, length);
		if (unlikely(!count))
			break;
		from += count * rx->gro->segment_size;
		to.offset += count * length;
	}
	sefa_view_close(&to.view);
	return left ? SEFA_STATUS_REMOTE_ABORT : 0;
}

static noinline __flatten void place_all(struct reception *rx, u32 count)
{
	struct srd_placement *placement = rx->scratch->placements;

	for (; count; count--, placement++)
		placement->status = place(rx, placement);
	leave(rx);
}

/* Returns true if another packet follows. */
static bool end_packet(struct reception *rx, enum srd_verdict verdict)
{
	static const u8 drop_counters[] = {
		[SRD_DROP_MALFORMED] = SEFA_RX_DROP_MALFORMED,
		[SRD_DROP_VERSION] = SEFA_RX_DROP_VERSION,
		[SRD_DROP_STRANGER] = SEFA_RX_DROP_STRANGER,
		[SRD_DROP_DUPLICATE] = SEFA_RX_DROP_DUPLICATE,
		[SRD_DROP_WINDOW] = SEFA_RX_DROP_WINDOW,
		[SRD_DROP_NO_MEMORY] = SEFA_RX_DROP_NO_MEMORY,
	};

	sefa_count(rx->nic, SEFA_RX_PKTS, 1);
	if (unlikely(verdict != SRD_ACCEPTED))
		sefa_report_drop(rx->nic, drop_counters[verdict]);
	rx->next += rx->gro->segment_size;
	rx->is_read = false;
	return rx->next < rx->gro->size;
}

static void send_reply(struct reception *rx)
{
	struct srd_reply *reply = &rx->scratch->reply;

	if (unlikely(reply->size))
		sefa_send_reply(rx->nic, &rx->gro->from, reply);
	reply->size = 0;
}

/* Answers the stripe's packets until one earns a connection, which it returns locked. */
static noinline struct sefa_peer *screen(struct reception *rx)
{
	const struct in6_addr *from = &rx->gro->from;
	enum srd_verdict verdict;
	struct sefa_peer *peer;

	do {
		verdict = SRD_DROP_MALFORMED;
		if (!rx->is_malformed)
			verdict = srd_screen(&rx->nic->peers->host, rx->now,
					     (const struct srd_address *)from, &rx->packet,
					     &rx->scratch->reply);
		if (verdict == SRD_CONNECT) {
			sefa_peer_accept(rx->nic, from, rx->stripe,
					 srd_hello_is_optional(rx->packet.header));
			peer = sefa_peer_lock(rx->nic, from, rx->stripe);
			if (peer)
				return peer;
			verdict = SRD_DROP_NO_MEMORY;
		}
		send_reply(rx);
	} while (end_packet(rx, verdict) && !leaves_stripe(rx));
	return NULL;
}

/* Returns true if another packet follows. */
static bool coalesce(struct reception *rx, struct sefa_peer *peer,
		     const struct srd_packet *leader,
		     struct srd_placement *placement)
{
	u32 most = min(srd_coalesce_limit(&peer->conn, leader, placement),
		       (rx->gro->size - rx->next) / leader->size);
	u32 count, at = rx->next;
	const u8 *header;

	for (count = 0; count < most; count++, at += leader->size)
		if (sefa_cursor_peek(&rx->headers, at, &header) < leader->header_size ||
		    !srd_may_coalesce(leader, placement, header, count))
			break;
	if (!count)
		return true;
	srd_coalesce(&peer->conn, leader, placement, count);
	rx->next = at;
	sefa_count(rx->nic, SEFA_RX_PKTS, count);
	sefa_count(rx->nic, SEFA_RX_COALESCED, count);
	return rx->next < rx->gro->size;
}

/* Takes headers until there is enough to place, or a reply to send. True if the stripe has more. */
static bool take_headers(struct reception *rx, struct sefa_peer *peer, u32 *count)
{
	struct scratch *scratch = rx->scratch;
	bool more;

	lockdep_assert_held(&peer->lock);
	do {
		enum srd_verdict verdict = SRD_DROP_MALFORMED;
		u32 first = *count, i;

		if (likely(!rx->is_malformed))
			verdict = srd_receive(&peer->conn, rx->now, &rx->packet,
					      scratch->placements, count, &scratch->reply);
		for (i = first; i < *count; i++)
			scratch->placements[i].from += rx->next;
		more = end_packet(rx, verdict);
		if (more && *count == first + 1)
			more = coalesce(rx, peer, &rx->packet, &scratch->placements[first]);
		more = more && !leaves_stripe(rx);
	} while (more && *count < PLACEMENTS_PER_ROUND && !scratch->reply.size);
	return more;
}

static void reply_and_place_unlocked(struct reception *rx,
				     struct sefa_peer *peer, u32 count)
	__must_hold(&peer->lock)
{
	spin_unlock(&peer->lock);
	send_reply(rx);
	place_all(rx, count);
	spin_lock(&peer->lock);
}

static void take_packets(struct reception *rx, struct sefa_peer *peer)
{
	u32 count;
	bool more;

	do {
		count = 0;
		more = take_headers(rx, peer, &count);
		if (!count && !rx->scratch->reply.size)
			break;
		if (rx->gro->size <= PLACED_UNDER_LOCK && !rx->scratch->reply.size)
			place_all(rx, count);
		else
			reply_and_place_unlocked(rx, peer, count);
		srd_placed(&peer->conn, rx->now, rx->scratch->placements, count);
		leave_qps(rx);
	} while (more);
}

__flatten void sefa_receive(struct sefa_nic *nic, const struct sefa_gro *gro)
{
	struct reception rx = {
		.nic = nic,
		.gro = gro,
		.now = ktime_get_ns(),
		.headers = sefa_cursor_of(gro),
		.payload = sefa_cursor_of(gro),
	};
	u32 budget = RECEIVE_BUDGET;
	struct sefa_peer *peer;

	lockdep_assert_in_softirq();
	if (sefa_faults_any(&nic->faults, BIT(SEFA_FAULT_UNRESPONSIVE))) {
		sefa_report_drop(nic, SEFA_RX_DROP_FAULT);
		return;
	}
	rx.scratch = sefa_scratch_get(&scratches);
	if (unlikely(!rx.scratch)) {
		sefa_report_drop(nic, SEFA_RX_DROP_NO_MEMORY);
		return;
	}
	sefa_count(nic, SEFA_RX_BYTES, gro->size);
	/* Stripes share source ports, so GRO may have joined the packets of several. */
	do {
		if (leaves_stripe(&rx))
			rx.stripe = srd_stripe_of(rx.packet.header);
		peer = sefa_peer_lock(nic, &gro->from, rx.stripe) ?: screen(&rx);
		if (likely(peer)) {
			__acquire(&peer->lock);
			take_packets(&rx, peer);
			budget -= sefa_peer_transmit(peer, rx.now, budget);
		}
	} while (unlikely(rx.next < gro->size));
	sefa_scratch_put(&scratches, rx.scratch);
}

/* One answer is enough for all the packets of a batch. */
void sefa_receive_without_link(const struct sefa_gro *gro, const struct sefa_route *back)
{
	struct reception rx = {
		.gro = gro,
		.scratch = sefa_scratch_get(&scratches),
		.headers = sefa_cursor_of(gro),
	};
	struct srd_reply reply = {};
	struct srd_packet packet;
	struct sefa_gso *gso;

	if (!rx.scratch)
		return;
	if (read_header(&rx, &packet))
		srd_screen_no_link(&packet, &reply);
	sefa_scratch_put(&scratches, rx.scratch);
	gso = reply.size ? sefa_build_reply(&reply, back) : NULL;
	if (gso)
		sefa_gso_send(gso);
}

void sefa_receive_port_closed(struct sefa_nic *nic, const struct in6_addr *address,
			      const u8 *quoted, u32 size)
{
	u64 now = ktime_get_ns();
	struct sefa_peer *peer;

	if (size < SRD_STRIPE_PREFIX)
		return;
	peer = sefa_peer_lock(nic, address, srd_stripe_of(quoted));
	if (!peer)
		return;
	__acquire(&peer->lock);
	srd_port_unreachable(&peer->conn, now, quoted, size);
	sefa_peer_transmit(peer, now, RECEIVE_BUDGET);
}

int __init sefa_receive_init(void)
{
	return sefa_scratch_init(&scratches);
}

void sefa_receive_exit(void)
{
	sefa_scratch_destroy(&scratches);
}
