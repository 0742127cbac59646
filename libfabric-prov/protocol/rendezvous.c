// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Long messages. The sender sends an RTS. Once that is matched, the receiver pins a range at a time
 * and sends a CTS for it, and the sender writes the range by RDMA, or sends it as DATA. So nothing
 * is pinned for a message that is not matched, and never much for one that is. On a long path the
 * pin budget would bound what is in flight, so there the ranges beyond it come as DATA at once.
 * rtr.c saves the wait for a CTS, where the receive comes first.
 */
#include "protocol/cts.h"
#include "protocol/protocol.h"

#define LARGEST_DATA_RANGE (4 << 20)
/* Pinning no more than this takes less time than sending a CTS by itself. */
#define LONGEST_QUICK_PIN (128 << 10)
/* Of one receive. Their ranges cover more than a peer's credit. */
#define MAX_OPEN_CTS 10

static size_t wanted_length(const struct receive *receive)
{
	return MIN(receive->envelope.length, receive->buffer.length);
}

static void send_cts(const struct envelope *message, const struct cts *cts, bool last)
{
	struct job job = { .header = { .type = PACKET_CTS,
				       .flags = (last ? FLAG_LAST : 0) |
						(cts->pinned.cost ? 0 : FLAG_BY_SENDS),
				       .status = message->err,
				       .length = cts->length,
				       .offset = cts->offset,
				       .key = cts->pinned.mr.rkey,
				       .address = cts->pinned.mr.iova,
				       .id = cts->id,
				       .reply_to = message->id } };

	sfi_outbox_reply(message->peer, &job);
}

/* Makes a CTS for the next bytes, and pins them if it may. On failure it sets the receive's err. */
static struct cts *create_cts(struct receive *receive, const struct span *span, bool pins)
{
	struct cts *cts = sfi_cts_create(receive, span, pins);

	if (!cts) {
		receive->envelope.err = FI_ENOMEM;
		return NULL;
	}
	cts->offset = receive->cleared;
	/* A sender that repeats some bytes leaves others out, which must not show our heap. */
	if (receive->is_pull)
		memset((char *)receive->buffer.parts[0].iov_base + cts->offset, 0, cts->length);
	/* What is not pinned comes in DATA packets, unless we could not write it either. */
	if (cts->pinned.cost || wanted_length(receive) <= WIRE_MAX_PAYLOAD ||
	    sfi_buffer_allows(&receive->buffer, cts->offset, cts->length, true))
		return cts;
	sfi_cts_free(cts);
	receive->envelope.err = FI_EFAULT;
	return NULL;
}

/* Makes the span one that the device can be asked to pin. False if its bytes must come as DATA. */
static bool find_pinnable(const struct receive *receive, struct span *span)
{
	if (!buffer_part_is_hmem(&receive->buffer, span->part))
		return true;
	if (!sfi_copy_part_is_direct(receive->endpoint, &receive->buffer, span->part))
		return false;
	/* The address of a region in a dma-buf may be any number, but its window is real. */
	span->start = sfi_copy_view_span(receive->endpoint, &receive->buffer, span) ?: span->start;
	return true;
}

static void stop_waiting_for_pins(struct receive *receive)
{
	if (is_linked(&receive->pin_link))
		list_remove(&receive->endpoint->needs_pins, &receive->pin_link);
	receive->pin_polls = 0;
}

/* Whether a range that cannot be pinned now should wait, rather than come as DATA. */
static bool waits_for_pins(struct peer *peer, struct receive *receive, size_t length)
{
	struct endpoint *endpoint = peer->endpoint;

	if (sfi_pin_limits_path(peer->host) && !receive->buffer.hmem_parts)
		return false;
	if (peer->open_cts.first) {
		stop_waiting_for_pins(receive);
		return true;
	}
	if (!endpoint_may_poll_for_pins(endpoint, PIN_FOR_CTS, length, &receive->pin_polls))
		return false;
	if (!is_linked(&receive->pin_link))
		list_append(&endpoint->needs_pins, &receive->pin_link);
	return true;
}

