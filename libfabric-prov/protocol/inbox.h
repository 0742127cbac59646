/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Puts the packets from each peer in order. base/wire.h has the rules. */
#ifndef SEFA_FI_INBOX_H
#define SEFA_FI_INBOX_H

#include "state/peer.h"

typedef void (*packet_handler)(struct peer *peer, const struct packet *packet);

/* Calls handle for each packet that is now next in order, and keeps one that is early. */
void inbox_take(struct peer *peer, const struct packet *packet, packet_handler handle);
/*
 * A gap will never be filled. Drops what waits behind it, and reports a loss for each kind of
 * message that was among that, or that a FLAG_LOST in flags names.
 */
void inbox_close_gap(struct peer *peer, uint16_t flags);
void inbox_discard(struct peer *peer);

#endif /* SEFA_FI_INBOX_H */
