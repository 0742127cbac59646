// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Turns the transport's batches into GSO batches. One that cannot be built counts as lost. */
#include <linux/random.h>
#include <linux/sched.h>

#include "../base/report.h"
#include "../base/scratch.h"
#include "../objects/outbound.h"
#include "cursor.h"
#include "transmit.h"

/* Up to this many bytes, a batch takes less time than giving up the lock. */
#define BUILT_UNDER_LOCK 4096

static_assert(SRD_BATCH_BYTES <= SEFA_GSO_MAX_SIZE);

struct workspace {
	struct srd_batch batch;
	/* One for each stretch of pieces of a message, which may end while they are read. */
	struct sefa_buffer sources[SRD_BATCH_PIECES];
	u32 nr_sources; /* that have been entered */
	bool needs_lock; /* some bytes last only as long as their message */
	/* One in all; or one for each packet, while faults act on packets. */
	struct sefa_gso *gsos[SRD_BATCH_PACKETS];
	u32 nr_gsos;
};

static struct sefa_scratch workspaces = { .size = sizeof(struct workspace) };

/* Returns the message whose memory has been deregistered, if there is one. */
static struct sefa_outbound *enter_sources(struct workspace *space)
{
	const struct srd_piece *piece, *end = space->batch.pieces + space->batch.nr_pieces;
	struct srd_message *message = NULL;

	space->needs_lock = false;
	for (piece = space->batch.pieces; piece < end; piece++) {
		struct sefa_outbound *outbound;

		if (!piece->message || piece->message == message)
			continue;
		message = piece->message;
		outbound = sefa_outbound_of(message);
		if (unlikely(!sefa_buffer_enter(&outbound->buffer)))
			return outbound;
		space->sources[space->nr_sources++] = outbound->buffer;
		/* An unreliable send completes at the next batch, which may be another CPU's. */
		space->needs_lock |= outbound->buffer.bytes ||
				     message->header.flags & SRD_UNRELIABLE;
	}
	return NULL;
}

static void leave_sources(struct workspace *space)
{
	while (space->nr_sources)
		sefa_buffer_leave(&space->sources[--space->nr_sources]);
}

/* Copies a batch's pieces. It needs no lock, since it never reads their messages. */
struct filler {
	struct workspace *space;
	u32 gso_size; /* the most for one GSO batch */
	u32 left; /* bytes that no GSO batch has room for yet */
	struct sefa_gso_cursor to;
	const struct srd_message *message; /* only to be told from the next */
	const struct sefa_buffer *next_source;
	struct sefa_view source;
};

/* Returns false for lack of memory. */
static bool start_packet(struct filler *filler)
{
	struct workspace *space = filler->space;
	u32 size = min(filler->left, filler->gso_size);

	if (!size)
		return true;
	filler->to = (struct sefa_gso_cursor){ sefa_gso_alloc(size, space->batch.segment_size) };
	if (unlikely(!filler->to.gso))
		return false;
	space->gsos[space->nr_gsos++] = filler->to.gso;
	filler->left -= size;
	return true;
}

static void write_payload(struct filler *filler, const struct srd_piece *piece)
{
	u32 done, part;

	if (piece->message != filler->message) {
		sefa_view_close(&filler->source);
		filler->source = sefa_view_of(filler->next_source++, filler->space->batch.size,
					      false);
		filler->message = piece->message;
	}
	for (done = 0; done < piece->length; done += part) {
		const u8 *bytes = sefa_view_at(&filler->source, piece->offset + done, &part);

		part = min(part, piece->length - done);
		sefa_cursor_append(&filler->to, bytes, part);
	}
}

/* A call would cost more than so short a copy. It may write up to 7 bytes too many. */
static void copy_header(u8 *to, const u8 *header, u32 size)
{
	u32 i;

	for (i = 0; i < size; i += sizeof(u64))
		memcpy(to + i, header + i, sizeof(u64));
}

/* Writes those repeats of a packet whose bytes lie together at both ends, and counts them off. */
static noinline void write_whole_repeats(struct filler *filler, struct srd_piece *head,
					 struct srd_piece *body)
{
	u8 *header = filler->space->batch.headers + head->offset, *to = filler->to.at;
	u32 header_size = head->length, length = body->length, size = header_size + length;
	const u8 *from;
	u32 count;

