// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/module.h>
#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/l3mdev.h>
#include <net/route.h>
#include <net/udp.h>

#include "route.h"

/* Larger packets gain nothing over a GSO batch, and could need too many fragments. */
#define LARGEST_MTU 9216U

ushort sefa_udp_port = 4793;
module_param_named(udp_port, sefa_udp_port, ushort, 0444);
MODULE_PARM_DESC(udp_port, "UDP destination port, the same on all hosts (default 4793)");

/* What the routing table says. */
struct way {
	struct dst_entry *dst; /* counted; NULL if there is none */
	int prefix_length; /* 0 for a default route, and -1 if no route matched */
	bool is_local;
};

#define NO_WAY ((struct way){ .prefix_length = -1 })

/* Given a netdev and no route, IPv4 takes the peer to be on that netdev's link. */
static struct way look_up_ipv4(const struct sefa_route *route, struct net *net, int ifindex)
{
	struct flowi4 flow = {
		.flowi4_iif = LOOPBACK_IFINDEX,
		.flowi4_oif = ifindex,
		.flowi4_proto = IPPROTO_UDP,
		.saddr = route->from.s6_addr32[3],
		.daddr = route->to.s6_addr32[3],
		.fl4_dport = htons(sefa_udp_port),
	};
	struct flowi4 copy = flow;
	struct rtable *table = ip_route_output_key(net, &flow);
	struct fib_result match;

	if (IS_ERR(table))
		return NO_WAY;
	if (table->rt_flags & (RTCF_BROADCAST | RTCF_MULTICAST)) {
		ip_rt_put(table);
		return NO_WAY;
	}
	return (struct way){
		.dst = &table->dst,
		.prefix_length = fib_lookup(net, &copy, &match, 0) ? -1 : match.prefixlen,
		.is_local = table->rt_flags & RTCF_LOCAL,
	};
}

static struct way look_up_ipv6(const struct sefa_route *route, struct net *net, int ifindex)
{
	struct flowi6 flow = {
		.flowi6_oif = ifindex,
		.flowi6_proto = IPPROTO_UDP,
		.saddr = route->from,
		.daddr = route->to,
		.fl6_dport = htons(sefa_udp_port),
	};
	const struct fib6_info *match;
	const struct rt6_info *table;
	struct dst_entry *dst;
	struct way way;

	if (!(ipv6_addr_type(&route->from) & ipv6_addr_type(&route->to) & IPV6_ADDR_UNICAST))
		return NO_WAY;
	/* Without the flag, the netdev would be only a preference. */
	dst = ip6_route_output_flags(net, NULL, &flow, ifindex ? RT6_LOOKUP_F_IFACE : 0);
	if (dst->error) {
		dst_release(dst);
		return NO_WAY;
	}
	table = container_of(dst, struct rt6_info, dst);
	/* The entry itself may be an exception for this one peer. */
	match = rcu_dereference(table->from);
	way.prefix_length = match ? match->fib6_dst.plen : table->rt6i_dst.plen;
	way.is_local = table->rt6i_flags & RTF_LOCAL;
	way.dst = xfrm_lookup_route(net, dst, flowi6_to_flowi(&flow), NULL, 0);
	return IS_ERR(way.dst) ? NO_WAY : way;
}

static struct way look_up(const struct sefa_route *route, struct net *net, int ifindex)
{
	if (ipv6_addr_v4mapped(&route->to))
		return look_up_ipv4(route, net, ifindex);
	return look_up_ipv6(route, net, ifindex);
}

/* The way through one netdev, or through any member if that is a VRF's master. */
static struct way look_up_through(const struct sefa_route *route, struct net *net, int ifindex)
{
	struct way way = look_up(route, net, ifindex);

	if (!way.dst || way.is_local || way.dst->dev->ifindex == ifindex ||
	    l3mdev_master_ifindex_rcu(way.dst->dev) == ifindex)
		return way;
	dst_release(way.dst);
	return NO_WAY;
}

