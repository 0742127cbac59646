// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Ready to receive: a CTS that comes before its RTS, so that a long message takes no round trip.
 *
 * A peer that has sent one long message is expected to send another. When the endpoint is idle, or
 * sends to that peer, it pins its oldest posted receive and tells the peer. If the peer's next
 * message fits, it is written at once, behind an RTS that names the RTR. The receive, being oldest,
 * is the one that this RTS would match. An earlier message could take it first, so the RTR says
 * which packet its sender expects, and holds only if no message has left since.
 *
 * Until then anything else may want the receive: another sender's message, or fi_cancel. So the RTR
 * is withdrawn, and the device says whether a write had begun. If not, the receive is untouched.
 * If so, it is the peer's, as though the RTS had come a moment ago. A sender whose write is refused
 * says MISSED, and gets an ordinary CTS.
 */
#include "protocol/cts.h"
#include "protocol/protocol.h"
#include "protocol/queue.h"

/* Nothing may ever come, so an RTR has only this part of the pin budget. */
#define BUDGET_DIVISOR 4

static bool is_long(const struct envelope *message)
{
	return message->is_rts && message->id && message->length >= SMALLEST_PINNED_PIECE;
}

void sfi_rtr_expect(struct endpoint *endpoint, const struct envelope *message)
{
	if (endpoint->own_rtr.cts || !is_long(message) || !allows_rdma(endpoint, message->flags) ||
	    message->length > sfi_settings.pin_size / BUDGET_DIVISOR)
		return;
	endpoint->own_rtr.peer = message->peer;
	endpoint->own_rtr.length = message->length;
	endpoint->own_rtr.tagged = envelope_is_tagged(message);
	endpoint->own_rtr.is_old = false;
}

/* While a rendezvous is under way in either direction, the peer's next RTS is likely to be, too. */
static bool is_quiet(const struct peer *peer)
{
	const struct operation *last =
		list_item(list_last(&peer->operations), struct operation, link);

	return !peer->open_cts.first && !peer->needs_cts.first &&
	       !(last && last->is_rts && !last->answers_rtr) && sfi_outbox_can_reply(peer);
}

static bool may_offer(const struct receive *receive, const struct peer *peer)
{
	return (!receive->envelope.peer || receive->envelope.peer == peer) &&
	       !(receive->flags & FI_MULTI_RECV) && !receive->buffer.hmem_parts &&
	       receive->buffer.length >= SMALLEST_PINNED_PIECE && is_quiet(peer);
}

static void send_rtr(struct peer *peer, const struct cts *cts)
{
	const struct receive *receive = cts->receive;

	sfi_outbox_reply(peer, &(struct job){ .header = { .type = PACKET_RTR,
							  .flags = receive->envelope.flags,
							  .tag = receive->envelope.tag,
							  .ignore = receive->ignore,
							  .id = cts->id,
							  .length = cts->length,
							  .address = cts->pinned.mr.iova,
							  .rkey = cts->pinned.mr.rkey,
							  .expected = peer->expected } });
}

void sfi_rtr_offer(struct endpoint *endpoint, struct posted_queue *queue)
{
	struct receive *receive = list_first(&queue->list, struct receive, envelope.link);
	struct peer *peer = endpoint->own_rtr.peer;
	struct span span;
	struct cts *cts;

	if (endpoint->own_rtr.cts || !receive || !may_offer(receive, peer) ||
	    endpoint->domain->exiting)
		return;
	span = buffer_span(&receive->buffer, 0, endpoint->own_rtr.length);
	if (sfi_pin_allowance(&endpoint->pin_budget, PIN_FOR_CTS, false, &span) < span.length)
		return;
	cts = sfi_cts_create(receive, &span, true);
	if (!cts || !cts->pinned.cost) {
		if (cts)
			sfi_cts_free(cts);
		endpoint->own_rtr.peer = NULL;
		return;
	}
	cts->is_rtr = cts->awaits_rts = true;
	endpoint->own_rtr.cts = cts;
	endpoint->own_rtr.queue = queue;
	endpoint->own_rtr.is_old = false;
	peer->refs++;
	send_rtr(peer, cts);
}

static void forget_rtr(struct endpoint *endpoint)
{
	endpoint->own_rtr.peer->refs--;
	endpoint->own_rtr.peer = NULL;
	endpoint->own_rtr.cts = NULL;
}

