/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finding a service's present life.
 *
 * A service's address is only a name: a QP with a chosen number and a well-known qkey, which
 * serves one RDMA read, of the address that the endpoint really has. That one is random, like any
 * other. So the device refuses whatever was meant for an earlier life, even if it was already
 * on its way.
 */
#ifndef SEFA_FI_LOOKUP_H
#define SEFA_FI_LOOKUP_H

#include "state/endpoint.h"

static inline bool peer_is_service(const struct peer *peer)
{
	return peer->address.qkey == WIRE_SERVICE_QKEY && !peer->endpoint->unreliable;
}

/* The application is about to start an operation. */
void lookup_before_request(struct peer *peer);
/* Does nothing if a lookup is under way, or there is no room for one. */
void outbox_lookup(struct peer *peer);
/* Frees the slot. */
void lookup_ended(struct slot *slot, int err, int device_status);
/* A packet has come from this life of the service. False if it is to be dropped. */
bool lookup_admits(struct peer *peer, uint16_t qp_number, const struct header *header);

#endif /* SEFA_FI_LOOKUP_H */
