/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What follows when work to a peer fails. All that is under way with it ends in errors, and it is
 * owed a RESET, which has it do the same. Once that has arrived, the two start afresh.
 */
#ifndef SEFA_FI_RECOVERY_H
#define SEFA_FI_RECOVERY_H

#include "protocol/slot.h"

/* Ends all that waits for the peer with an error. */
void recovery_abandon_peer(struct peer *peer, int err, int device_status);
/* Abandons it and owes it a RESET. FI_ECONNREFUSED means that its incarnation has ended. */
void recovery_fail_peer(struct peer *peer, int err, int device_status);
/* The endpoint that had its address has closed. A service may come back as another. */
void recovery_end_incarnation(struct peer *peer, int err, int device_status);
void recovery_take_reset(struct peer *peer, const struct packet *packet);

/*
 * Makes the peer's slots stale, and fails the operations of its packets and CTS writes. If err is 0
 * they end as the device says instead, and still not ahead of an earlier packet.
 */
void recovery_disown_slots(struct peer *peer, int err, int device_status);
void recovery_free_stale_packets(struct peer *peer);

#endif /* SEFA_FI_RECOVERY_H */
