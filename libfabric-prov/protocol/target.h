/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The target's side of RMA. With the device's RDMA it only hears of what has happened. */
#ifndef SEFA_FI_TARGET_H
#define SEFA_FI_TARGET_H

#include "state/mr.h"
#include "state/peer.h"

void target_take_immediate(struct endpoint *endpoint, uint64_t cookie, uint32_t data,
			   size_t length);
void target_take_notice(struct peer *peer, const struct packet *packet);
void target_take_write(struct peer *peer, const struct packet *packet);
void target_take_read(struct peer *peer, const struct packet *packet);

/* Whether the packet has our secret, and the endpoint has all these capabilities. */
bool target_admits(const struct peer *peer, const struct header *header, uint64_t caps);
/* Counts an access, and reports it if the header has CQ data. peer and region may be NULL. */
void target_report(struct endpoint *endpoint, const struct peer *peer, struct mr *mr, uint64_t kind,
		   const struct header *header);

#endif /* SEFA_FI_TARGET_H */
