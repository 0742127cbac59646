/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Packets to the port. Every call needs bottom halves off, and RCU. */
#ifndef SEFA_NIC_LINK_TRANSMIT_H
#define SEFA_NIC_LINK_TRANSMIT_H

#include "peer.h"

/* The most batches, to all peers together, that one call sends. */
#define SEFA_SEND_BUDGET 32

/*
 * Sends what the connection has to send, sets its timer, and drops its lock. Returns
 * the number of batches. Past the budget, it leaves the rest to the peer's work item.
 */
u32 sefa_peer_transmit(struct sefa_peer *peer, u64 now, u32 budget)
	__releases(&peer->lock);
/* The same, for a task that has turned bottom halves off only once. They run between batches. */
u32 sefa_peer_transmit_in_task(struct sefa_peer *peer, u64 now, u32 budget)
	__releases(&peer->lock);
void sefa_send_reply(struct sefa_nic *nic, const struct in6_addr *to,
		     const struct srd_reply *reply);
/* The route must be current. NULL for lack of memory. */
struct sefa_gso *sefa_build_reply(const struct srd_reply *reply, const struct sefa_route *route);

int sefa_transmit_init(void);
void sefa_transmit_exit(void);

#endif /* SEFA_NIC_LINK_TRANSMIT_H */