/* Returns false if the next CTS should wait for an earlier one to end. */
static bool add_cts(struct peer *peer, struct receive *receive)
{
	struct pin_budget *budget = &peer->endpoint->pin_budget;
	size_t left = wanted_length(receive) - receive->cleared, allowed = 0;
	struct span span = buffer_span(&receive->buffer, receive->cleared, left);
	size_t length = MIN(left, LARGEST_DATA_RANGE);
	struct cts *cts;

	if (receive->refs >= MAX_OPEN_CTS)
		return false;
	if (!find_pinnable(receive, &span)) {
		length = span.length;
	} else if (allows_rdma(peer->endpoint, receive->envelope.flags) &&
		   left > WIRE_MAX_PAYLOAD && peer->silent_ticks <= STOPPED_TICKS) {
		/* The sender can start on an earlier CTS while this one is being pinned. */
		if (left > LONGEST_QUICK_PIN)
			endpoint_submit(peer->endpoint);
		allowed = sfi_pin_allowance(budget, PIN_FOR_CTS, peer->endpoint->long_sends, &span);
		if (!allowed && waits_for_pins(peer, receive, length))
			return false;
		length = allowed ?: length;
	}
	stop_waiting_for_pins(receive);
	span.length = length;
	cts = create_cts(receive, &span, allowed);
	if (!cts)
		return true;
	list_append(&peer->open_cts, &cts->link);
	receive->refs++;
	receive->cleared += length;
	send_cts(&receive->envelope, cts, length == left);
	if (length == left)
		list_remove(&peer->needs_cts, &receive->envelope.link);
	return true;
}

/* A receive is done when it has left needs_cts and has no CTS open. */
static void complete_if_done(struct receive *receive)
{
	if (receive->refs || is_linked(&receive->envelope.link))
		return;
	stop_waiting_for_pins(receive);
	if (receive->is_pull)
		sfi_pull_end(receive);
	else
		sfi_receive_complete(receive);
}

/* Serves the peer's receives in the order of their matches, as far as the pin budget goes. */
static void send_more_cts(struct peer *peer)
{
	struct receive *receive;

	while ((receive = list_first(&peer->needs_cts, struct receive, envelope.link))) {
		if (!receive->envelope.err && wanted_length(receive)) {
			if (!add_cts(peer, receive))
				return;
			continue;
		}
		/* No more bytes are wanted, and an empty last CTS lets the send end. */
		list_remove(&peer->needs_cts, &receive->envelope.link);
		send_cts(&receive->envelope, &(struct cts){ 0 }, true);
		complete_if_done(receive);
	}
}

void sfi_rendezvous_resume(struct endpoint *endpoint)
{
	struct receive *receive;

	while ((receive = list_first(&endpoint->needs_pins, struct receive, pin_link))) {
		struct peer *peer = receive->envelope.peer;

		/* One that goes on waiting keeps its place, and the others stay behind it. */
		if (!add_cts(peer, receive) && is_linked(&receive->pin_link))
			return;
		send_more_cts(peer);
	}
}

static void end_cts(struct cts *cts, int err)
{
	struct receive *receive = cts->receive;

	list_remove(&receive->envelope.peer->open_cts, &cts->link);
	/* The sender must have lost its access by the time the application has its buffer back. */
	sfi_cts_free(cts);
	receive->envelope.err = receive->envelope.err ?: err;
	receive->refs--;
	complete_if_done(receive);
}

static void count_bytes(struct cts *cts, size_t length, int err)
{
	struct peer *peer = cts->receive->envelope.peer;

	cts->missing -= MIN(length, cts->missing);
	if (cts->awaits_rts || (cts->missing && !err))
		return;
	end_cts(cts, err);
	send_more_cts(peer);
}

