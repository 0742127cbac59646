/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Matches messages with receives, and keeps whichever of the two comes first. */
#ifndef SEFA_FI_MATCH_H
#define SEFA_FI_MATCH_H

#include "base/buffer.h"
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
	uint32_t refs; /* a parent: its parts, and 1 while it is posted. Else: its grants */
	size_t cleared; /* bytes */
};

struct match {
	/* Each is untagged, then tagged. */
	struct list posted[2];
	struct list unexpected[2];
	struct list claimed;
	struct hash injected_rts; /* the unmatched ones, by peer and id */
	size_t unexpected_bytes;
};

static inline bool match_is_full(const struct match *match)
{
	return match->unexpected_bytes > settings.unexpected_size;
}

int match_open(struct match *match);
void match_close(struct match *match);

/* Takes the receive over, unless it fails. Its envelope has tag, flags and peer. */
int match_post(struct receive *receive);
int match_cancel(struct endpoint *endpoint, void *context);
bool match_is_ascending(const struct receive *receive);
/* Reports a matched receive and frees it. */
void match_complete(struct receive *receive);

void match_take_message(struct peer *peer, const struct packet *packet);
void match_take_more(struct peer *peer, const struct packet *packet);
void match_take_push(struct peer *peer, const struct packet *packet);
/* Fails the receive that the next message from the peer, which may be NULL, could have matched. */
void match_report_loss(struct endpoint *endpoint, struct peer *peer, bool tagged);

/* Ends the peer's half-arrived message. */
void match_abandon(struct peer *peer, int err);
/* Its unmatched messages can no longer be pulled or confirmed: their ids mean nothing now. */
void match_end_incarnation(struct peer *peer, int err);
void match_fail_posted(struct endpoint *endpoint, int err);

#endif /* SEFA_FI_MATCH_H */
