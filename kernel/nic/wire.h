/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Between the transport and packet buffers. Every call needs bottom halves off, and RCU. */
#ifndef SEFA_NIC_WIRE_H
#define SEFA_NIC_WIRE_H

#include "nic.h"

/* The most batches, to all peers together, that one call sends with bottom halves off. */
#define SEFA_SEND_BUDGET 32

/*
 * Sends what the connection has to send, sets its timer, and drops its lock. Returns
 * the number of batches. Past the budget, it leaves the rest to the peer's work item.
 */
u32 sefa_peer_transmit(struct sefa_peer *peer, u64 now, u32 budget) __releases(&peer->lock);
void sefa_send_reply(struct sefa_nic *nic, const struct in6_addr *to,
		     const struct srd_reply *reply);
/* The route must be current. NULL for lack of memory. */
struct sefa_gso *sefa_build_reply(const struct srd_reply *reply, const struct sefa_route *route);
void sefa_receive(struct sefa_nic *nic, const struct sefa_gro *gro);
/* These two are described in struct sefa_port_ops. */
void sefa_receive_without_link(const struct sefa_gro *gro, const struct sefa_route *back);
void sefa_receive_unreachable(struct sefa_nic *nic, const struct in6_addr *address,
			      const u8 *quoted, u32 size);

int sefa_transmit_init(void);
void sefa_transmit_exit(void);
int sefa_receive_init(void);
void sefa_receive_exit(void);

#endif /* SEFA_NIC_WIRE_H */