/* Its sender will fill none of it, or no more. So the receive starts again. */
static void replace_cts(struct cts *cts)
{
	struct receive *receive = cts->receive;
	struct peer *peer = receive->envelope.peer;

	receive->cleared = 0;
	list_append(&peer->needs_cts, &receive->envelope.link);
	end_cts(cts, 0);
	send_more_cts(peer);
}

/* The range of an RTR becomes the message's only one. All its bytes may be there already. */
static void start_in_range(struct cts *cts)
{
	struct receive *receive = cts->receive;
	size_t placed = cts->length - cts->missing;

	cts->awaits_rts = false;
	if (receive->envelope.length > cts->length) {
		replace_cts(cts);
		return;
	}
	cts->length = cts->missing = receive->cleared = receive->envelope.length;
	if (!(receive->envelope.flags & FLAG_FOR_RTR))
		send_cts(&receive->envelope, cts, true);
	count_bytes(cts, placed, 0);
}

void sfi_rendezvous_start(struct receive *receive)
{
	struct peer *peer = receive->envelope.peer;

	sfi_peer_watch(peer);
	if (receive->refs) {
		list_for_each (cts, &peer->open_cts, struct cts, link) {
			if (cts->receive == receive) {
				start_in_range(cts);
				return;
			}
		}
	}
	list_append(&peer->needs_cts, &receive->envelope.link);
	send_more_cts(peer);
}

bool sfi_rendezvous_replace(struct receive *waiting, struct receive *receive)
{
	struct list *queue = &waiting->envelope.peer->needs_cts;

	if (queue->first == &waiting->envelope.link || !is_linked(&waiting->envelope.link))
		return false;
	list_insert_after(queue, &waiting->envelope.link, &receive->envelope.link);
	list_remove(queue, &waiting->envelope.link);
	return true;
}

/* One that is in use, and for that peer. */
static struct cts *find_cts(const struct peer *peer, uint64_t id)
{
	struct cts *cts = ids_find(&peer->endpoint->open_cts, id);

	return cts && !cts->awaits_rts && cts->receive->envelope.peer == peer ? cts : NULL;
}

void sfi_rendezvous_take_missed(struct peer *peer, const struct packet *packet)
{
	struct cts *cts = find_cts(peer, packet->header.reply_to);

	if (cts && cts->is_rtr)
		replace_cts(cts);
}

void sfi_rendezvous_take_write(struct endpoint *endpoint, uint64_t cookie, size_t length)
{
	struct cts *cts = ids_find(&endpoint->open_cts, cookie & ~CTS_COOKIE);

	if (cts)
		count_bytes(cts, length, 0);
}

void sfi_rendezvous_take_data(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;
	struct cts *cts = find_cts(peer, header->reply_to);
	int err = (int)header->status;

	if (!cts)
		return;
	if (!err && (header->offset < cts->offset ||
		     header->offset + packet->size > cts->offset + cts->length))
		err = FI_EIO;
	/* Should another of its writes be refused, the send will wait for a last CTS. */
	if (err && cts->is_rtr) {
		cts->receive->envelope.err = err;
		replace_cts(cts);
		return;
	}
	if (!err)
		sfi_receive_write(cts->receive, header->offset, packet->payload, packet->size);
	count_bytes(cts, packet->size, err);
}

static int place_pushed(struct receive *receive, const struct packet *packet)
{
	if (packet->size != receive->envelope.length)
		return FI_EIO;
	sfi_receive_write(receive, 0, packet->payload, packet->size);
	return receive->envelope.err;
}

/* The message is short, so it has one open CTS or is still waiting for it. */
void sfi_rendezvous_take_push(struct peer *peer, const struct packet *packet)
{
	list_for_each (cts, &peer->open_cts, struct cts, link) {
		if (!cts->awaits_rts && cts->receive->envelope.id == packet->header.id) {
			count_bytes(cts, cts->length, place_pushed(cts->receive, packet));
			return;
		}
	}
	list_for_each (receive, &peer->needs_cts, struct receive, envelope.link) {
		if (receive->envelope.id == packet->header.id) {
			list_remove(&peer->needs_cts, &receive->envelope.link);
			receive->envelope.err = place_pushed(receive, packet);
			complete_if_done(receive);
			send_more_cts(peer);
			return;
		}
	}
}

