// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Matches messages with receives, and keeps whichever of the two comes first. A message is matched
 * on its first packet, so messages match in the order in which they were sent. An eager one is a
 * MESSAGE, or a START and then MOREs with no other message between. An RTS goes on in rendezvous.c.
 *
 * Once unexpected messages have used up their room, the peers that bring more are asked for RTSs.
 * While there is room we pull the RTSs that stand for eager messages, oldest first, so that neither
 * their sends nor their receives need wait.
 */
#include "protocol/cts.h"
#include "protocol/protocol.h"
#include "protocol/queue.h"

#define CLAIMED 2
/* PULLs wait for this many receives, so that they and their PUSHes share work requests. */
#define PULL_INTERVAL 16

struct match {
	struct posted_queue posted[2]; /* untagged, then tagged */
	struct unexpected_queue unexpected[3]; /* the same, and then the CLAIMED ones */
	struct hash short_rts; /* the unmatched ones, by peer and id, for a PUSH to find */
	unsigned int posts; /* while there was something to PULL */
};

static uint64_t hash_of_rts(const struct peer *peer, uint64_t id)
{
	return hash_mix(hash_mix(0, id), (uintptr_t)peer);
}

static uint64_t hash_of_message(const struct hash_node *node)
{
	const struct envelope *envelope = &container_of(node, struct message, node)->envelope;

	return hash_of_rts(envelope->peer, envelope->id);
}

static bool is_pushable(const struct envelope *envelope)
{
	return envelope->is_rts && envelope->id && envelope->length <= WIRE_MAX_PAYLOAD;
}

static bool is_pullable(const struct envelope *envelope)
{
	return envelope->is_rts && envelope->id && envelope->flags & FLAG_EAGER &&
	       envelope->length <= WIRE_MAX_EAGER;
}

/* Its sender has a backlog, and expects it to be pulled at once. */
static bool is_from_backlog(const struct envelope *envelope)
{
	return is_pullable(envelope) && !is_pushable(envelope);
}

/* No CTS will be sent for it. */
static void end_rts(struct endpoint *endpoint, struct message *message)
{
	if (is_pushable(&message->envelope))
		sfi_hash_remove(&endpoint->match->short_rts, &message->node);
	if (is_linked(&message->pull_link))
		list_remove(&endpoint->pullable, &message->pull_link);
	message->envelope.is_rts = false;
}

/* Counts the room that its bytes take, or soon will. */
static void count_bytes(struct endpoint *endpoint, struct message *message)
{
	endpoint->unexpected_bytes -= message->size;
	message->size = sizeof(*message) + message->envelope.length;
	endpoint->unexpected_bytes += message->size;
}

static bool pull(struct endpoint *endpoint, struct message *message)
{
	if (endpoint->domain->exiting || !sfi_pull_start(message))
		return false;
	count_bytes(endpoint, message);
	return true;
}

/* After a post, which may have made room. */
static void pull_ahead(struct endpoint *endpoint)
{
	struct message *message = list_first(&endpoint->pullable, struct message, pull_link);
	size_t most = is_pushable(&message->envelope) ? 2 * PULL_INTERVAL : SIZE_MAX;

	if (is_pushable(&message->envelope) && ++endpoint->match->posts % PULL_INTERVAL)
		return;
	for (; most && message && !endpoint_is_full(endpoint) && pull(endpoint, message); most--) {
		list_remove(&endpoint->pullable, &message->pull_link);
		message = list_first(&endpoint->pullable, struct message, pull_link);
	}
}

static void free_message(struct endpoint *endpoint, struct unexpected_queue *queue,
			 struct message *message)
{
	sfi_queue_remove_message(queue, message);
	endpoint->unexpected_bytes -= message->size;
	if (message->excess)
		message->envelope.peer->excess -= message->excess;
	end_rts(endpoint, message);
	sfi_envelope_set_peer(&message->envelope, NULL);
	if (message->bytes != message->room)
		free(message->bytes);
	free(message);
}

static struct posted_queue *posted_queue(struct receive *receive)
{
	return &receive->endpoint->match->posted[envelope_is_tagged(&receive->envelope)];
}

static bool has_rtr(const struct receive *receive)
{
	const struct cts *cts = receive->endpoint->own_rtr.cts;

	return unlikely(cts) && cts->receive == receive;
}

/*
 * Takes a posted receive away, or returns false if a peer has begun to fill it. A multi-receive
 * buffer ends only with its last part.
 */
static bool withdraw(struct receive *receive, int err)
{
	if (has_rtr(receive) && !sfi_rtr_withdraw(receive->endpoint))
		return false;
	sfi_queue_remove_receive(posted_queue(receive), receive);
	receive->envelope.err = err;
	if (!(receive->flags & FI_MULTI_RECV) || !--receive->refs)
		sfi_receive_end_unmatched(receive);
	return true;
}

