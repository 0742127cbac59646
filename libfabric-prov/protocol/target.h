/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The target's side of RMA and atomics. Of the device's RDMA it only hears afterwards, by an
 * immediate or a NOTICE. Atomics, and RMA by sends, it carries out in the order of their packets.
 */
#ifndef SEFA_FI_TARGET_H
#define SEFA_FI_TARGET_H

#include "state/peer.h"

void target_take_immediate(struct endpoint *endpoint, uint64_t cookie, uint32_t data,
			   size_t length);
void target_take_notice(struct peer *peer, const struct packet *packet);
void target_take_write(struct peer *peer, const struct packet *packet);
void target_take_read(struct peer *peer, const struct packet *packet);
void target_take_atomic(struct peer *peer, const struct packet *packet);

#endif /* SEFA_FI_TARGET_H */
