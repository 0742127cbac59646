// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "protocol/match.h"
#include "protocol/outbox.h"
#include "protocol/rendezvous.h"
#include "state/endpoint.h"

#include <stdlib.h>

struct message {
	struct envelope envelope;
	void *claim; /* the context that has claimed it */
	struct hash_node node; /* in injected_rts, while is_pushable */
	size_t size; /* as counted in unexpected_bytes */
	char *bytes; /* room, unless they were pushed */
	char room[];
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
	return envelope->is_rts && envelope->flags & FLAG_INJECTED;
}

/* Its bytes will not be asked for. */
static void end_rts(struct match *match, struct message *message)
{
	if (is_pushable(&message->envelope))
		hash_remove(&match->injected_rts, &message->node);
	message->envelope.is_rts = false;
}

static bool is_tagged(const struct envelope *envelope)
{
	return envelope->flags & FLAG_TAGGED;
}

static bool matches(const struct receive *receive, const struct envelope *message)
{
	const struct envelope *wanted = &receive->envelope;

	return (!((wanted->tag ^ message->tag) & ~receive->ignore) || unlikely(message->is_loss)) &&
	       (!wanted->peer || wanted->peer == message->peer);
}

static void set_peer(struct envelope *envelope, struct peer *peer)
{
	if (envelope->peer)
		envelope->peer->refs--;
	envelope->peer = peer;
	if (peer)
		peer->refs++;
}

static void free_receive(struct receive *receive)
{
	set_peer(&receive->envelope, NULL);
	free(receive);
}

static void free_message(struct match *match, struct list *list, struct message *message)
{
	list_remove(list, &message->envelope.link);
	match->unexpected_bytes -= message->size;
	end_rts(match, message);
	set_peer(&message->envelope, NULL);
	if (message->bytes != message->room)
		free(message->bytes);
	free(message);
}

static void confirm(struct envelope *envelope, uint16_t flag)
{
	if (unlikely(envelope->flags & flag)) {
		envelope->flags &= ~(FLAG_CONFIRM | FLAG_CONFIRM_MATCH);
		response_send(envelope->peer, &(struct header){ .id = envelope->id }, envelope->err,
			      NULL, 0);
	}
}

static struct completion describe(const struct receive *receive, const struct envelope *envelope)
{
	return (struct completion){
		.entry = { .op_context = receive->context,
			   .flags = FI_RECV | (is_tagged(envelope) ? FI_TAGGED : FI_MSG) |
				    (envelope->flags & FLAG_DATA ? FI_REMOTE_CQ_DATA : 0),
			   .len = envelope->length,
			   .data = envelope->data,
			   .tag = envelope->tag },
		.source = peer_index(envelope->peer),
		.err = envelope->err,
	};
}

static bool wants_success(const struct receive *receive)
{
	return !receive->endpoint->rx.selective || receive->flags & FI_COMPLETION;
}

/* Ends a receive that no message has taken, or a multi-receive buffer. */
static void end_unmatched(struct receive *receive)
{
	struct completion completion = describe(receive, &receive->envelope);

	completion.entry.flags |= receive->flags & FI_MULTI_RECV;
	if (!completion.err)
		completion.entry.flags = FI_MULTI_RECV;
	cq_add(receive->endpoint->rx.cq, &completion);
	if (completion.err)
		counter_count(receive->endpoint->counters[ROLE_RECV], true);
	free_receive(receive);
}

void match_complete(struct receive *receive)
{
	struct envelope *envelope = &receive->envelope;
	struct completion completion = describe(receive, envelope);
	struct receive *parent = receive->parent;
	bool releases = parent && !--parent->refs;
	bool reports;

	confirm(envelope, FLAG_CONFIRM | FLAG_CONFIRM_MATCH);
	if (unlikely(envelope->length > receive->buffer.length) && !(receive->flags & FI_DISCARD)) {
		completion.entry.len = receive->buffer.length;
		completion.overflow = envelope->length - receive->buffer.length;
		completion.err = completion.err ?: FI_ETRUNC;
	}
	if (receive->buffer.count)
		completion.entry.buf = receive->buffer.parts[0].iov_base;
	reports = completion.err || wants_success(receive);
	if (releases && reports && !parent->envelope.err) {
		completion.entry.flags |= FI_MULTI_RECV;
		free_receive(parent);
		releases = false;
	}
	if (reports)
		cq_add(receive->endpoint->rx.cq, &completion);
	counter_count(receive->endpoint->counters[ROLE_RECV], completion.err);
	if (releases)
		end_unmatched(parent);
	free_receive(receive);
}

