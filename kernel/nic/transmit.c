// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Turns the transport's batches into GSO buffers. One that cannot be built counts as lost. */
#include <linux/highmem.h>

#include "../compat.h"
#include "../net/train.h"
#include "report.h"
#include "scratch.h"
#include "wire.h"

/* Up to here, a batch takes less time than giving up the lock. */
#define BUILT_UNDER_LOCK 4096
/* How long pages are kept for reuse. */
#define TRIM_DELAY (HZ / 2)

static_assert(SRD_BATCH_BYTES <= SEFA_TRAIN_SIZE);

struct workspace {
	struct srd_batch batch;
	struct sefa_train_pages pages;
	/* One for each stretch of pieces of a message, which may end while they are read. */
	struct sefa_buffer sources[SRD_BATCH_PIECES];
};

static void trim_workspace(void *piece)
{
	sefa_train_pages_release(&((struct workspace *)piece)->pages);
}

static struct sefa_scratch workspaces = {
	.size = sizeof(struct workspace),
	.trim = trim_workspace,
};

static void trim_workspaces(struct work_struct *work)
{
	sefa_scratch_trim(&workspaces);
}

static DECLARE_DELAYED_WORK(trim_work, trim_workspaces);

static void put_workspace(struct workspace *space)
{
	bool has_pages = sefa_train_pages_held(&space->pages);

	/* A full barrier: either the work finds this workspace, or it is queued again. */
	sefa_scratch_put(&workspaces, space);
	if (has_pages && !delayed_work_pending(&trim_work))
		queue_delayed_work(sefa_wq, &trim_work, TRIM_DELAY);
}

struct loader {
	struct sefa_train train;
	struct workspace *space;
	u32 nr_sources; /* that have been entered */
	bool needs_lock; /* some bytes last only as long as their message */
};

/* Returns the message whose memory has been deregistered, if there is one. */
static struct sefa_outbound *enter_sources(struct loader *loader)
{
	const struct srd_batch *batch = &loader->space->batch;
	const struct srd_piece *piece, *end = batch->pieces + batch->nr_pieces;
	struct srd_message *message = NULL;

	for (piece = batch->pieces; piece < end; piece++) {
		struct sefa_outbound *outbound;

		if (!piece->message || piece->message == message)
			continue;
		message = piece->message;
		outbound = sefa_outbound_of(message);
		if (unlikely(!sefa_buffer_enter(&outbound->buffer)))
			return outbound;
		loader->space->sources[loader->nr_sources++] = outbound->buffer;
		/* An unreliable send completes at the next batch, which may be another CPU's. */
		loader->needs_lock |= outbound->buffer.bytes ||
				      message->header.flags & SRD_UNRELIABLE;
	}
	return NULL;
}

static void leave_sources(struct loader *loader)
{
	while (loader->nr_sources)
		sefa_buffer_leave(&loader->space->sources[--loader->nr_sources]);
}

static bool add_payload(struct sefa_train *train, const struct sefa_buffer *source, u32 offset,
			u32 length)
{
	bool added = true;

	if (source->bytes)
		return sefa_train_copy(train, source->bytes + offset, length);
	while (length && likely(added)) {
		struct sefa_extent extent = sefa_buffer_extent(source, offset, length);
		void *page = kmap_local_page(extent.page);

		added = sefa_train_copy(train, page + extent.offset, extent.length);
		kunmap_local(page);
		offset += extent.length;
		length -= extent.length;
	}
	return added;
}

/* A piece's message is only told apart from the one before, and never read. */
static bool add_pieces(struct loader *loader)
{
	const struct srd_batch *batch = &loader->space->batch;
	const struct srd_piece *piece, *end = batch->pieces + batch->nr_pieces;
	const struct sefa_buffer *source = NULL, *next = loader->space->sources;
	struct sefa_train *train = &loader->train;
	const struct srd_message *message = NULL;
	bool added = true;

	for (piece = batch->pieces; likely(added) && piece < end; piece++) {
		if (!piece->message) {
			const u8 *header = batch->headers + piece->offset;

			added = sefa_train_packet(train) &&
				sefa_train_copy(train, header, piece->length);
			continue;
		}
		if (piece->message != message)
			source = next++;
		message = piece->message;
		added = add_payload(train, source, piece->offset, piece->length);
	}
	return added;
}

/* The peer's other QPs go on meanwhile, on their own CPUs. */
static bool add_pieces_unlocked(struct loader *loader, struct sefa_peer *peer)
	__must_hold(&peer->lock)
{
	bool added;

	spin_unlock(&peer->lock);
	added = add_pieces(loader);
	spin_lock(&peer->lock);
	return added;
}

/* Returns the counter for a drop, or 0. */
static int load(struct loader *loader, struct sefa_peer *peer, u64 now)
{
	const struct srd_batch *batch = &loader->space->batch;
	struct sefa_outbound *revoked = enter_sources(loader);
	u32 aborts = peer->aborts;
	bool added;

	if (unlikely(revoked)) {
		srd_cancel(&peer->conn, &revoked->message,
			   revoked->is_response ? SEFA_STATUS_REMOTE_BAD_KEY :
						SEFA_STATUS_LOCAL_BAD_KEY, now);
		return SEFA_TX_DROP_REVOKED;
	}
	if (batch->size <= BUILT_UNDER_LOCK || loader->needs_lock)
		added = add_pieces(loader);
	else
		added = add_pieces_unlocked(loader, peer);
	/* A request that ended during the copy may have had its buffer used again. */
	if (unlikely(peer->aborts != aborts))
		return SEFA_TX_DROP_REVOKED;
	if (unlikely(!peer->route.dst))
		return SEFA_TX_DROP_NO_ROUTE;
	if (unlikely(!added))
		return SEFA_TX_DROP_NO_MEMORY;
	sefa_train_finish(&loader->train, &peer->route, batch->path);
	return 0;
}

