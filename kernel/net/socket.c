// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The receiving UDP sockets.
 *
 * An encap_rcv is the quickest way in, but the stack cuts every GRO batch up again
 * for it. So each address family has a SO_REUSEPORT group, whose program gives what
 * is short to a socket with an encap_rcv. What is long goes to one without: it is
 * queued as usual, and taken off the queue at once.
 *
 * They are bound to no netdev, or in a VRF to its master. GRO looks a socket up by
 * the lowest netdev, and would miss one that was bound to a VLAN, bond or bridge.
 */
#include <linux/filter.h>
#include <linux/icmp.h>
#include <linux/icmpv6.h>
#include <net/inet_ecn.h>
#include <net/route.h>
#include <net/sock_reuseport.h>
#include <net/udp.h>
#include <net/udp_tunnel.h>

#include "../compat.h"
#include "route.h"
#include "socket.h"

/* Enough of what an ICMP error quotes to hold a control packet. */
#define QUOTED_BYTES 32U
/* The most GRO batches that one call takes off a queue. */
#define GRO_PER_CALL 4
/* Of UDP payload. Up to here it is seldom a batch. */
#define LONGEST_UNQUEUED ETH_DATA_LEN

/* Returns false for an IPv6 header that poses as IPv4. */
static bool read_addresses(const struct sk_buff *skb, struct in6_addr *from, struct in6_addr *to)
{
	if (ip_hdr(skb)->version == 4) {
		ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, from);
		ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, to);
		return true;
	}
	*from = ipv6_hdr(skb)->saddr;
	*to = ipv6_hdr(skb)->daddr;
	return !ipv6_addr_v4mapped(from) && !ipv6_addr_v4mapped(to);
}

static noinline void deliver_to_nobody(const struct sefa_stack *stack, struct sefa_gro *gro,
				       const struct in6_addr *to, int ifindex)
{
	struct sefa_port *witness = sefa_stack_port_on(stack, ifindex);
	struct sefa_route back = { .from = *to, .to = gro->from };

	if (witness)
		stack->ops->dropped(witness->nic, SEFA_PORT_DROP_ADDRESS);
	if (sefa_route_back(&back, stack, ifindex))
		stack->ops->no_port(gro, &back);
	sefa_route_release(&back);
}

/* In a VRF, ifindex is the member's; for local traffic, that of the netdev with the address. */
static void deliver(const struct sefa_stack *stack, struct sk_buff *skb, int ifindex)
{
	bool ipv4 = ip_hdr(skb)->version == 4;
	bool is_damaged = udp_lib_checksum_complete(skb);
	bool is_readable = !IS_ENABLED(CONFIG_HIGHMEM) || !skb_linearize(skb);
	struct sefa_gro gro = {
		.buffer = skb,
		.size = skb->len,
		.segment_size = skb_shinfo(skb)->gso_size ?: skb->len,
		.congested = INET_ECN_is_ce(ipv4 ? ip_hdr(skb)->tos :
						   ipv6_get_dsfield(ipv6_hdr(skb))),
	};
	struct sefa_port *port;
	struct in6_addr to;

	if (unlikely(!read_addresses(skb, &gro.from, &to)))
		return;
	port = sefa_stack_port_at(stack, &to, ifindex);
	if (unlikely(!port)) {
		if (!is_damaged && is_readable)
			deliver_to_nobody(stack, &gro, &to, ifindex);
	} else if (unlikely(is_damaged)) {
		stack->ops->dropped(port->nic, SEFA_PORT_DROP_CHECKSUM);
	} else if (unlikely(!sefa_stack_admits(stack, port, ifindex))) {
		stack->ops->dropped(port->nic, SEFA_PORT_DROP_ADDRESS);
	} else if (unlikely(!is_readable)) {
		stack->ops->dropped(port->nic, SEFA_PORT_DROP_NO_MEMORY);
	} else {
		stack->ops->receive(port->nic, &gro);
	}
}

/* The stack has dropped and counted what has a bad checksum. */
static __flatten int encap_rcv(struct sock *sk, struct sk_buff *skb)
{
	const struct sefa_stack *stack = rcu_dereference_sk_user_data(sk);

	__skb_pull(skb, sizeof(struct udphdr));
	if (likely(stack))
		deliver(stack, skb,
			ip_hdr(skb)->version == 4 ? skb_rtable(skb)->rt_iif ?: IPCB(skb)->iif :
						    IP6CB(skb)->iif);
	consume_skb(skb);
	return 0;
}