static struct list *posted_list(struct receive *receive)
{
	return &receive->endpoint->match.posted[is_tagged(&receive->envelope)];
}

static void withdraw(struct receive *receive, int err)
{
	list_remove(posted_list(receive), &receive->envelope.link);
	receive->envelope.err = err;
	if (!(receive->flags & FI_MULTI_RECV) || !--receive->refs)
		end_unmatched(receive);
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
	length = MIN(length, rest->iov_len);
	buffer_set_one(&part->buffer, rest->iov_base, length);
	buffer_set_one(&parent->buffer, (char *)rest->iov_base + length, rest->iov_len - length);
	*used_up = !rest->iov_len || rest->iov_len < parent->endpoint->options.min_multi_recv;
	if (*used_up)
		list_remove(posted_list(parent), &parent->envelope.link);
	else
		parent->refs++;
	return part;
}

bool match_is_ascending(const struct receive *receive)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it loses track in container_of. */
	return receive->endpoint->options.receive_in_order ||
	       receive->envelope.flags & FLAG_ASCENDING;
}

static void place(struct envelope *envelope, const char *bytes, size_t size)
{
	struct receive *receive = container_of(envelope, struct receive, envelope);
	size_t offset = envelope->arrived;

	envelope->arrived += size;
	if (!envelope->is_matched)
		memcpy(container_of(envelope, struct message, envelope)->bytes + offset, bytes,
		       size);
	else if (offset < receive->buffer.length)
		buffer_write(&receive->buffer, offset, bytes,
			     MIN(size, receive->buffer.length - offset),
			     match_is_ascending(receive));
}

/* Goes on with a message after some of it has been placed. */
static void proceed(struct envelope *envelope)
{
	struct receive *receive = container_of(envelope, struct receive, envelope);
	struct peer *peer = envelope->peer;

	if (envelope->is_rts) {
		if (envelope->is_matched)
			rendezvous_start(receive);
	} else if (envelope->arrived < envelope->length && !envelope->err) {
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only a loss has no peer. */
		peer->arriving = envelope;
		peer_watch(peer);
	} else if (envelope->is_matched) {
		match_complete(receive);
	} else {
		confirm(envelope, FLAG_CONFIRM);
	}
}

static void adopt(struct receive *receive, const struct envelope *message, const char *bytes,
		  size_t size)
{
	uint64_t tag = unlikely(message->is_loss) ? receive->envelope.tag : message->tag;

	set_peer(&receive->envelope, message->peer);
	receive->envelope = *message;
	receive->envelope.tag = tag;
	receive->envelope.link.next = NULL;
	receive->envelope.is_matched = true;
	receive->envelope.arrived = 0;
	place(&receive->envelope, bytes, size);
	proceed(&receive->envelope);
}

static bool keep_unexpected(struct endpoint *endpoint, const struct envelope *envelope,
			    const char *bytes, size_t size)
{
	size_t total = sizeof(struct message) + (envelope->is_rts ? 0 : envelope->length);
	struct match *match = &endpoint->match;
	struct peer *peer = envelope->peer;
	struct message *message;

	if (endpoint->unreliable && match_is_full(match))
		return true;
	message = malloc(total);
	if (!message)
		return false;
	*message = (struct message){ .envelope = *envelope, .size = total, .bytes = message->room };
	if (peer)
		peer->refs++;
	list_append(&match->unexpected[is_tagged(envelope)], &message->envelope.link);
	if (is_pushable(envelope))
		hash_insert(&match->injected_rts, &message->node);
	match->unexpected_bytes += total;
	place(&message->envelope, bytes, size);
	proceed(&message->envelope);
	if (match_is_full(match) && !envelope->is_loss && !peer->told_full && !endpoint->unreliable)
		outbox_send_flags(peer, 0);
	return true;
}