	from = sefa_view_at(&filler->source, body->offset + length, &count);
	count = min3(count / length, filler->to.room / size, (u32)head->repeats);
	head->repeats -= count;
	body->offset += count * length;
	filler->to.room -= count * size;
	filler->to.at += count * size;
	for (; count; count--, to += size, from += length) {
		srd_advance_header(header, 1);
		copy_header(to, header, header_size);
		memcpy(to + header_size, from, length);
	}
}

/* Uses the batch's pieces up. If apart, each packet gets a GSO batch of its own. */
static bool fill_gsos(struct workspace *space, bool apart)
{
	struct srd_batch *batch = &space->batch;
	struct srd_piece *piece = batch->pieces, *end = piece + batch->nr_pieces;
	struct filler filler = {
		.space = space,
		.gso_size = apart ? batch->segment_size : batch->size,
		.left = batch->size,
		.next_source = space->sources,
	};

	while (piece < end && likely(start_packet(&filler))) {
		struct srd_piece *head = piece;

		sefa_cursor_append(&filler.to, batch->headers + head->offset, head->length);
		for (piece++; piece < end && piece->message; piece++)
			write_payload(&filler, piece);
		if (head->repeats && head[1].length >= sizeof(u64))
			write_whole_repeats(&filler, head, head + 1);
		piece = srd_next_packet(batch, head, piece);
	}
	sefa_view_close(&filler.source);
	return piece == end;
}

/* Returns the counter for a drop, or 0. May give up the peer's lock for a while. */
static int build(struct sefa_peer *peer, struct workspace *space, u64 now)
	__must_hold(&peer->lock)
{
	bool apart = sefa_faults_any(&peer->nic->faults, SEFA_PACKET_FAULTS);
	struct sefa_outbound *revoked = enter_sources(space);
	u32 aborts = peer->aborts, i;
	bool filled;

	if (unlikely(revoked)) {
		srd_cancel(&peer->conn, &revoked->message,
			   revoked->is_response ? SEFA_STATUS_REMOTE_BAD_KEY :
						  SEFA_STATUS_LOCAL_BAD_KEY, now);
		return SEFA_TX_DROP_REVOKED;
	}
	if (space->batch.size <= BUILT_UNDER_LOCK || space->needs_lock) {
		filled = fill_gsos(space, apart);
	} else {
		/* The peer's other QPs go on meanwhile, on their own CPUs. */
		spin_unlock(&peer->lock);
		filled = fill_gsos(space, apart);
		spin_lock(&peer->lock);
	}
	/* A request that ended during the copy may have had its buffer used again. */
	if (unlikely(peer->aborts != aborts))
		return SEFA_TX_DROP_REVOKED;
	if (unlikely(!filled))
		return SEFA_TX_DROP_NO_MEMORY;
	for (i = 0; i < space->nr_gsos; i++)
		if (unlikely(!sefa_gso_address(space->gsos[i], &peer->route, space->batch.path)))
			return SEFA_TX_DROP_NO_ROUTE;
	return 0;
}

static bool host_queue_is_full(struct sefa_peer *peer)
{
	u32 limit = srd_queue_limit(&peer->conn);

	if (!limit || !sefa_route_is_full(&peer->route, limit, &peer->transmit_work))
		return false;
	sefa_count(peer->nic, SEFA_QUEUE_FULL, 1);
	return true;
}

/* Returns false if the connection has nothing to send now. */
static bool build_next(struct sefa_peer *peer, struct workspace *space, u64 now)
{
	u32 mtu = sefa_route_refresh(&peer->route, peer->nic->port);
	int drop;

	if (likely(mtu))
		srd_set_mtu(&peer->conn, mtu);
	srd_hold_data(&peer->conn, peer->sender == current || host_queue_is_full(peer));
	if (!srd_next_batch(&peer->conn, now, &space->batch))
		return false;
	drop = mtu >= space->batch.segment_size ? build(peer, space, now) : SEFA_TX_DROP_NO_ROUTE;
	leave_sources(space);
	if (likely(!drop)) {
		sefa_count(peer->nic, SEFA_TX_BATCHES, 1);
		sefa_count(peer->nic, SEFA_TX_PKTS, space->batch.nr_packets);
		sefa_count(peer->nic, SEFA_TX_BYTES, space->batch.size);
		return true;
	}
	while (space->nr_gsos)
		sefa_gso_free(space->gsos[--space->nr_gsos]);
	sefa_report_drop(peer->nic, drop);
	return true;
}