/* Cuts a receive for one message off the front of a multi-receive buffer. */
static struct receive *carve(struct receive *parent, size_t length, bool *used_up)
{
	struct iovec *rest = &parent->buffer.parts[0];
	struct receive *part = malloc(sizeof(*part));

	*used_up = false;
	if (!part)
		return NULL;
	*part = (struct receive){ .endpoint = parent->endpoint,
				  .context = parent->context,
				  .flags = parent->flags & ~FI_MULTI_RECV,
				  .parent = parent };
	buffer_split(&parent->buffer, MIN(length, rest->iov_len), &part->buffer);
	*used_up = !rest->iov_len || rest->iov_len < parent->endpoint->options.min_multi_recv;
	if (*used_up)
		sfi_queue_remove_receive(posted_queue(parent), parent);
	else
		parent->refs++;
	return part;
}

/* Adds the next bytes of an eager message, to its receive or to our copy. */
static void place(struct envelope *envelope, const char *bytes, size_t size)
{
	struct receive *receive = container_of(envelope, struct receive, envelope);
	size_t offset = envelope->arrived;

	envelope->arrived += size;
	if (!envelope->is_matched)
		memcpy(container_of(envelope, struct message, envelope)->bytes + offset, bytes,
		       size);
	else
		sfi_receive_write(receive, offset, bytes, size);
}

/* Takes a message's next step: a CTS, a wait for MORE, or its end. */
static void proceed(struct envelope *envelope)
{
	struct receive *receive = container_of(envelope, struct receive, envelope);
	struct peer *peer = envelope->peer;

	if (envelope->is_rts) {
		if (!envelope->is_matched)
			return;
		sfi_rtr_expect(receive->endpoint, envelope);
		sfi_rendezvous_start(receive);
	} else if (envelope->arrived < envelope->length && !envelope->err) {
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only a loss has no peer. */
		peer->arriving = envelope;
		sfi_peer_watch(peer);
	} else if (envelope->is_matched) {
		sfi_receive_complete(receive);
	} else {
		sfi_envelope_confirm(envelope, FLAG_CONFIRM);
	}
}

/* Makes the receive that of this message, of which these bytes have come so far. */
static void adopt(struct receive *receive, const struct envelope *message, const char *bytes,
		  size_t size)
{
	sfi_receive_adopt(receive, message);
	place(&receive->envelope, bytes, size);
	proceed(&receive->envelope);
}

static bool keep_unexpected(struct endpoint *endpoint, const struct envelope *envelope,
			    const char *bytes, size_t size)
{
	size_t total = sizeof(struct message) + (envelope->is_rts ? 0 : envelope->length);
	struct match *match = endpoint->match;
	struct peer *peer = envelope->peer;
	struct message *message;

	if (endpoint->unreliable && endpoint_is_full(endpoint))
		return true;
	message = malloc(total);
	if (!message)
		return false;
	*message = (struct message){ .envelope = *envelope, .bytes = message->room };
	if (peer)
		peer->refs++;
	sfi_queue_add_message(&match->unexpected[envelope_is_tagged(envelope)], message);
	if (is_pushable(envelope))
		sfi_hash_insert(&match->short_rts, &message->node);
	/* An RTS for a backlog gets the room that its eager message would have had. */
	if (peer && is_from_backlog(envelope) && !peer_must_wait(peer) && pull(endpoint, message))
		total += envelope->length;
	else if (is_pullable(envelope))
		list_append(&endpoint->pullable, &message->pull_link);
	else if (!envelope->is_rts)
		count_bytes(endpoint, message);
	if (peer && endpoint_lacks_room(endpoint)) {
		message->excess = MIN(howmany(total, 1024), (size_t)UINT16_MAX - peer->excess);
		peer->excess += message->excess;
	}
	if (!envelope->is_rts) {
		place(&message->envelope, bytes, size);
		proceed(&message->envelope);
	}
	if (peer && !envelope->is_loss && peer_must_wait(peer) && !peer->told_full &&
	    !endpoint->unreliable)
		sfi_outbox_send_flags(peer, 0);
	return true;
}

/* Gives a message to the first receive that wants it, or keeps it. False without memory. */
static bool admit(struct endpoint *endpoint, const struct envelope *envelope, const char *bytes,
		  size_t size)
{
	struct posted_queue *posted = &endpoint->match->posted[envelope_is_tagged(envelope)];
	struct receive *receive = sfi_queue_find_receive(posted, envelope);
	bool used_up;

	if (receive && has_rtr(receive)) {
		if (sfi_rtr_take_crossing(endpoint, envelope)) {
			adopt(receive, envelope, bytes, size);
			return true;
		}
		if (!sfi_rtr_withdraw(endpoint))
			receive = sfi_queue_find_receive(posted, envelope);
	}
	if (!receive || unlikely(endpoint->domain->exiting))
		return keep_unexpected(endpoint, envelope, bytes, size);
	if (receive->flags & FI_MULTI_RECV)
		receive = carve(receive, envelope->length, &used_up);
	else
		sfi_queue_remove_receive(posted, receive);
	if (receive)
		adopt(receive, envelope, bytes, size);
	return receive;
}