/* May give up the peer's lock for a while. */
static void build(struct sefa_peer *peer, struct workspace *space, u64 now,
		  struct sk_buff_head *out)
{
	const struct srd_batch *batch = &space->batch;
	struct loader loader = { .space = space };
	struct sefa_nic *nic = peer->nic;
	int drop;

	sefa_train_start(&loader.train, &space->pages, batch->size, batch->segment_size,
			 sefa_faults_any(&nic->faults, SEFA_PACKET_FAULTS));
	drop = load(&loader, peer, now);
	leave_sources(&loader);
	if (unlikely(drop)) {
		sefa_train_discard(&loader.train);
		sefa_report_drop(nic, drop);
		return;
	}
	skb_queue_splice_tail(&loader.train.skbs, out);
	sefa_count(nic, SEFA_TX_PKTS, batch->nr_packets);
	sefa_count(nic, SEFA_TX_BYTES, batch->size);
}

/* Returns false if the connection has nothing to send now. */
static bool build_next(struct sefa_peer *peer, struct workspace *space, u64 now,
		       struct sk_buff_head *out)
{
	u32 mtu = sefa_route_refresh(&peer->route, &peer->nic->port);

	if (likely(mtu))
		srd_set_mtu(&peer->conn, mtu);
	if (!srd_next_batch(&peer->conn, now, &space->batch))
		return false;
	if (likely(mtu >= space->batch.segment_size))
		build(peer, space, now, out);
	else
		sefa_report_drop(peer->nic, SEFA_TX_DROP_NO_ROUTE);
	return true;
}

static bool may_have_batch(const struct sefa_peer *peer)
{
	return !peer->dead && srd_may_have_batch(&peer->conn);
}

static void send_one(struct sefa_nic *nic, struct sk_buff *skb)
{
	if (sefa_faults_any(&nic->faults, SEFA_PACKET_FAULTS))
		sefa_faults_send(nic, skb);
	else
		sefa_route_send(skb);
}

static void send_all(struct sefa_nic *nic, struct sk_buff_head *out)
{
	struct sk_buff *skb;

	while ((skb = __skb_dequeue(out)))
		send_one(nic, skb);
}

u32 sefa_peer_transmit(struct sefa_peer *peer, u64 now, u32 budget)
	__releases(&peer->lock)
{
	bool more = may_have_batch(peer);
	struct sk_buff_head out;
	u32 batches = 0;

	lockdep_assert_held(&peer->lock);
	__skb_queue_head_init(&out);
	while (more && batches < budget) {
		struct workspace *space = sefa_scratch_get(&workspaces);

		if (unlikely(!space))
			break;
		more = build_next(peer, space, now, &out);
		put_workspace(space);
		batches += more;
		more = more && may_have_batch(peer);
		if (!more || batches == budget)
			break;
		spin_unlock(&peer->lock);
		send_all(peer->nic, &out);
		now = ktime_get_ns();
		spin_lock(&peer->lock);
		more = may_have_batch(peer);
	}
	if (unlikely(more))
		sefa_peer_transmit_later(peer);
	if (!peer->dead)
		sefa_peer_set_timer(peer, now, srd_deadline(&peer->conn));
	spin_unlock(&peer->lock);
	send_all(peer->nic, &out);
	return batches;
}

struct sk_buff *sefa_build_reply(const struct srd_reply *reply, struct sefa_route *route)
{
	struct sefa_train train;

	sefa_train_start(&train, NULL, reply->size, reply->size, false);
	if (!sefa_train_packet(&train))
		return NULL;
	sefa_train_copy(&train, reply->bytes, reply->size);
	sefa_train_finish(&train, route, get_random_u32() % SRD_NR_PATHS);
	return __skb_dequeue(&train.skbs);
}

void sefa_send_reply(struct sefa_nic *nic, const struct in6_addr *to,
		     const struct srd_reply *reply)
{
	struct sefa_route route = { .to = *to };
	bool has_route = sefa_route_refresh(&route, &nic->port);
	struct sk_buff *skb = has_route ? sefa_build_reply(reply, &route) : NULL;

	sefa_route_release(&route);
	if (!skb) {
		sefa_report_drop(nic, has_route ? SEFA_TX_DROP_NO_MEMORY : SEFA_TX_DROP_NO_ROUTE);
		return;
	}
	sefa_count(nic, SEFA_TX_PKTS, 1);
	sefa_count(nic, SEFA_TX_BYTES, reply->size);
	send_one(nic, skb);
}

int __init sefa_transmit_init(void)
{
	return sefa_scratch_init(&workspaces);
}

void sefa_transmit_exit(void)
{
	cancel_delayed_work_sync(&trim_work);
	sefa_scratch_destroy(&workspaces);
}