/* Gives a message to the first receive that wants it, or keeps it. False without memory. */
static bool admit(struct endpoint *endpoint, const struct envelope *envelope, const char *bytes,
		  size_t size)
{
	struct list *posted = &endpoint->match.posted[is_tagged(envelope)];
	bool used_up;

	list_for_each (receive, posted, struct receive, envelope.link) {
		if (unlikely(endpoint->exiting))
			break;
		if (!matches(receive, envelope))
			continue;
		if (receive->flags & FI_MULTI_RECV)
			receive = carve(receive, envelope->length, &used_up);
		else
			list_remove(posted, &receive->envelope.link);
		if (receive)
			adopt(receive, envelope, bytes, size);
		return receive;
	}
	return keep_unexpected(endpoint, envelope, bytes, size);
}

void match_report_loss(struct endpoint *endpoint, struct peer *peer, bool tagged)
{
	const struct envelope loss = { .peer = peer,
				       .flags = tagged ? FLAG_TAGGED : 0,
				       .is_loss = true,
				       .err = FI_ECONNABORTED };

	log_warn(EP_DATA, "messages from a peer were lost on their way; a receive will fail");
	if (!admit(endpoint, &loss, "", 0))
		cq_overrun(endpoint->rx.cq);
}

void match_take_message(struct peer *peer, const struct packet *packet)
{
	const struct header *header = &packet->header;
	const struct envelope envelope = {
		.peer = peer,
		.tag = header->flags & FLAG_TAGGED ? header->tag : 0,
		.id = header->id,
		.length = header->length,
		.data = header->data,
		.flags = header->flags,
		.is_rts = header->type == PACKET_RTS,
	};

	if (unlikely(peer->arriving))
		match_abandon(peer, FI_ECONNABORTED);
	if (!admit(peer->endpoint, &envelope, packet->payload, packet->size) &&
	    !peer->endpoint->unreliable) {
		match_report_loss(peer->endpoint, peer, is_tagged(&envelope));
		peer_lose_packet(peer);
	}
}

static void keep_pushed(struct message *message, const struct packet *packet)
{
	struct envelope *envelope = &message->envelope;
	struct match *match = &envelope->peer->endpoint->match;
	char *bytes = packet->size == envelope->length ? malloc(packet->size ?: 1) : NULL;

	end_rts(match, message);
	if (bytes) {
		message->bytes = bytes;
		message->size += packet->size;
		match->unexpected_bytes += packet->size;
		place(envelope, packet->payload, packet->size);
	} else {
		envelope->err = packet->size == envelope->length ? FI_ENOMEM : FI_EIO;
	}
	proceed(envelope);
}

void match_take_push(struct peer *peer, const struct packet *packet)
{
	uint64_t id = packet->header.id;

	hash_for_each (node, &peer->endpoint->match.injected_rts, hash_of_rts(peer, id)) {
		struct message *message = container_of(node, struct message, node);

		if (message->envelope.peer == peer && message->envelope.id == id) {
			keep_pushed(message, packet);
			return;
		}
	}
	rendezvous_take_push(peer, packet);
}

void match_take_more(struct peer *peer, const struct packet *packet)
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

/* An unexpected one stays, since a peek may have promised it, and fails its receive. */
void match_abandon(struct peer *peer, int err)
{
	struct envelope *envelope = peer->arriving;

	if (!envelope)
		return;
	peer->arriving = NULL;
	envelope->err = err;
	proceed(envelope);
}

static void deliver(struct receive *receive, struct list *list, struct message *message)
{
	struct match *match = &receive->endpoint->match;
	struct peer *peer = message->envelope.peer;

	if (peer && peer->arriving == &message->envelope)
		peer->arriving = NULL;
	adopt(receive, &message->envelope, message->bytes, message->envelope.arrived);
	free_message(match, list, message);
}

static struct message *find_unexpected(struct list *list, const struct receive *receive)
{
	list_for_each (message, list, struct message, envelope.link)
		if (matches(receive, &message->envelope))
			return message;
	return NULL;
}

