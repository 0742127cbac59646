/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Long messages. The sender sends an RTS. Once that is matched, the receiver pins a range at a time
 * and sends a CTS for it, and the sender writes the range by RDMA, or sends it as DATA. So nothing
 * is pinned for a message that is not matched, and never much for one that is.
 */
#ifndef SEFA_FI_RENDEZVOUS_H
#define SEFA_FI_RENDEZVOUS_H

#include "protocol/receive.h"
#include "state/operation.h"

/* Tells the cookie of a CTS from that of an application's MR. No id has this bit. */
#define CTS_COOKIE (1ull << 31)

/* The receiver's side. */
void rendezvous_start(struct receive *receive);
void rendezvous_take_write(struct endpoint *endpoint, uint64_t cookie, size_t length);
void rendezvous_take_data(struct peer *peer, const struct packet *packet);
/* For an RTS that has been matched already. */
void rendezvous_take_push(struct peer *peer, const struct packet *packet);
/* Whether a message has had its last CTS, so that its send can complete without us. */
bool rendezvous_is_finishing(const struct peer *peer);
void rendezvous_abandon(struct peer *peer, int err);

/* The sender's. */
void rendezvous_take_cts(struct peer *peer, const struct packet *packet);
/* Sends the bytes of an injected RTS without waiting for a CTS. */
void rendezvous_push(struct operation *operation);

#endif /* SEFA_FI_RENDEZVOUS_H */
