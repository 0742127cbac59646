/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finding a service's present incarnation.
 *
 * A service's address is only a name: a QP with a chosen number and a well-known qkey, which
 * serves one RDMA read, of the address that the endpoint really has. That one is random, like any
 * other. So the device refuses whatever was meant for an earlier incarnation, even if it was
 * already on its way.
 */
#ifndef SEFA_FI_LOOKUP_H
#define SEFA_FI_LOOKUP_H

#include "protocol/slot.h"

/* Before an operation. Returns true if the service was idle, and is now being looked up again. */
bool lookup_if_idle(struct peer *peer);
/* Notes that the incarnation is in use, so that it is trusted for a little longer. */
void lookup_mark_used(struct peer *peer);
/* Frees the slot. */
void lookup_ended(struct slot *slot, int err, int device_status);
/* A packet has come from this QP of the service. False if it is to be dropped. */
bool lookup_admits(struct peer *peer, uint16_t qp_number, const struct header *header);

#endif /* SEFA_FI_LOOKUP_H */
