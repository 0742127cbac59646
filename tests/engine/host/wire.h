/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The network half of kernel/host.h: netdevs on one wire in memory. */
#ifndef ENGINE_HOST_WIRE_H
#define ENGINE_HOST_WIRE_H

#include <host.h>

/* Each is one in so many GSO batches, or 0 for never. The fault hits some of the batch's packets.
 */
struct wire_options {
	u32 loss_odds;
	u32 copy_odds;
	u32 delay_odds; /* by up to 2 ms, so that later ones overtake */
	u32 join_odds; /* it waits for another stripe's batch, to arrive as one with that */
};

void wire_start(struct wire_options options);
/* Every NIC must have been detached. */
void wire_stop(void);

/* Before any traffic. NICs of one host can reach each other without the wire. */
struct wire_netdev *wire_add_netdev(u32 host, u32 mtu);
struct in6_addr wire_address(const struct wire_netdev *netdev);

/* As the driver's links: the first makes the netdev's NIC, and the last destroys it. */
struct sefa_nic *wire_attach(struct wire_netdev *netdev, u32 give_up_s);
void wire_detach(struct wire_netdev *netdev);
/* Ends the connections of an attached netdev, as a change of its address would. */
void wire_reset_port(struct wire_netdev *netdev);

/* Without SHIM_THREADS: delivers one batch. Returns false if none was waiting. */
bool wire_deliver(void);
/* For a second thread there. In between, it alone delivers what it sends. */
void wire_enter_thread(void);
void wire_leave_thread(void);

/* How many GRO batches have had the packets of two stripes. */
u32 wire_nr_joined(void);

#endif /* ENGINE_HOST_WIRE_H */