void sfi_match_report_loss(struct endpoint *endpoint, struct peer *peer, bool tagged)
{
	const struct envelope loss = { .peer = peer,
				       .flags = tagged ? FLAG_TAGGED : 0,
				       .is_loss = true,
				       .err = FI_ECONNABORTED };

	log_warn(EP_DATA, "messages from a peer were lost on their way; a receive will fail");
	if (!admit(endpoint, &loss, "", 0))
		sfi_cq_overrun(endpoint->rx.cq);
}

/* An unexpected one stays, since a peek may have promised it, and fails its receive later. */
static void abandon_eager(struct peer *peer, int err)
{
	struct envelope *envelope = peer->arriving;

	if (!envelope)
		return;
	peer->arriving = NULL;
	envelope->err = err;
	proceed(envelope);
}

void sfi_match_take_message(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;
	struct receive *answered;
	struct envelope envelope = {
		.peer = peer,
		.tag = header->flags & FLAG_TAGGED ? header->tag : 0,
		.id = header->id,
		.length = header->length,
		.data = header->data,
		.flags = header->flags,
		.is_rts = header->type == PACKET_RTS,
	};

	if (unlikely(peer->arriving))
		abandon_eager(peer, FI_ECONNABORTED);
	if (unlikely(peer->failed_early) && sfi_rtr_refuse_late(&envelope, header->reply_to))
		return;
	if (unlikely(header->flags & FLAG_FOR_RTR) &&
	    (answered = sfi_rtr_find_answered(&envelope, header->reply_to))) {
		adopt(answered, &envelope, "", 0);
		return;
	}
	/* Its sender may be closing too, and would wait for our pull. */
	if (unlikely(peer->endpoint->is_closing) && is_from_backlog(&envelope)) {
		sfi_rendezvous_refuse(&envelope);
		return;
	}
	if (!admit(peer->endpoint, &envelope, packet->payload, packet->size) &&
	    !peer->endpoint->unreliable) {
		sfi_match_report_loss(peer->endpoint, peer, envelope_is_tagged(&envelope));
		sfi_peer_lose_packet(peer);
	}
}

static void keep_pushed(struct message *message, const struct packet *packet)
{
	struct envelope *envelope = &message->envelope;
	struct endpoint *endpoint = envelope->peer->endpoint;
	char *bytes = packet->size == envelope->length ? malloc(packet->size ?: 1) : NULL;

	end_rts(endpoint, message);
	if (bytes) {
		message->bytes = bytes;
		count_bytes(endpoint, message);
		place(envelope, packet->payload, packet->size);
	} else {
		envelope->err = packet->size == envelope->length ? FI_ENOMEM : FI_EIO;
	}
	proceed(envelope);
}

void sfi_match_take_push(struct peer *peer, const struct packet *packet)
{
	uint64_t id = packet->header.id;

	hash_for_each (node, &peer->endpoint->match->short_rts, hash_of_rts(peer, id)) {
		struct message *message = container_of(node, struct message, node);

		if (message->envelope.peer == peer && message->envelope.id == id) {
			keep_pushed(message, packet);
			return;
		}
	}
	sfi_rendezvous_take_push(peer, packet);
}

void sfi_match_take_more(struct peer *peer, const struct packet *packet)
{
	struct envelope *envelope = peer->arriving;

	if (!envelope)
		return;
	peer->arriving = NULL;
	if (packet->header.offset != envelope->arrived ||
	    packet->size > envelope->length - envelope->arrived)
		envelope->err = FI_ECONNABORTED;
	else
		place(envelope, packet->payload, packet->size);
	proceed(envelope);
}

void sfi_match_offer_receive(struct endpoint *endpoint)
{
	sfi_rtr_offer(endpoint, &endpoint->match->posted[endpoint->own_rtr.tagged]);
}

void sfi_match_abandon(struct peer *peer, int err)
{
	sfi_rendezvous_abandon(peer, err);
	abandon_eager(peer, err);
}

/* Gives an unexpected message to a receive. */
static void deliver(struct receive *receive, struct unexpected_queue *queue,
		    struct message *message)
{
	struct endpoint *endpoint = receive->endpoint;
	struct peer *peer = message->envelope.peer;

	if (peer && peer->arriving == &message->envelope)
		peer->arriving = NULL;
	if (unlikely(message->pull))
		sfi_pull_hand_over(message, receive);
	else
		adopt(receive, &message->envelope, message->bytes, message->envelope.arrived);
	free_message(endpoint, queue, message);
}