static void peek(struct receive *receive, struct list *list)
{
	struct message *message = find_unexpected(list, receive);
	struct completion completion;

	if (message && receive->flags & FI_DISCARD) {
		deliver(receive, list, message);
		return;
	}
	completion = describe(receive, message ? &message->envelope : &receive->envelope);
	completion.err = message ? 0 : FI_ENOMSG;
	if (message && message->envelope.is_loss)
		completion.entry.tag = receive->envelope.tag;
	cq_add(receive->endpoint->rx.cq, &completion);
	if (message && receive->flags & FI_CLAIM) {
		message->claim = receive->context;
		list_remove(list, &message->envelope.link);
		list_append(&receive->endpoint->match.claimed, &message->envelope.link);
	}
	free_receive(receive);
}

static int take_claimed(struct receive *receive)
{
	struct list *claimed = &receive->endpoint->match.claimed;

	list_for_each (message, claimed, struct message, envelope.link) {
		if (message->claim == receive->context) {
			deliver(receive, claimed, message);
			return 0;
		}
	}
	return refuse(FI_ENOMSG, EP_DATA, "this context has claimed no message");
}

static void post_multi(struct receive *parent, struct list *list)
{
	struct message *message;
	bool used_up = false;

	parent->refs = 1;
	list_append(posted_list(parent), &parent->envelope.link);
	while (!used_up && (message = find_unexpected(list, parent))) {
		struct receive *part = carve(parent, message->envelope.length, &used_up);

		if (!part) {
			withdraw(parent, FI_ENOMEM);
			return;
		}
		deliver(part, list, message);
	}
}

int match_post(struct receive *receive)
{
	struct list *list = &receive->endpoint->match.unexpected[is_tagged(&receive->envelope)];
	struct message *message;

	if (unlikely((receive->flags & (FI_PEEK | FI_CLAIM)) == FI_CLAIM))
		return take_claimed(receive);
	if (receive->envelope.peer)
		receive->envelope.peer->refs++;
	if (unlikely(receive->flags & FI_PEEK))
		peek(receive, list);
	else if (unlikely(receive->flags & FI_MULTI_RECV))
		post_multi(receive, list);
	else if ((message = find_unexpected(list, receive)))
		deliver(receive, list, message);
	else
		list_append(posted_list(receive), &receive->envelope.link);
	return 0;
}

int match_cancel(struct endpoint *endpoint, void *context)
{
	for (size_t i = 0; i < ARRAY_SIZE(endpoint->match.posted); i++) {
		list_for_each (receive, &endpoint->match.posted[i], struct receive, envelope.link) {
			if (receive->context == context) {
				withdraw(receive, FI_ECANCELED);
				return 0;
			}
		}
	}
	return -FI_ENOENT;
}

void match_fail_posted(struct endpoint *endpoint, int err)
{
	for (size_t i = 0; i < ARRAY_SIZE(endpoint->match.posted); i++)
		list_for_each (receive, &endpoint->match.posted[i], struct receive, envelope.link)
			withdraw(receive, err);
}

#define UNMATCHED_LISTS(match)                                                                     \
	{                                                                                          \
		&(match)->unexpected[0], &(match)->unexpected[1], &(match)->claimed                \
	}

void match_end_incarnation(struct peer *peer, int err)
{
	struct match *match = &peer->endpoint->match;
	struct list *lists[] = UNMATCHED_LISTS(match);

	for (size_t i = 0; i < ARRAY_SIZE(lists) && peer->refs; i++) {
		list_for_each (message, lists[i], struct message, envelope.link) {
			if (message->envelope.peer != peer)
				continue;
			if (message->envelope.is_rts)
				message->envelope.err = err;
			end_rts(match, message);
			message->envelope.flags &= ~(FLAG_CONFIRM | FLAG_CONFIRM_MATCH);
		}
	}
}

int match_open(struct match *match)
{
	return hash_init(&match->injected_rts, hash_of_message);
}

void match_close(struct match *match)
{
	struct list *lists[] = UNMATCHED_LISTS(match);

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		list_for_each (message, lists[i], struct message, envelope.link)
			free_message(match, lists[i], message);
	hash_free(&match->injected_rts);
}
