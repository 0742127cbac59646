// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <net/addrconf.h>
#include <net/inet_ecn.h>
#include <net/ip6_fib.h>
#include <net/route.h>
#include <net/udp_tunnel.h>

#include "../compat.h"
#include "route.h"

/* Larger packets gain nothing over a GSO batch, and could need too many fragments. */
#define LARGEST_MTU 9216U
#define FIRST_SOURCE_PORT 49152
#define SOURCE_PORTS 16384

/* In skb->cb. */
struct envelope {
	struct in6_addr from;
	struct in6_addr to;
	__be16 source_port;
	__be16 id;
};

static_assert(sizeof(struct envelope) <= sizeof_field(struct sk_buff, cb));

static struct dst_entry *look_up_ipv4(struct sefa_route *route, const struct sefa_port *port)
{
	struct flowi4 flow = {
		.flowi4_oif = port->ifindex,
		.flowi4_proto = IPPROTO_UDP,
		.saddr = route->from.s6_addr32[3],
		.daddr = route->to.s6_addr32[3],
		.fl4_dport = htons(sefa_udp_port),
	};
	struct rtable *table = ip_route_output_key(port->net, &flow);

	if (IS_ERR(table))
		return NULL;
	if (table->rt_flags & (RTCF_BROADCAST | RTCF_MULTICAST)) {
		ip_rt_put(table);
		return NULL;
	}
	route->cookie = 0;
	return &table->dst;
}

static struct dst_entry *look_up_ipv6(struct sefa_route *route, const struct sefa_port *port)
{
	struct flowi6 flow = {
		.flowi6_oif = port->ifindex,
		.flowi6_proto = IPPROTO_UDP,
		.saddr = route->from,
		.daddr = route->to,
		.fl6_dport = htons(sefa_udp_port),
	};
	struct dst_entry *dst;

	if (!(ipv6_addr_type(&route->to) & IPV6_ADDR_UNICAST))
		return NULL;
	dst = sefa_ip6_lookup(port->net, &flow);
	if (IS_ERR(dst))
		return NULL;
	route->cookie = rt6_get_cookie(container_of(dst, struct rt6_info, dst));
	return dst;
}

static noinline struct dst_entry *look_up(struct sefa_route *route, const struct sefa_port *port)
{
	bool ipv4 = ipv6_addr_v4mapped(&route->to);

	route->from = sefa_port_address(port);
	if (READ_ONCE(port->gone) || ipv6_addr_any(&route->from) ||
	    ipv4 != ipv6_addr_v4mapped(&route->from))
		return NULL;
	return ipv4 ? look_up_ipv4(route, port) : look_up_ipv6(route, port);
}

u32 sefa_route_refresh(struct sefa_route *route, const struct sefa_port *port)
{
	u32 mtu, headers = sizeof(struct udphdr);

	if (unlikely(!route->dst || !dst_check(route->dst, route->cookie))) {
		dst_release(route->dst);
		route->dst = look_up(route, port);
		if (!route->dst)
			return 0;
	}
	headers += ipv6_addr_v4mapped(&route->to) ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
	mtu = min(dst_mtu(route->dst), LARGEST_MTU);
	return mtu > headers ? mtu - headers : 0;
}

void sefa_route_release(struct sefa_route *route)
{
	dst_release(route->dst);
	route->dst = NULL;
}

void sefa_route_address(struct sefa_route *route, struct sk_buff *skb, u16 path)
{
	struct envelope *envelope = (struct envelope *)skb->cb;

	envelope->from = route->from;
	envelope->to = route->to;
	envelope->source_port = htons(FIRST_SOURCE_PORT + path % SOURCE_PORTS);
	/* GRO joins only packets whose ids count up. */
	envelope->id = htons(route->next_id);
	route->next_id += skb_shinfo(skb)->gso_segs ?: 1;
	skb_dst_set(skb, dst_clone(route->dst));
	/* Keeps each path on one transmit queue and one member of a bond. */
	skb_set_hash(skb, hash_32(path ^ (__force u32)route->to.s6_addr32[3], 32) ?: 1,
		     PKT_HASH_TYPE_L4);
}

/*
 * Not udp_tunnel_xmit_skb(): the packet is fresh and needs no scrubbing, and one
 * that is never fragmented needs no unpredictable id (RFC 6864).
 */
static void send_ipv4(struct sk_buff *skb, const struct envelope *envelope)
{
	__be32 from = envelope->from.s6_addr32[3], to = envelope->to.s6_addr32[3];
	struct udphdr *udp = __skb_push(skb, sizeof(*udp));
	struct dst_entry *dst = skb_dst(skb);

	skb_reset_transport_header(skb);
	*udp = (struct udphdr){
		.source = envelope->source_port,
		.dest = htons(sefa_udp_port),
		.len = htons(skb->len),
		.check = ~udp_v4_check(skb->len, from, to, 0),
	};
	*(struct iphdr *)__skb_push(skb, sizeof(struct iphdr)) = (struct iphdr){
		.version = 4,
		.ihl = sizeof(struct iphdr) / 4,
		.tos = INET_ECN_ECT_0,
		.id = envelope->id,
		.frag_off = htons(IP_DF),
		.ttl = ip4_dst_hoplimit(dst),
		.protocol = IPPROTO_UDP,
		.saddr = from,
		.daddr = to,
	};
	skb_reset_network_header(skb);
	ip_local_out(dev_net(dst->dev), NULL, skb);
}

static noinline void send_ipv6(struct sk_buff *skb, struct envelope *envelope)
{
	struct dst_entry *dst = skb_dst(skb);

	/* The helper takes the route's reference as an argument. */
	skb->_skb_refdst = 0;
	/* It asks for checksum offload itself, except on a batch. */
	if (!skb_is_gso(skb))
		skb->ip_summed = CHECKSUM_NONE;
	sefa_udp6_xmit(dst, NULL, skb, NULL, &envelope->from, &envelope->to, INET_ECN_ECT_0,
		       ip6_dst_hoplimit(dst), 0, envelope->source_port, htons(sefa_udp_port),
		       false);
}

void sefa_route_send(struct sk_buff *skb)
{
	struct envelope envelope = *(struct envelope *)skb->cb;

	*(struct envelope *)skb->cb = (struct envelope){};
	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb_headroom(skb) - sizeof(struct udphdr);
	skb->csum_offset = offsetof(struct udphdr, check);
	if (ipv6_addr_v4mapped(&envelope.to))
		send_ipv4(skb, &envelope);
	else
		send_ipv6(skb, &envelope);
}