static bool is_link_scoped(const struct sefa_route *route)
{
	return (ipv6_addr_type(&route->from) | ipv6_addr_type(&route->to)) & IPV6_ADDR_LINKLOCAL;
}

/*
 * A port sends through its own netdev if that has a route. If not, it borrows the netdev
 * that the table names, should another port be there to lend it. Its own default route
 * yields to a more specific one, since a gateway seldom leads to a host's other networks.
 */
static void choose(struct sefa_route *route, const struct sefa_stack *stack, int ifindex,
		   bool may_borrow)
{
	struct way own = look_up_through(route, stack->net, ifindex), any = NO_WAY;

	if (!is_link_scoped(route))
		any = look_up(route, stack->net, stack->vrf);
	if (any.is_local ||
	    (may_borrow && own.prefix_length <= 0 && any.prefix_length > own.prefix_length &&
	     sefa_stack_lends(stack, any.dst->dev->ifindex)))
		swap(own, any);
	dst_release(any.dst);
	route->dst = own.dst;
	route->flow_hash = get_random_u32();
	if (route->dst && !ipv6_addr_v4mapped(&route->to))
		route->cookie = rt6_get_cookie(container_of(route->dst, struct rt6_info, dst));
}

bool sefa_route_back(struct sefa_route *route, const struct sefa_stack *stack, int ifindex)
{
	struct net_device *netdev = dev_get_by_index_rcu(stack->net, ifindex);

	if (netdev && l3mdev_master_ifindex_rcu(netdev) == stack->vrf)
		choose(route, stack, ifindex, !sefa_netdev_is_tunnel(netdev));
	return route->dst;
}

/* Not ip6_update_pmtu(), for which the netdev is only a preference. */
void sefa_route_too_big(struct sk_buff *quoted, struct net *net, int ifindex, u32 mtu)
{
	const struct ipv6hdr *header = ipv6_hdr(quoted);
	struct sefa_route route = { .from = header->saddr, .to = header->daddr };
	struct dst_entry *dst = look_up_through(&route, net, ifindex).dst;

	if (dst)
		dst->ops->update_pmtu(dst, NULL, quoted, mtu, true);
	dst_release(dst);
}

static noinline void renew_route(struct sefa_route *route, const struct sefa_port *port)
{
	const struct sefa_stack *stack;
	bool is_tunnel;

	sefa_route_release(route);
	/* Pairs with the release in join.c: a later change will be noticed. */
	route->generation = smp_load_acquire(&sefa_stacks_generation);
	route->from = sefa_port_address(port);
	stack = rcu_dereference(port->stack);
	/* Pairs with sefa_stack_join(). */
	is_tunnel = smp_load_acquire(&port->is_tunnel);
	if (stack && !ipv6_addr_any(&route->from) &&
	    ipv6_addr_v4mapped(&route->to) == ipv6_addr_v4mapped(&route->from))
		choose(route, stack, port->ifindex, !is_tunnel);
	route->tether = is_tunnel && route->dst && route->dst->dev == port->netdev ?
				port->tether->sk : NULL;
}

u32 sefa_route_refresh(struct sefa_route *route, const struct sefa_port *port)
{
	u32 mtu, headers = sizeof(struct udphdr);

	if (unlikely(!route->dst || route->generation != READ_ONCE(sefa_stacks_generation) ||
		     !dst_check(route->dst, route->cookie))) {
		renew_route(route, port);
		if (!route->dst)
			return 0;
	}
	headers += ipv6_addr_v4mapped(&route->to) ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
	mtu = min(dst_mtu(route->dst), LARGEST_MTU);
	return mtu > headers ? mtu - headers : 0;
}

void sefa_route_release(struct sefa_route *route)
{
	sefa_route_rest(route);
	dst_release(route->dst);
	route->dst = NULL;
}
