/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Matches messages with receives, and keeps whichever of the two comes first. A message is matched
 * on its first packet, so messages match in the order in which they were sent. An eager one is a
 * MESSAGE, or a START and then MOREs with no other message between. An RTS goes on in rendezvous.c.
 */
#ifndef SEFA_FI_MATCH_H
#define SEFA_FI_MATCH_H

#include "protocol/receive.h"

/* NULL without memory. */
struct match *match_create(void);
void match_destroy(struct endpoint *endpoint);

/* Takes the receive over, unless it fails. Its envelope has tag, flags and peer. */
int match_post(struct receive *receive);
int match_cancel(struct endpoint *endpoint, void *context);

void match_take_message(struct peer *peer, const struct packet *packet);
void match_take_more(struct peer *peer, const struct packet *packet);
void match_take_push(struct peer *peer, const struct packet *packet);
/* Fails the receive that the next message from the peer, which may be NULL, could have matched. */
void match_report_loss(struct endpoint *endpoint, struct peer *peer, bool tagged);

/* Ends the peer's half-arrived message. */
void match_abandon(struct peer *peer, int err);
/* The ids of its unmatched messages mean nothing now, so they get no CTS and no RESPONSE. */
void match_end_incarnation(struct peer *peer, int err);
void match_fail_posted(struct endpoint *endpoint, int err);

#endif /* SEFA_FI_MATCH_H */
