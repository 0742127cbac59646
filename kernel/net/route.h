/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The way from a port to one peer. Its user serialises the calls, in an RCU section. */
#ifndef SEFA_NET_ROUTE_H
#define SEFA_NET_ROUTE_H

#include "port.h"

struct sefa_route {
	struct dst_entry *dst;
	struct sock *tether; /* the port's, if dst leads into its tunnel */
	struct in6_addr from;
	struct in6_addr to;
	u32 cookie;
	u32 generation; /* of the stacks, when dst was found */
};

/* Makes the route current. Returns the largest UDP payload, or 0 if there is no route. */
u32 sefa_route_refresh(struct sefa_route *route, const struct sefa_port *port);
/* For an answer to what came in through a netdev. The caller has filled in both addresses. */
bool sefa_route_back(struct sefa_route *route, const struct sefa_stack *stack, int ifindex);
/* Notes the MTU of the path through the netdev, for the IPv6 packet that ICMP quotes. */
void sefa_route_too_big(struct sk_buff *quoted, struct net *net, int ifindex, u32 mtu);
void sefa_route_release(struct sefa_route *route);

/* Prepares a UDP payload for sefa_route_send(). Its source port is the first one plus path. */
void sefa_route_address(struct sefa_route *route, struct sk_buff *skb, u16 path);
/* With bottom halves off, under RCU, and with no lock held, since the stack may deliver at once. */
void sefa_route_send(struct sk_buff *skb);

#endif /* SEFA_NET_ROUTE_H */