static void peek(struct receive *receive, struct unexpected_queue *queue)
{
	struct message *message = sfi_queue_find_message(queue, receive);
	struct completion completion;

	if (message && receive->flags & FI_DISCARD) {
		deliver(receive, queue, message);
		return;
	}
	completion =
		sfi_receive_describe(receive, message ? &message->envelope : &receive->envelope);
	completion.err = message ? 0 : FI_ENOMSG;
	if (message && message->envelope.is_loss)
		completion.entry.tag = receive->envelope.tag;
	sfi_cq_add(receive->endpoint->rx.cq, &completion);
	if (message && receive->flags & FI_CLAIM) {
		message->claim = receive->context;
		sfi_queue_remove_message(queue, message);
		sfi_queue_add_message(&receive->endpoint->match->unexpected[CLAIMED], message);
	}
	sfi_receive_free(receive);
}

static int take_claimed(struct receive *receive)
{
	struct unexpected_queue *claimed = &receive->endpoint->match->unexpected[CLAIMED];

	list_for_each (message, &claimed->list, struct message, envelope.link) {
		if (message->claim == receive->context) {
			deliver(receive, claimed, message);
			return 0;
		}
	}
	return refuse(FI_ENOMSG, EP_DATA, "this context has claimed no message");
}

/* The buffer first takes the unexpected messages that match, for as long as it has room. */
static void post_multi(struct receive *parent, struct unexpected_queue *queue)
{
	struct message *message;
	bool used_up = false;

	parent->refs = 1;
	sfi_queue_add_receive(posted_queue(parent), parent);
	while (!used_up && (message = sfi_queue_find_message(queue, parent))) {
		struct receive *part = carve(parent, message->envelope.length, &used_up);

		if (!part) {
			withdraw(parent, FI_ENOMEM);
			return;
		}
		deliver(part, queue, message);
	}
}

static void post(struct receive *receive, struct unexpected_queue *queue)
{
	struct message *message;

	if (receive->envelope.peer)
		receive->envelope.peer->refs++;
	if (unlikely(receive->flags & FI_PEEK))
		peek(receive, queue);
	else if (unlikely(receive->flags & FI_MULTI_RECV))
		post_multi(receive, queue);
	else if ((message = sfi_queue_find_message(queue, receive)))
		deliver(receive, queue, message);
	else
		sfi_queue_add_receive(posted_queue(receive), receive);
}

int sfi_match_post(struct receive *receive)
{
	struct endpoint *endpoint = receive->endpoint;
	int err = 0;

	if (unlikely((receive->flags & (FI_PEEK | FI_CLAIM)) == FI_CLAIM))
		err = take_claimed(receive);
	else
		post(receive, &endpoint->match->unexpected[envelope_is_tagged(&receive->envelope)]);
	if (unlikely(endpoint->pullable.first))
		pull_ahead(endpoint);
	return err;
}

int sfi_match_cancel(struct endpoint *endpoint, void *context)
{
	for (size_t i = 0; i < ARRAY_SIZE(endpoint->match->posted); i++) {
		list_for_each (receive, &endpoint->match->posted[i].list, struct receive,
			       envelope.link) {
			if (receive->context == context && withdraw(receive, FI_ECANCELED))
				return 0;
		}
	}
	return -FI_ENOENT;
}

void sfi_match_fail_posted(struct endpoint *endpoint, int err)
{
	for (size_t i = 0; i < ARRAY_SIZE(endpoint->match->posted); i++)
		list_for_each (receive, &endpoint->match->posted[i].list, struct receive,
			       envelope.link)
			withdraw(receive, err);
}

void sfi_match_end_incarnation(struct peer *peer, int err)
{
	struct match *match = peer->endpoint->match;

	for (size_t i = 0; i < ARRAY_SIZE(match->unexpected) && peer->refs; i++) {
		list_for_each (message, &match->unexpected[i].list, struct message, envelope.link) {
			if (message->envelope.peer != peer)
				continue;
			if (message->envelope.is_rts)
				message->envelope.err = err;
			end_rts(peer->endpoint, message);
			message->envelope.flags &= ~(FLAG_CONFIRM | FLAG_CONFIRM_MATCH);
		}
	}
}

struct match *sfi_match_create(void)
{
	struct match *match = calloc(1, sizeof(*match));

	if (match)
		sfi_hash_init(&match->short_rts, hash_of_message);
	return match;
}

void sfi_match_destroy(struct endpoint *endpoint)
{
	struct match *match = endpoint->match;

	for (size_t i = 0; i < ARRAY_SIZE(match->unexpected); i++)
		list_for_each (message, &match->unexpected[i].list, struct message, envelope.link)
			free_message(endpoint, &match->unexpected[i], message);
	sfi_hash_free(&match->short_rts);
	free(match);
}
