/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Choosing the netdev and the next hop for a peer. All calls are under RCU. */
#ifndef SEFA_NET_ROUTE_H
#define SEFA_NET_ROUTE_H

#include "stack.h"

extern ushort sefa_udp_port;

/* For an answer to what came in through a netdev. The caller has filled in both addresses. */
bool sefa_route_back(struct sefa_route *route, const struct sefa_stack *stack, int ifindex);
/* Notes the MTU of the path through the netdev, for the IPv6 packet that ICMP quotes. */
void sefa_route_too_big(struct sk_buff *quoted, struct net *net, int ifindex, u32 mtu);

#endif /* SEFA_NET_ROUTE_H */
