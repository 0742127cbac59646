// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The receiving UDP sockets.
 *
 * They have no encap_rcv, for which the stack would cut every GRO batch up
 * again. Each packet is queued as usual, and taken off the queue at once.
 */
#include <linux/module.h>
#include <net/inet_ecn.h>
#include <net/udp.h>
#include <net/udp_tunnel.h>

#include "../compat.h"
#include "port.h"
#include "socket.h"

/* Each queued batch brings a call of its own, so a call may leave some behind. */
#define BATCHES_PER_CALL 4

ushort sefa_udp_port = 4793;
module_param_named(udp_port, sefa_udp_port, ushort, 0444);
MODULE_PARM_DESC(udp_port, "UDP destination port, the same on all hosts (default 4793)");

/* Returns false for a packet that is not for the port's own address. */
static bool read_ip_header(const struct sefa_port *port, const struct sk_buff *skb,
			   struct sefa_arrival *arrival)
{
	struct in6_addr to;

	if (ip_hdr(skb)->version == 4) {
		ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, &arrival->from);
		ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, &to);
		arrival->congested = INET_ECN_is_ce(ip_hdr(skb)->tos);
	} else {
		arrival->from = ipv6_hdr(skb)->saddr;
		to = ipv6_hdr(skb)->daddr;
		arrival->congested = INET_ECN_is_ce(ipv6_get_dsfield(ipv6_hdr(skb)));
		if (ipv6_addr_v4mapped(&arrival->from) || ipv6_addr_v4mapped(&to))
			return false;
	}
	return sefa_port_has_address(port, &to);
}

static void deliver(struct sefa_port *port, struct sk_buff *skb)
{
	struct sefa_arrival arrival;

	if (unlikely(udp_lib_checksum_complete(skb))) {
		port->ops->dropped(port, SEFA_PORT_DROP_CHECKSUM);
		return;
	}
	if (unlikely(!read_ip_header(port, skb, &arrival))) {
		port->ops->dropped(port, SEFA_PORT_DROP_ADDRESS);
		return;
	}
	if (IS_ENABLED(CONFIG_HIGHMEM) && skb_linearize(skb)) {
		port->ops->dropped(port, SEFA_PORT_DROP_NO_MEMORY);
		return;
	}
	arrival.skb = skb;
	arrival.size = skb->len;
	arrival.packet_size = skb_shinfo(skb)->gso_size ?: skb->len;
	port->ops->receive(port, &arrival);
}

static bool has_packets(struct sock *sk)
{
	return !skb_queue_empty_lockless(&sk->sk_receive_queue) ||
	       !skb_queue_empty_lockless(&udp_sk(sk)->reader_queue);
}

static void data_ready(struct sock *sk)
{
	struct sefa_port *port = rcu_dereference_sk_user_data(sk);
	struct sk_buff *skb;
	int i, err;

	for (i = 0; port && i < BATCHES_PER_CALL && has_packets(sk); i++) {
		/* An ICMP error takes one turn. */
		skb = skb_recv_udp(sk, MSG_DONTWAIT, &err);
		if (skb) {
			deliver(port, skb);
			napi_consume_skb(skb, BATCHES_PER_CALL);
		}
	}
}

/* No socket has our source ports, so the stack learns a path's MTU only if we claim the ICMP. */
static int claim_icmp_error(struct sock *sk, struct sk_buff *skb)
{
	return 0;
}

static int bind_to_port(const struct sefa_port *port, struct socket *socket, int family)
{
	struct sockaddr_in6 any6 = { .sin6_family = AF_INET6, .sin6_port = htons(sefa_udp_port) };
	struct sockaddr_in any4 = { .sin_family = AF_INET, .sin_port = htons(sefa_udp_port) };
	int err = sock_bindtoindex(socket->sk, port->ifindex, true);

	if (err)
		return err;
	sock_set_reuseport(socket->sk);
	if (family == AF_INET)
		return kernel_bind(socket, (void *)&any4, sizeof(any4));
	socket->sk->sk_ipv6only = true;
	return kernel_bind(socket, (void *)&any6, sizeof(any6));
}

static int open_socket(struct sefa_port *port, int family, struct socket **result)
{
	struct udp_tunnel_sock_cfg tunnel = {
		.sk_user_data = port,
		.encap_type = 1,
		.encap_err_lookup = claim_icmp_error,
	};
	struct socket *socket;
	int err, on = 1, off = 0;

	err = sock_create_kern(port->net, family, SOCK_DGRAM, IPPROTO_UDP, &socket);
	if (err)
		return err;
	*result = socket;

	/* Above half of this, the stack would call data_ready with a shared lock held. */
	sock_set_rcvbuf(socket->sk, INT_MAX / 8);
	/* Or data_ready could poll a driver from within its own poll. It fails where none can. */
	sock_setsockopt(socket, SOL_SOCKET, SO_BUSY_POLL, KERNEL_SOCKPTR(&off), sizeof(off));
	socket->sk->sk_data_ready = data_ready;
	sefa_tunnel_setup(port->net, socket, &tunnel);
	err = socket->ops->setsockopt(socket, SOL_UDP, UDP_GRO, KERNEL_SOCKPTR(&on), sizeof(on));
	return err ?: bind_to_port(port, socket, family);
}

int sefa_sockets_open(struct sefa_port *port)
{
	int i, err = 0;

	if (!sefa_udp_port) {
		netdev_err(port->netdev, "sefa: the module's udp_port must not be 0\n");
		return -EINVAL;
	}
	for (i = 0; !err && i < ARRAY_SIZE(port->sockets); i++) {
		err = open_socket(port, i < SEFA_PORT_SOCKETS ? AF_INET : AF_INET6,
				  &port->sockets[i]);
		/* IPv6 is switched off. */
		if (err == -EAFNOSUPPORT)
			return 0;
	}
	if (err == -EADDRINUSE)
		netdev_err(port->netdev,
			   "sefa: UDP port %u is taken; free it, or load the module with another udp_port\n",
			   sefa_udp_port);
	if (err)
		sefa_sockets_close(port);
	return err;
}

void sefa_sockets_close(struct sefa_port *port)
{
	int i;

	for (i = 0; i < ARRAY_SIZE(port->sockets) && port->sockets[i]; i++) {
		rcu_assign_sk_user_data(port->sockets[i]->sk, NULL);
		sock_release(port->sockets[i]);
		port->sockets[i] = NULL;
	}
	synchronize_net();
}
