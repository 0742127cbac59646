/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A netdev as the NIC sees it: one address, a UDP port, and up, down or gone. */
#ifndef SEFA_NET_PORT_H
#define SEFA_NET_PORT_H

#include <linux/netdevice.h>
#include <linux/seqlock.h>
#include <linux/workqueue.h>
#include <net/ipv6.h>

#include "arrival.h"

/* Of each address family. Peers hash onto them, and so onto different queue locks. */
#define SEFA_PORT_SOCKETS 4

struct sefa_port;

enum sefa_port_drop {
	SEFA_PORT_DROP_CHECKSUM,
	SEFA_PORT_DROP_ADDRESS,
	SEFA_PORT_DROP_NO_MEMORY,
};

struct sefa_port_ops {
	/* In softirq, under RCU, on any number of CPUs at once. */
	void (*receive)(struct sefa_port *port, struct sefa_arrival *arrival);
	void (*dropped)(struct sefa_port *port, enum sefa_port_drop reason);
	/* Every route must be released now: its address or namespace is going. May sleep. */
	void (*reset)(struct sefa_port *port);
	/* The address or the state may have changed. May sleep. */
	void (*changed)(struct sefa_port *port);
};

struct sefa_port {
	const struct sefa_port_ops *ops;
	netdevice_tracker tracker;
	/* These two are valid under RCU until gone is set. */
	struct net_device *netdev;
	struct net *net;
	int ifindex;
	bool gone; /* written under RTNL */

	/* Written only by refresh. */
	seqlock_t address_lock;
	struct in6_addr address; /* IPv6 or IPv4-mapped; outlives its removal from the netdev */
	bool up;

	struct work_struct refresh;
	struct list_head node;
	struct socket *sockets[2 * SEFA_PORT_SOCKETS]; /* under RTNL */
};

extern ushort sefa_udp_port;

int sefa_port_open(struct sefa_port *port, struct net_device *netdev,
		   const struct sefa_port_ops *ops);
/* No callback runs after this. */
void sefa_port_close(struct sefa_port *port);

/* Under RCU. NULL once it has gone. */
static inline struct net_device *sefa_port_netdev(const struct sefa_port *port)
{
	return READ_ONCE(port->gone) ? NULL : port->netdev;
}

/* Has the changed callback run soon, whether or not anything has changed. */
static inline void sefa_port_announce(struct sefa_port *port)
{
	schedule_work(&port->refresh);
}

static inline struct in6_addr sefa_port_address(const struct sefa_port *port)
{
	struct in6_addr address;
	unsigned int sequence;

	do {
		sequence = read_seqbegin(&port->address_lock);
		address = port->address;
	} while (read_seqretry(&port->address_lock, sequence));
	return address;
}

static inline bool sefa_port_has_address(const struct sefa_port *port, const struct in6_addr *other)
{
	struct in6_addr own = sefa_port_address(port);

	return ipv6_addr_equal(&own, other);
}

int sefa_ports_init(void);
void sefa_ports_exit(void);

#endif /* SEFA_NET_PORT_H */