bool sfi_rendezvous_is_finishing(const struct peer *peer)
{
	list_for_each (cts, &peer->open_cts, struct cts, link)
		if (!is_linked(&cts->receive->envelope.link))
			return true;
	return false;
}

void sfi_rendezvous_unpin(struct peer *peer)
{
	list_for_each (cts, &peer->open_cts, struct cts, link)
		sfi_cts_unpin(cts, NULL);
}

void sfi_rendezvous_abandon(struct peer *peer, int err)
{
	list_for_each (receive, &peer->needs_cts, struct receive, envelope.link) {
		list_remove(&peer->needs_cts, &receive->envelope.link);
		receive->envelope.err = receive->envelope.err ?: err;
		complete_if_done(receive);
	}
	list_for_each (cts, &peer->open_cts, struct cts, link) {
		if (cts->awaits_rts)
			peer->failed_early =
				wire_lost_flag(envelope_is_tagged(&cts->receive->envelope));
		end_cts(cts, err);
	}
}

void sfi_rendezvous_refuse(struct envelope *message)
{
	message->err = FI_ECONNABORTED;
	send_cts(message, &(struct cts){ 0 }, true);
	sfi_envelope_confirm(message, FLAG_CONFIRM | FLAG_CONFIRM_MATCH);
}

/* A CTS for a send that we have given up gets an error, so that its receive ends. */
void sfi_rendezvous_take_cts(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;
	struct operation *operation = sfi_operation_find(peer, header->reply_to);
	struct job job = { .header = { .type = PACKET_DATA, .reply_to = header->id } };

	if (!operation || !operation->awaited || !operation->is_rts ||
	    header->offset + header->length > operation->source.length) {
		job.header.status = FI_ECONNRESET;
		sfi_outbox_reply(peer, &job);
		return;
	}
	peer->matching_ticks = STOPPED_TICKS;
	operation->answers_rtr = false;
	if (header->status)
		sfi_operation_fail(operation, FI_ECONNABORTED, 0);
	if (header->flags & FLAG_LAST) {
		operation->is_rts = false;
		operation->awaited--;
	}
	job.operation = operation;
	job.offset = job.header.offset = header->offset;
	job.end = header->offset + header->length;
	if (!(header->flags & FLAG_BY_SENDS)) {
		job.kind = JOB_CTS_WRITE;
		job.header.key = header->key;
		job.header.address = header->address;
	} else if (operation->source.length > WIRE_MAX_PAYLOAD &&
		   !peer->endpoint->domain->exiting &&
		   !sfi_buffer_allows(&operation->source, job.offset, header->length, false)) {
		sfi_operation_fail(operation, FI_EFAULT, 0);
		job.header.status = FI_ECONNABORTED;
		job.end = job.offset;
	}
	if (header->length)
		sfi_outbox_reply(peer, &job);
	sfi_outbox_settle(operation);
}

void sfi_rendezvous_take_pull(struct peer *peer, const struct packet *packet)
{
	struct operation *operation = sfi_operation_find(peer, packet->header.reply_to);

	peer->matching_ticks = STOPPED_TICKS;
	if (operation && operation->awaited && operation->is_rts &&
	    operation->source.length <= WIRE_MAX_PAYLOAD)
		sfi_rendezvous_push(operation);
}

void sfi_rendezvous_push(struct operation *operation)
{
	struct job job = { .operation = operation,
			   .end = operation->source.length,
			   .header = { .type = PACKET_PUSH, .id = operation->id } };

	operation->is_rts = false;
	operation->awaited--;
	sfi_outbox_reply(operation->peer, &job);
	sfi_outbox_settle(operation);
}