/* The receive is no longer posted, and its range is like that of any open CTS. */
static void give_to_peer(struct endpoint *endpoint)
{
	struct peer *peer = endpoint->own_rtr.peer;
	struct cts *cts = endpoint->own_rtr.cts;

	sfi_queue_remove_receive(endpoint->own_rtr.queue, cts->receive);
	sfi_envelope_set_peer(&cts->receive->envelope, peer);
	cts->receive->refs++;
	list_append(&peer->open_cts, &cts->link);
	sfi_peer_watch(peer);
	forget_rtr(endpoint);
}

bool sfi_rtr_withdraw(struct endpoint *endpoint)
{
	struct cts *cts = endpoint->own_rtr.cts;
	bool used = false;

	sfi_cts_unpin(cts, &used);
	if (used) {
		give_to_peer(endpoint);
	} else {
		sfi_cts_free(cts);
		forget_rtr(endpoint);
	}
	return !used;
}

void sfi_rtr_tick(struct endpoint *endpoint)
{
	if (!endpoint->own_rtr.is_old)
		endpoint->own_rtr.is_old = true;
	else if (endpoint->own_rtr.cts)
		sfi_rtr_withdraw(endpoint);
	else
		endpoint->own_rtr.peer = NULL;
}

bool sfi_rtr_refuse_late(struct envelope *message, uint64_t id)
{
	bool is_late = message->is_rts && message->flags & FLAG_FOR_RTR &&
		       !ids_find(&message->peer->endpoint->open_cts, id);

	message->peer->failed_early = 0;
	if (is_late)
		sfi_rendezvous_refuse(message);
	return is_late;
}

struct receive *sfi_rtr_find_answered(struct envelope *message, uint64_t id)
{
	struct endpoint *endpoint = message->peer->endpoint;
	struct cts *cts = message->is_rts ? ids_find(&endpoint->open_cts, id) : NULL;

	if (!cts || !cts->awaits_rts || !receive_matches(cts->receive, message) ||
	    envelope_is_tagged(&cts->receive->envelope) != envelope_is_tagged(message) ||
	    (cts == endpoint->own_rtr.cts && endpoint->own_rtr.peer != message->peer)) {
		message->flags &= ~FLAG_FOR_RTR;
		return NULL;
	}
	if (cts == endpoint->own_rtr.cts)
		give_to_peer(endpoint);
	return cts->receive;
}

bool sfi_rtr_take_crossing(struct endpoint *endpoint, const struct envelope *message)
{
	bool fits = message->peer == endpoint->own_rtr.peer && is_long(message) &&
		    allows_rdma(endpoint, message->flags) &&
		    message->length <= endpoint->own_rtr.cts->length;

	if (fits)
		give_to_peer(endpoint);
	return fits;
}

void sfi_rtr_take(struct peer *peer, const struct packet *packet)
{
	peer->endpoint->last_rtr.peer = peer;
	peer->endpoint->last_rtr.header = packet->header;
}

static bool is_next_message(const struct peer *peer, const struct header *rtr)
{
	return peer->next_sequence - rtr->expected <= peer->harmless_packets &&
	       sfi_outbox_is_clear(peer);
}

static void write_for_rtr(struct operation *operation, const struct header *rtr)
{
	struct job job = { .kind = JOB_CTS_WRITE,
			   .operation = operation,
			   .end = operation->source.length,
			   .header = { .type = PACKET_DATA,
				       .flags = FLAG_FOR_RTR,
				       .key = rtr->rkey,
				       .address = rtr->address,
				       .reply_to = rtr->id } };

	sfi_outbox_reply(operation->peer, &job);
}

bool sfi_rtr_answer(struct job *rts)
{
	struct operation *operation = rts->operation;
	struct peer *peer = operation->peer;
	const struct header *rtr = &peer->endpoint->last_rtr.header;
	size_t length = operation->source.length;

	if (peer != peer->endpoint->last_rtr.peer || !is_next_message(peer, rtr) ||
	    (rts->header.flags ^ rtr->flags) & FLAG_TAGGED ||
	    (rts->header.tag ^ rtr->tag) & ~rtr->ignore || rts->header.flags & FLAG_BY_SENDS ||
	    operation->is_injected || length <= WIRE_MAX_PAYLOAD || length > rtr->length)
		return false;
	peer->endpoint->last_rtr.peer = NULL;
	rts->header.flags |= FLAG_FOR_RTR;
	rts->header.reply_to = rtr->id;
	sfi_outbox_request(peer, rts);
	write_for_rtr(operation, rtr);
	operation->answers_rtr = true;
	return true;
}

void sfi_rtr_miss(struct operation *operation, uint64_t id)
{
	if (operation->answers_rtr)
		sfi_outbox_reply(operation->peer, &(struct job){ .header = { .type = PACKET_MISSED,
									     .reply_to = id } });
	operation->answers_rtr = false;
}