static bool has_packets(struct sock *sk)
{
	return !skb_queue_empty_lockless(&sk->sk_receive_queue) ||
	       !skb_queue_empty_lockless(&udp_sk(sk)->reader_queue);
}

/* Called once for each queued batch, so later calls take what this one leaves. */
static __flatten void data_ready(struct sock *sk)
{
	const struct sefa_stack *stack = rcu_dereference_sk_user_data(sk);
	struct sk_buff *skb;
	int i, err;

	for (i = 0; stack && i < GRO_PER_CALL && has_packets(sk); i++) {
		/* An ICMP error counts as one batch. */
		skb = skb_recv_udp(sk, MSG_DONTWAIT, &err);
		if (skb) {
			deliver(stack, skb,
				ip_hdr(skb)->version == 4 ? PKTINFO_SKB_CB(skb)->ipi_ifindex :
							    IP6CB(skb)->iif);
			consume_skb(skb);
		}
	}
}

/*
 * Returns true if the error is that the port is closed. The buffer's data start at the IP
 * header that the error quotes. The stack will note a path's MTU for the netdev that its
 * table prefers, which may not be the port's.
 */
static bool read_icmp(struct sk_buff *skb, struct net *net, int ifindex)
{
	const struct icmp6hdr *icmp6 = (const struct icmp6hdr *)skb->data - 1;
	const struct icmphdr *icmp = (const struct icmphdr *)skb->data - 1;

	if (ip_hdr(skb)->version == 4) {
		if (icmp->type == ICMP_DEST_UNREACH && icmp->code == ICMP_FRAG_NEEDED)
			ipv4_update_pmtu(skb, net, ntohs(icmp->un.frag.mtu), ifindex, IPPROTO_UDP);
		return icmp->type == ICMP_DEST_UNREACH && icmp->code == ICMP_PORT_UNREACH;
	}
	if (icmp6->icmp6_type == ICMPV6_PKT_TOOBIG)
		sefa_route_too_big(skb, net, ifindex, ntohl(icmp6->icmp6_mtu));
	return icmp6->icmp6_type == ICMPV6_DEST_UNREACH && icmp6->icmp6_code == ICMPV6_PORT_UNREACH;
}

/* No socket has our source ports, so the stack learns a path's MTU only if we claim the ICMP. */
static int claim_icmp_error(struct sock *sk, struct sk_buff *skb)
{
	const struct sefa_stack *stack = rcu_dereference_sk_user_data(sk);
	u32 offset = skb_transport_offset(skb) + sizeof(struct udphdr), size;
	struct in6_addr from, to;
	struct sefa_port *port;
	u8 quoted[QUOTED_BYTES];

	if (!stack || !read_addresses(skb, &from, &to))
		return 0;
	port = sefa_stack_port_at(stack, &from, 0);
	if (!port || !read_icmp(skb, stack->net, port->ifindex) || skb->len <= offset)
		return 0;
	size = min(skb->len - offset, QUOTED_BYTES);
	if (!skb_copy_bits(skb, offset, quoted, size))
		stack->ops->port_closed(port->nic, &to, quoted, size);
	return 0;
}

static int bind_to_port(const struct sefa_stack *stack, struct socket *socket, int family)
{
	struct sockaddr_in6 any6 = { .sin6_family = AF_INET6, .sin6_port = htons(sefa_udp_port) };
	struct sockaddr_in any4 = { .sin_family = AF_INET, .sin_port = htons(sefa_udp_port) };
	int err = sock_bindtoindex(socket->sk, stack->vrf, true);

	if (err)
		return err;
	sock_set_reuseport(socket->sk);
	if (family == AF_INET)
		return kernel_bind(socket, (void *)&any4, sizeof(any4));
	socket->sk->sk_ipv6only = true;
	return kernel_bind(socket, (void *)&any6, sizeof(any6));
}