static bool may_have_batch(const struct sefa_peer *peer)
{
	return !peer->dead && srd_may_have_batch(&peer->conn);
}

static void send_one(struct sefa_nic *nic, struct sefa_gso *gso)
{
	if (!sefa_faults_any(&nic->faults, SEFA_PACKET_FAULTS))
		sefa_gso_send(gso);
	else if (!sefa_faults_send(&nic->faults, gso))
		sefa_report_drop(nic, SEFA_TX_DROP_FAULT);
}

static void send_built(struct sefa_nic *nic, struct workspace *space)
{
	u32 i;

	for (i = 0; i < space->nr_gsos; i++)
		send_one(nic, space->gsos[i]);
	space->nr_gsos = 0;
}

/*
 * Softirqs take in the acks that have come, and pass on what RPS has queued for another CPU.
 * They need the workspace, so it is given up meanwhile. Returns it, or NULL.
 */
static struct workspace *run_softirqs(struct workspace *space)
{
	sefa_scratch_put(&workspaces, space);
	local_bh_enable();
	local_bh_disable();
	return sefa_scratch_get(&workspaces);
}

static noinline __flatten u32 transmit(struct sefa_peer *peer, u64 now, u32 budget, bool in_task)
	__releases(&peer->lock)
{
	bool more = may_have_batch(peer);
	struct workspace *space = more && budget ? sefa_scratch_get(&workspaces) : NULL;
	u32 batches = 0;

	lockdep_assert_held(&peer->lock);
	while (space && more) {
		more = build_next(peer, space, now);
		batches += more;
		more = more && may_have_batch(peer);
		/* The last batch leaves below, which saves taking the lock again. */
		if (!more || batches == budget)
			break;
		if (in_task)
			peer->sender = current;
		spin_unlock(&peer->lock);
		send_built(peer->nic, space);
		if (in_task)
			space = run_softirqs(space);
		now = ktime_get_ns();
		spin_lock(&peer->lock);
		if (in_task && peer->sender == current)
			peer->sender = NULL;
		more = may_have_batch(peer);
	}
	if (unlikely(more))
		sefa_peer_transmit_later(peer);
	if (!peer->dead)
		sefa_peer_set_timer(peer, now, srd_deadline(&peer->conn));
	spin_unlock(&peer->lock);
	if (space) {
		send_built(peer->nic, space);
		sefa_scratch_put(&workspaces, space);
	}
	return batches;
}

u32 sefa_peer_transmit(struct sefa_peer *peer, u64 now, u32 budget)
	__releases(&peer->lock)
{
	return transmit(peer, now, budget, false);
}

u32 sefa_peer_transmit_in_task(struct sefa_peer *peer, u64 now, u32 budget)
	__releases(&peer->lock)
{
	return transmit(peer, now, budget, true);
}

struct sefa_gso *sefa_build_reply(const struct srd_reply *reply, const struct sefa_route *route)
{
	struct sefa_gso *gso = sefa_gso_alloc(reply->size, reply->size);

	if (gso) {
		sefa_cursor_append(&(struct sefa_gso_cursor){ gso }, reply->bytes, reply->size);
		sefa_gso_address(gso, route, get_random_u32() % SRD_NR_PATHS);
	}
	return gso;
}

noinline void sefa_send_reply(struct sefa_nic *nic, const struct in6_addr *to,
			      const struct srd_reply *reply)
{
	struct sefa_route route = { .to = *to };
	bool has_route = sefa_route_refresh(&route, nic->port);
	struct sefa_gso *gso = has_route ? sefa_build_reply(reply, &route) : NULL;

	sefa_route_release(&route);
	if (!gso) {
		sefa_report_drop(nic, has_route ? SEFA_TX_DROP_NO_MEMORY : SEFA_TX_DROP_NO_ROUTE);
		return;
	}
	sefa_count(nic, SEFA_TX_PKTS, 1);
	sefa_count(nic, SEFA_TX_BYTES, reply->size);
	send_one(nic, gso);
}

int __init sefa_transmit_init(void)
{
	return sefa_scratch_init(&workspaces);
}

void sefa_transmit_exit(void)
{
	sefa_scratch_destroy(&workspaces);
}
