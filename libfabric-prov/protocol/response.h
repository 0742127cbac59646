/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The RESPONSE that ends an atomic, RMA by sends, or a message that asked to be confirmed. */
#ifndef SEFA_FI_RESPONSE_H
#define SEFA_FI_RESPONSE_H

#include "state/peer.h"

/* The final response to a request. The bytes need only last for the call. */
void response_send(struct peer *peer, const struct header *request, int err, const void *bytes,
		   size_t length);
/* Reports an error in one packet of a request whose final response is still to come. */
void response_send_nak(struct peer *peer, const struct header *request, int err);
void response_take(struct peer *peer, const struct packet *packet);

#endif /* SEFA_FI_RESPONSE_H */
