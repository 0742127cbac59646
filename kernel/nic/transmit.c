// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Turns the transport's batches into GSO buffers. One that cannot be built counts as lost. */
#include <linux/highmem.h>

#include "../compat.h"
#include "../net/train.h"
#include "report.h"
#include "wire.h"

/* Below this, a fragment of its own costs more than a copy. */
#define SHORTEST_ATTACHED 2048
#define BATCHES_PER_LOCK 4
/* The peer's timer goes on from here, so that one connection cannot hold a CPU. */
#define BATCHES_PER_FLUSH 32

static struct srd_batch __percpu *batches;

struct loader {
	struct sefa_train train;
	const struct srd_batch *batch;
	struct sefa_outbound *entered; /* its buffer */
	struct sefa_outbound *revoked;
};

/* An unreliable send completes as it leaves, so its pages cannot stay in a packet. */
static bool is_attached(const struct srd_batch *batch, const struct srd_piece *piece)
{
	return piece->message && piece->length >= SHORTEST_ATTACHED &&
	       piece->length >= batch->segment_size / 3 &&
	       !(piece->message->header.flags & SRD_UNRELIABLE);
}

/* The most fragments that the payload of the packet starting at piece can take. */
static u32 count_pages(const struct srd_batch *batch, const struct srd_piece *piece)
{
	const struct srd_piece *end = batch->pieces + batch->nr_pieces;
	u32 pages = 0;

	for (piece++; piece < end && piece->message; piece++)
		if (is_attached(batch, piece))
			pages += DIV_ROUND_UP(piece->length, PAGE_SIZE) +
				 2 * sefa_outbound_of(piece->message)->buffer.nr_spans - 1;
		else
			pages += is_attached(batch, piece - 1);
	return pages;
}

static bool read_from(struct loader *loader, struct sefa_outbound *outbound)
{
	if (loader->entered == outbound)
		return true;
	if (loader->entered)
		sefa_buffer_leave(&loader->entered->buffer);
	loader->entered = NULL;
	if (outbound && unlikely(!sefa_buffer_enter(&outbound->buffer))) {
		loader->revoked = outbound;
		return false;
	}
	loader->entered = outbound;
	return true;
}

static bool add_extent(struct sefa_train *train, struct sefa_extent extent, bool attach)
{
	void *page;
	bool added;

	if (attach)
		return sefa_train_attach(train, extent.page, extent.offset, extent.length);
	page = kmap_local_page(extent.page);
	added = sefa_train_copy(train, page + extent.offset, extent.length);
	kunmap_local(page);
	return added;
}

static bool add_payload(struct loader *loader, const struct srd_piece *piece)
{
	struct sefa_outbound *outbound = sefa_outbound_of(piece->message);
	bool attach = is_attached(loader->batch, piece);
	struct sefa_extent extent;
	u32 done;

	if (outbound->buffer.bytes)
		return sefa_train_copy(&loader->train, outbound->buffer.bytes + piece->offset,
				       piece->length);
	if (!read_from(loader, outbound))
		return false;
	for (done = 0; done < piece->length; done += extent.length) {
		extent = sefa_buffer_extent(&outbound->buffer, piece->offset + done,
					    piece->length - done);
		if (unlikely(!add_extent(&loader->train, extent, attach)))
			return false;
	}
	return true;
}

static bool add_pieces(struct loader *loader)
{
	const struct srd_batch *batch = loader->batch;
	const struct srd_piece *piece;
	bool added = true;

	for (piece = batch->pieces; added && piece < batch->pieces + batch->nr_pieces; piece++)
		if (piece->message)
			added = add_payload(loader, piece);
		else
			added = sefa_train_packet(&loader->train, count_pages(batch, piece)) &&
				sefa_train_copy(&loader->train, batch->headers + piece->offset,
						piece->length);
	read_from(loader, NULL);
	return added;
}

static void build(struct sefa_peer *peer, const struct srd_batch *batch, u64 now,
		  struct sk_buff_head *out)
{
	struct loader loader = { .batch = batch };
	struct sefa_nic *nic = peer->nic;

