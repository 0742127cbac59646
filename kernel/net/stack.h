/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * One IP stack: a network namespace, or a VRF in one. Linux gives addresses to the
 * stack and not to a netdev, so its ports share their sockets and may use each
 * other's netdevs. A port on a tunnel uses that netdev alone, and lends it to none.
 */
#ifndef SEFA_NET_STACK_H
#define SEFA_NET_STACK_H

#include "port.h"

/* Sockets of each address family that queue packets. CPUs share one only beyond this. */
#define SEFA_MOST_QUEUES 16

/* Changed under RTNL, and read under RCU. */
struct sefa_stack {
	struct net *net;
	int vrf; /* the ifindex of its master, or 0 */
	const struct sefa_port_ops *ops;
	struct list_head ports;
	unsigned long linger_until; /* jiffies; it stays that long even with no port */
	struct socket *sockets[2 * (1 + SEFA_MOST_QUEUES)];
	struct list_head node;
};

/* Changes when a port joins or leaves any stack. */
extern u32 sefa_stacks_generation;

/* True too if it lies on a tunnel, as a VLAN or bridge may. */
bool sefa_netdev_is_tunnel(struct net_device *netdev);

/* The rest are called under RCU. */
struct sefa_port *sefa_stack_port_on(const struct sefa_stack *stack, int ifindex);
/* Of several with that address, prefers the one on the netdev, then one that still has it. */
struct sefa_port *sefa_stack_port_at(const struct sefa_stack *stack,
				     const struct in6_addr *address, int ifindex);
/* Whether other ports may send and receive through that netdev. */
bool sefa_stack_lends(const struct sefa_stack *stack, int ifindex);
/* Whether the port takes packets that came in through that netdev. */
bool sefa_stack_admits(const struct sefa_stack *stack, const struct sefa_port *port, int ifindex);

#endif /* SEFA_NET_STACK_H */