static int open_socket(struct sefa_stack *stack, int family, bool for_short, struct socket **result)
{
	struct udp_tunnel_sock_cfg tunnel = {
		.sk_user_data = stack,
		.encap_type = 1,
		.encap_rcv = for_short ? encap_rcv : NULL,
		.encap_err_lookup = claim_icmp_error,
	};
	struct socket *socket;
	int err, on = 1, off = 0;

	err = sock_create_kern(stack->net, family, SOCK_DGRAM, IPPROTO_UDP, &socket);
	if (err)
		return err;
	*result = socket;

	/* Above half of this, the stack would call data_ready with a shared lock held. */
	sock_set_rcvbuf(socket->sk, INT_MAX / 8);
	/* Or data_ready could poll a driver from within its own poll. It fails where none can. */
	sock_setsockopt(socket, SOL_SOCKET, SO_BUSY_POLL, KERNEL_SOCKPTR(&off), sizeof(off));
	socket->sk->sk_data_ready = data_ready;
	if (family == AF_INET)
		ip_sock_set_pktinfo(socket->sk);
	setup_udp_tunnel_sock(stack->net,
			      __builtin_choose_expr(SEFA_TUNNEL_SETUP_TAKES_SOCKET, socket,
						    socket->sk), &tunnel);
	err = socket->ops->setsockopt(socket, SOL_UDP, UDP_GRO, KERNEL_SOCKPTR(&on), sizeof(on));
	return err ?: bind_to_port(stack, socket, family);
}

/* The program returns a place in the group: 0 for what is short, and else one by CPU. */
static int steer_by_length(struct sock *member, u32 nr_queues)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, LONGEST_UNQUEUED, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, SKF_AD_OFF + SKF_AD_CPU),
		BPF_STMT(BPF_ALU | BPF_MOD | BPF_K, nr_queues),
		BPF_STMT(BPF_ALU | BPF_ADD | BPF_K, 1),
		BPF_STMT(BPF_RET | BPF_A, 0),
	};
	struct bpf_prog *program;
	int err = bpf_prog_create(&program, &(struct sock_fprog_kern){ ARRAY_SIZE(code), code });

	if (err)
		return err;
	err = reuseport_attach_prog(member, program);
	if (err)
		bpf_prog_destroy(program);
	return err;
}

/* A socket's place in its group is its turn to be bound. */
static int open_group(struct sefa_stack *stack, int family, u32 nr_queues, struct socket **group)
{
	int i, err = 0;

	for (i = 0; !err && i <= nr_queues; i++)
		err = open_socket(stack, family, !i, &group[i]);
	return err ?: steer_by_length(group[0]->sk, nr_queues);
}

int sefa_sockets_open(struct sefa_stack *stack, const struct net_device *netdev)
{
	u32 nr_queues = min_t(u32, num_possible_cpus(), SEFA_MOST_QUEUES);
	int err;

	if (!sefa_udp_port) {
		netdev_err(netdev, "sefa: the module's udp_port must not be 0\n");
		return -EINVAL;
	}
	err = open_group(stack, AF_INET, nr_queues, stack->sockets) ?:
	      open_group(stack, AF_INET6, nr_queues, stack->sockets + 1 + nr_queues);
	/* IPv6 is switched off. */
	if (err == -EAFNOSUPPORT)
		return 0;
	if (err == -EADDRINUSE)
		netdev_err(netdev,
			   "sefa: UDP port %u is taken; free it, or load the module with another udp_port\n",
			   sefa_udp_port);
	if (err)
		sefa_sockets_close(stack);
	return err;
}

void sefa_sockets_close(struct sefa_stack *stack)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(stack->sockets) && stack->sockets[i]; i++) {
		rcu_assign_sk_user_data(stack->sockets[i]->sk, NULL);
		sock_release(stack->sockets[i]);
		stack->sockets[i] = NULL;
	}
	synchronize_net();
}

int sefa_socket_tether(const struct net_device *netdev, struct socket **tether)
{
	struct socket *socket;
	int err;

	err = sock_create_kern(dev_net(netdev), ipv6_mod_enabled() ? AF_INET6 : AF_INET, SOCK_DGRAM,
			       IPPROTO_UDP, &socket);
	if (err)
		return err;
	err = sock_bindtoindex(socket->sk, netdev->ifindex, true);
	if (err)
		sock_release(socket);
	else
		*tether = socket;
	return err;
}
