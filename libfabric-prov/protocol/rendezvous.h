/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Long messages. The sender offers one; once it is matched, the receiver grants
 * it a range at a time, and the sender writes each range by RDMA. So nothing is
 * pinned for a message that is not matched, and never much for one that is.
 */
#ifndef SEFA_FI_RENDEZVOUS_H
#define SEFA_FI_RENDEZVOUS_H

#include "protocol/match.h"
#include "state/operation.h"

/* Tells a grant's cookie from a region's. No id has this bit. */
#define CTS_COOKIE (1ull << 31)

/* The receiver's side. */
void rendezvous_start(struct receive *receive);
void rendezvous_take_write(struct endpoint *endpoint, uint64_t cookie, size_t length);
void rendezvous_take_data(struct peer *peer, const struct packet *packet);
/* For an offer that has been matched already. */
void rendezvous_take_push(struct peer *peer, const struct packet *packet);
/* Whether a message has had its last grant, so that its send can complete without us. */
bool rendezvous_is_finishing(const struct peer *peer);
void rendezvous_abandon(struct peer *peer, int err);

/* The sender's. */
void rendezvous_take_cts(struct peer *peer, const struct packet *packet);
/* Sends the bytes of an injected offer without waiting for a grant. */
void rendezvous_push(struct operation *operation);

#endif /* SEFA_FI_RENDEZVOUS_H */
