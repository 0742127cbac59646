/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A receive that the application has posted, and how it completes. */
#ifndef SEFA_FI_RECEIVE_H
#define SEFA_FI_RECEIVE_H

#include "state/peer.h"

/* What is known of a message. It starts both an unexpected message and a matched receive. */
struct envelope {
	struct link link;
	struct peer *peer; /* counted; for an unmatched receive, its source or NULL */
	uint64_t tag;
	uint64_t id; /* the sender's operation */
	size_t length;
	size_t arrived;
	uint32_t data;
	uint16_t flags; /* of its first packet */
	bool is_rts;
	bool is_matched;
	bool is_loss; /* it stands for messages that never came, and so has every tag */
	int err;
};

struct receive {
	struct envelope envelope;
	struct endpoint *endpoint;
	void *context;
	uint64_t ignore;
	uint64_t flags;
	struct buffer buffer;

	struct receive *parent; /* the multi-receive buffer that this is a part of */
	uint32_t refs; /* a parent: its parts, and 1 while it is posted. Else: its open CTSs */
	size_t cleared; /* bytes for which a CTS has been sent */
};

static inline bool envelope_is_tagged(const struct envelope *envelope)
{
	return envelope->flags & FLAG_TAGGED;
}

/* Moves its reference to another peer, or to none. */
void sfi_envelope_set_peer(struct envelope *envelope, struct peer *peer);
/* Sends the RESPONSE, once, if the sender has asked for it with one of these flags. */
void sfi_envelope_confirm(struct envelope *envelope, uint16_t flags);

/* Places bytes of the message, as far as the buffer goes. A failure sets the envelope's err. */
void sfi_receive_write(struct receive *receive, size_t offset, const char *bytes, size_t size);
struct completion sfi_receive_describe(const struct receive *receive,
				       const struct envelope *envelope);
/* Both report and free it. The second is for one with no message, or a multi-receive buffer. */
void sfi_receive_complete(struct receive *receive);
void sfi_receive_end_unmatched(struct receive *receive);
void sfi_receive_free(struct receive *receive);

#endif /* SEFA_FI_RECEIVE_H */
