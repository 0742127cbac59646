// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Takes a GRO batch apart. Each header is copied and given to the transport
 * under the peer's lock; its payload then goes to the target's pages without it.
 */
#include "report.h"
#include "target.h"
#include "wire.h"

#define MAX_PLACEMENTS (SRD_BATCH_PACKETS + SRD_MAX_CHUNKS)

/* Too large for the stack. */
struct scratch {
	u8 header[SRD_MAX_HEADER];
	struct srd_placement placements[MAX_PLACEMENTS];
};

static struct scratch __percpu *scratches;

struct reception {
	struct sefa_nic *nic;
	struct sefa_arrival *arrival;
	struct scratch *scratch;
	struct sefa_peer *peer;
	u64 now;
	u32 nr_open; /* placements */

	/* The gates of the latest placement stay entered, since the next is most often alike. */
	struct sefa_inbound *inbound;
	struct sefa_outbound *read;
};

static inline bool copy_out(struct sefa_arrival *arrival, u32 offset, u8 *to, u32 length)
{
	while (length) {
		const u8 *bytes;
		u32 part = min(sefa_arrival_peek(arrival, offset, &bytes), length);

		if (unlikely(!part))
			return false;
		memcpy(to, bytes, part);
		to += part;
		offset += part;
		length -= part;
	}
	return true;
}

static bool read_header(struct reception *rx, u32 start, struct srd_packet *packet)
{
	u8 *header = rx->scratch->header;

	if (packet->size < SRD_HEADER_PREFIX ||
	    !copy_out(rx->arrival, start, header, SRD_HEADER_PREFIX))
		return false;
	packet->header = header;
	packet->header_size = srd_header_size(header);
	return packet->header_size && packet->header_size <= packet->size &&
	       copy_out(rx->arrival, start + SRD_HEADER_PREFIX, header + SRD_HEADER_PREFIX,
			packet->header_size - SRD_HEADER_PREFIX);
}

static void leave(struct reception *rx)
{
	if (rx->inbound)
		sefa_target_leave(rx->inbound);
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
		status = sefa_target_enter(inbound);
	else
		status = sefa_buffer_enter(&read->buffer) ? 0 : SEFA_STATUS_LOCAL_BAD_KEY;
	if (likely(!status)) {
		rx->inbound = inbound;
		rx->read = read;
	}
	return status;
}

static u8 place(struct reception *rx, u32 start, const struct srd_placement *placement)
{
	u8 status = enter(rx, placement);
	u32 offset = placement->offset;
	const struct sefa_buffer *buffer;
	u8 block[SEFA_ORDERED_BLOCK];
	u32 done, part;
	bool ordered;

	if (unlikely(status))
		return status;
	if (rx->inbound) {
		buffer = &rx->inbound->buffer;
		offset += rx->inbound->gap;
		ordered = rx->inbound->ordered;
	} else {
		buffer = &rx->read->buffer;
		ordered = rx->read->message.header.flags & SRD_ORDERED;
	}
	/* The packet's fragments must not cut a word in two. */
	if (ordered && placement->length <= sizeof(block)) {
		if (unlikely(!copy_out(rx->arrival, start + placement->from, block,
				       placement->length)))
			return SEFA_STATUS_REMOTE_ABORT;
		sefa_buffer_write(buffer, offset, block, placement->length, true);
		return 0;
	}
	for (done = 0; done < placement->length; done += part) {
		const u8 *bytes;

		part = sefa_arrival_peek(rx->arrival, start + placement->from + done, &bytes);
		if (unlikely(!part))
			return SEFA_STATUS_REMOTE_ABORT;
		part = min(part, placement->length - done);
		sefa_buffer_write(buffer, offset + done, bytes, part, ordered);
	}
	return 0;
}

static void close_placements(struct reception *rx)
{
	lockdep_assert_held(&rx->peer->lock);
	leave(rx);
	if (rx->nr_open)
		srd_placed(&rx->peer->conn, rx->now, rx->scratch->placements, rx->nr_open);
	rx->nr_open = 0;
}