	sefa_train_start(&loader.train, batch->size, batch->segment_size,
			 sefa_faults_any(&nic->faults, SEFA_PACKET_FAULTS));
	if (likely(add_pieces(&loader))) {
		sefa_train_finish(&loader.train, &peer->route, batch->path);
		skb_queue_splice_tail(&loader.train.skbs, out);
		sefa_count(nic, SEFA_TX_PKTS, batch->nr_packets);
		sefa_count(nic, SEFA_TX_BYTES, batch->size);
		return;
	}
	sefa_train_discard(&loader.train);
	sefa_report_drop(nic, loader.revoked ? SEFA_TX_DROP_REVOKED : SEFA_TX_DROP_NO_MEMORY);
	if (loader.revoked)
		srd_cancel(&peer->conn, &loader.revoked->message,
			   loader.revoked->is_answer ? SEFA_STATUS_REMOTE_BAD_KEY :
							SEFA_STATUS_LOCAL_BAD_KEY, now);
}

/* Returns true if the connection may have more. */
static bool build_some(struct sefa_peer *peer, u64 now, struct sk_buff_head *out)
{
	u32 mtu = sefa_route_refresh(&peer->route, &peer->nic->port);
	struct srd_batch *batch = this_cpu_ptr(batches);
	int i;

	if (likely(mtu))
		srd_set_mtu(&peer->conn, mtu);
	for (i = 0; i < BATCHES_PER_LOCK; i++) {
		if (!srd_may_have_batch(&peer->conn) || !srd_next_batch(&peer->conn, now, batch))
			return false;
		if (likely(mtu >= batch->segment_size))
			build(peer, batch, now, out);
		else
			sefa_report_drop(peer->nic, SEFA_TX_DROP_NO_ROUTE);
	}
	return true;
}

static void send_all(struct sefa_nic *nic, struct sk_buff_head *out)
{
	struct sk_buff *skb;

	while ((skb = __skb_dequeue(out)))
		if (sefa_faults_any(&nic->faults, SEFA_PACKET_FAULTS))
			sefa_faults_send(nic, skb);
		else
			sefa_route_send(skb);
}

noinline __flatten void sefa_peer_flush(struct sefa_peer *peer, u64 now) __releases(&peer->lock)
{
	int budget = BATCHES_PER_FLUSH;
	struct sk_buff_head out;
	bool more;

	lockdep_assert_held(&peer->lock);
	__skb_queue_head_init(&out);
	for (;;) {
		more = !peer->dead && srd_may_have_batch(&peer->conn) &&
		       build_some(peer, now, &out);
		budget -= BATCHES_PER_LOCK;
		if (!more || budget <= 0)
			break;
		spin_unlock(&peer->lock);
		send_all(peer->nic, &out);
		now = ktime_get_ns();
		spin_lock(&peer->lock);
	}
	if (!peer->dead)
		sefa_peer_set_timer(peer, now, more ? now : srd_deadline(&peer->conn));
	spin_unlock(&peer->lock);
	send_all(peer->nic, &out);
}

noinline void sefa_send_reply(struct sefa_nic *nic, const struct in6_addr *to,
			      const struct srd_reply *reply)
{
	struct sefa_route route = { .to = *to };
	struct sefa_train train;

	sefa_train_start(&train, reply->size, reply->size, false);
	if (!sefa_route_refresh(&route, &nic->port)) {
		sefa_report_drop(nic, SEFA_TX_DROP_NO_ROUTE);
	} else if (sefa_train_packet(&train, 0)) {
		sefa_train_copy(&train, reply->bytes, reply->size);
		sefa_train_finish(&train, &route, get_random_u32());
		sefa_count(nic, SEFA_TX_PKTS, 1);
		sefa_count(nic, SEFA_TX_BYTES, reply->size);
		send_all(nic, &train.skbs);
	} else {
		sefa_report_drop(nic, SEFA_TX_DROP_NO_MEMORY);
	}
	sefa_route_release(&route);
}

int __init sefa_transmit_init(void)
{
	batches = alloc_percpu(struct srd_batch);
	return batches ? 0 : -ENOMEM;
}

void sefa_transmit_exit(void)
{
	free_percpu(batches);
	sefa_trains_exit();
}
