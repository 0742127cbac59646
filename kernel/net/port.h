/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A netdev as the NIC sees it: one address, a UDP port, and up, down or gone. */
#ifndef SEFA_NET_PORT_H
#define SEFA_NET_PORT_H

#include <linux/netdevice.h>
#include <linux/seqlock.h>
#include <linux/workqueue.h>
#include <net/ipv6.h>

#include "arrival.h"
#include "gid.h"
#include "stack.h"

struct sefa_route;

enum sefa_port_drop {
	SEFA_PORT_DROP_CHECKSUM,
	SEFA_PORT_DROP_ADDRESS,
	SEFA_PORT_DROP_NO_MEMORY,
};

/* The same for all ports. */
struct sefa_port_ops {
	/* These four run in softirq, under RCU, on any number of CPUs at once. */
	void (*receive)(struct sefa_port *port, struct sefa_arrival *arrival);
	void (*dropped)(struct sefa_port *port, enum sefa_port_drop reason);
	/* The packets are for an address that no port has. */
	void (*no_port)(struct sefa_arrival *arrival, struct sefa_route *back);
	/* ICMP says that nothing listens at the peer, and quotes the start of our payload. */
	void (*refused)(struct sefa_port *port, const struct in6_addr *peer, const u8 *quoted,
			u32 size);

	/* Fills in use and give_up. */
	void (*describe_use)(struct sefa_port *port, struct sefa_gid_policy *policy);
	/* Must release every route, and leave no packet on its way out. May sleep. */
	void (*reset)(struct sefa_port *port);
	/* The address or the state may have changed. May sleep. */
	void (*changed)(struct sefa_port *port);
};

struct sefa_port {
	const struct sefa_port_ops *ops;
	netdevice_tracker tracker;
	struct net_device *netdev; /* valid under RCU until gone is set */
	int ifindex;

	/* Written under RTNL. */
	bool gone;
	struct sefa_stack __rcu *stack; /* NULL if it has gone, or has no sockets */
	struct list_head sibling; /* in the stack */
	bool is_tunnel;
	struct socket *tether; /* once it has been a tunnel; see sefa_socket_tether() */
	int socket_error;
	struct sefa_gid gid;
	bool may_move; /* the GID, once it is no longer in use */
	bool has_address; /* the netdev has the GID just now */
	bool up;
	u8 prefix_length;

	seqlock_t address_lock; /* for both */
	struct in6_addr address; /* the GID, for readers without RTNL */
	struct in6_addr pinned;

	struct delayed_work refresh;
	struct list_head node;
};

extern ushort sefa_udp_port;

int sefa_port_open(struct sefa_port *port, struct net_device *netdev,
		   const struct sefa_port_ops *ops);
/* No callback runs for it after this. For linger jiffies, its packets still reach no_port. */
void sefa_port_close(struct sefa_port *port, unsigned long linger);
/* Makes the address the GID. With all zeroes, the port chooses. */
void sefa_port_pin(struct sefa_port *port, const struct in6_addr *address);

/* Under RCU. NULL once it has gone. */
static inline struct net_device *sefa_port_netdev(const struct sefa_port *port)
{
	return READ_ONCE(port->gone) ? NULL : port->netdev;
}

/* Has the netdev read again, and the changed callback run, soon. */
static inline void sefa_port_announce(struct sefa_port *port)
{
	mod_delayed_work(system_long_wq, &port->refresh, 0);
}

/* After what describe_use reports has gone down: a better address may be waiting for that. */
static inline void sefa_port_less_used(struct sefa_port *port)
{
	/* Pairs with read_netdev(): it sees the change, or we see that it may wait. */
	smp_mb();
	if (READ_ONCE(port->may_move))
		sefa_port_announce(port);
}

static inline struct in6_addr sefa_port_read(const struct sefa_port *port,
					     const struct in6_addr *field)
{
	struct in6_addr address;
	unsigned int sequence;

	do {
		sequence = read_seqbegin(&port->address_lock);
		address = *field;
	} while (read_seqretry(&port->address_lock, sequence));
	return address;
}

static inline struct in6_addr sefa_port_address(const struct sefa_port *port)
{
	return sefa_port_read(port, &port->address);
}

static inline struct in6_addr sefa_port_pinned(const struct sefa_port *port)
{
	return sefa_port_read(port, &port->pinned);
}

static inline bool sefa_port_has_address(const struct sefa_port *port, const struct in6_addr *other)
{
	struct in6_addr own = sefa_port_address(port);

	return ipv6_addr_equal(&own, other);
}

/* Under RCU. The port of the same stack that has the address, which may be this one; or NULL. */
static inline struct sefa_port *sefa_port_neighbour(struct sefa_port *port,
						    const struct in6_addr *address)
{
	const struct sefa_stack *stack = rcu_dereference(port->stack);

	if (sefa_port_has_address(port, address))
		return port;
	if (!stack || list_is_singular(&stack->ports))
		return NULL;
	return sefa_stack_port_at(stack, address, 0);
}

int sefa_ports_init(void);
void sefa_ports_exit(void);

#endif /* SEFA_NET_PORT_H */