/* Returns SRD_CONNECT with rx->peer locked, or else the packet's verdict. */
static enum srd_verdict lock_peer(struct reception *rx, const struct srd_packet *packet,
				  struct srd_reply *reply)
{
	const struct in6_addr *from = &rx->arrival->from;
	enum srd_verdict verdict;

	if (rx->peer) {
		spin_lock(&rx->peer->lock);
		__release(&rx->peer->lock);
		return SRD_CONNECT;
	}
	rx->peer = sefa_peer_lock(rx->nic, from, false, NULL);
	if (likely(rx->peer))
		return SRD_CONNECT;
	verdict = srd_screen(&rx->nic->peers.host, rx->now, (const struct srd_address *)from,
			     packet, reply);
	if (verdict != SRD_CONNECT)
		return verdict;
	rx->peer = sefa_peer_lock(rx->nic, from, true, NULL);
	return rx->peer ? SRD_CONNECT : SRD_DROP_NO_MEMORY;
}

static enum srd_verdict take_packet(struct reception *rx, u32 start, struct srd_reply *reply)
{
	struct srd_placement *placements = rx->scratch->placements;
	struct srd_packet packet = {
		.size = min(rx->arrival->packet_size, rx->arrival->size - start),
		.congested = rx->arrival->congested,
	};
	enum srd_verdict verdict;
	u32 next;

	if (unlikely(!read_header(rx, start, &packet)))
		return SRD_DROP_MALFORMED;
	verdict = lock_peer(rx, &packet, reply);
	if (unlikely(verdict != SRD_CONNECT))
		return verdict;
	__acquire(&rx->peer->lock);
	if (rx->nr_open + SRD_MAX_CHUNKS > MAX_PLACEMENTS)
		close_placements(rx);
	next = rx->nr_open;
	verdict = srd_receive(&rx->peer->conn, rx->now, &packet, placements, &rx->nr_open, reply);
	spin_unlock(&rx->peer->lock);

	for (; next < rx->nr_open; next++)
		placements[next].status = place(rx, start, &placements[next]);
	return verdict;
}

void sefa_receive(struct sefa_nic *nic, struct sefa_arrival *arrival)
{
	static const u8 drop_counters[] = {
		[SRD_DROP_MALFORMED] = SEFA_RX_DROP_MALFORMED,
		[SRD_DROP_VERSION] = SEFA_RX_DROP_VERSION,
		[SRD_DROP_STRANGER] = SEFA_RX_DROP_STRANGER,
		[SRD_DROP_DUPLICATE] = SEFA_RX_DROP_DUPLICATE,
		[SRD_DROP_WINDOW] = SEFA_RX_DROP_WINDOW,
		[SRD_DROP_NO_MEMORY] = SEFA_RX_DROP_NO_MEMORY,
	};
	struct reception rx = {
		.nic = nic,
		.arrival = arrival,
		.scratch = this_cpu_ptr(scratches),
		.now = ktime_get_ns(),
	};
	struct srd_reply reply;
	u32 start = 0;

	lockdep_assert_in_softirq();
	if (sefa_faults_any(&nic->faults, BIT(SEFA_FAULT_UNRESPONSIVE))) {
		sefa_report_drop(nic, SEFA_RX_DROP_FAULT);
		return;
	}
	sefa_count(nic, SEFA_RX_BYTES, arrival->size);
	do {
		enum srd_verdict verdict;

		reply.size = 0;
		verdict = take_packet(&rx, start, &reply);
		sefa_count(nic, SEFA_RX_PKTS, 1);
		if (unlikely(verdict != SRD_ACCEPTED))
			sefa_report_drop(nic, drop_counters[verdict]);
		if (unlikely(reply.size))
			sefa_send_reply(nic, &arrival->from, &reply);
		start += arrival->packet_size;
	} while (start < arrival->size);

	if (rx.peer) {
		spin_lock(&rx.peer->lock);
		close_placements(&rx);
		sefa_peer_flush(rx.peer, rx.now);
	}
}

int __init sefa_receive_init(void)
{
	scratches = alloc_percpu(struct scratch);
	return scratches ? 0 : -ENOMEM;
}

void sefa_receive_exit(void)
{
	free_percpu(scratches);
}
