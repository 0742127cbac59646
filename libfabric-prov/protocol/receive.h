/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Receives, the messages that wait for one, and how a receive completes. */
#ifndef SEFA_FI_RECEIVE_H
#define SEFA_FI_RECEIVE_H

#include "state/peer.h"

/* What is known of a message. It starts both an unexpected message and a matched receive. */
struct envelope {
	struct link link;
	struct peer *peer; /* counted; for an unmatched receive, its source or NULL */
	uint64_t tag;
	uint64_t id; /* the sender's operation; for a posted receive, its place in the order */
	size_t length;
	uint32_t arrived; /* bytes, unless they come by rendezvous */
	uint32_t data;
	int err;
	uint16_t flags; /* of its first packet */
	bool is_rts : 1;
	bool is_matched : 1;
	bool is_loss : 1; /* it stands for messages that never came, and so has every tag */
};

#define MESSAGE_VIEWS 4

/* A message that no receive has taken yet. */
struct message {
	struct envelope envelope;
	struct link by_key[MESSAGE_VIEWS]; /* in its queue's indexes */
	void *claim; /* the context that has claimed it */
	struct hash_node node; /* in short_rts, while is_pushable */
	struct link pull_link; /* in the endpoint's pullable */
	uint32_t size; /* as counted in unexpected_bytes */
	uint16_t excess; /* as counted in its peer's */
	struct pull *pull; /* while its bytes are coming by rendezvous */
	char *bytes; /* points to room, unless they were pulled or pushed */
	char room[];
};

struct receive {
	struct envelope envelope;
	struct endpoint *endpoint;
	void *context;
	uint64_t ignore;
	uint64_t flags;
	struct buffer buffer;

	union {
		struct link by_key; /* in its queue's index while posted, and zeroed after that */
		struct {
			struct receive *parent; /* the multi-receive buffer that this is part of */
			size_t cleared; /* bytes for which a CTS has been sent */
		};
	};
	struct link pin_link; /* in the endpoint's needs_pins */
	uint16_t pin_polls; /* for which it has waited there */
	bool is_pull; /* it is not the application's; see pull.c */
	uint32_t refs; /* a parent: its parts, and 1 while it is posted. Else: its open CTSs */
};

static inline bool envelope_is_tagged(const struct envelope *envelope)
{
	return envelope->flags & FLAG_TAGGED;
}

/* Both must be tagged, or neither. */
static inline bool receive_matches(const struct receive *receive, const struct envelope *message)
{
	const struct envelope *wanted = &receive->envelope;

	return (!((wanted->tag ^ message->tag) & ~receive->ignore) || unlikely(message->is_loss)) &&
	       (!wanted->peer || wanted->peer == message->peer);
}

/* Moves its reference to another peer, or to none. */
void sfi_envelope_set_peer(struct envelope *envelope, struct peer *peer);
/* Sends the RESPONSE, once, if the sender has asked for it with one of these flags. */
void sfi_envelope_confirm(struct envelope *envelope, uint16_t flags);

/* Makes the receive that of this message. None of its bytes has arrived there. */
void sfi_receive_adopt(struct receive *receive, const struct envelope *message);
/* Places bytes of the message, as far as the buffer goes. A failure sets the envelope's err. */
void sfi_receive_write(struct receive *receive, size_t offset, const char *bytes, size_t size);
struct completion sfi_receive_describe(const struct receive *receive,
				       const struct envelope *envelope);
/* Both report and free it. The second is for one with no message, or a multi-receive buffer. */
void sfi_receive_complete(struct receive *receive);
void sfi_receive_end_unmatched(struct receive *receive);
void sfi_receive_free(struct receive *receive);

#endif /* SEFA_FI_RECEIVE_H */
