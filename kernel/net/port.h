/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A netdev as the NIC sees it: one address, a UDP port, and up, down or gone. */
#ifndef SEFA_NET_PORT_H
#define SEFA_NET_PORT_H

#include <linux/netdevice.h>
#include <linux/seqlock.h>
#include <linux/workqueue.h>

#include "gid.h"

struct sefa_port {
	struct sefa_nic *nic;
	const struct sefa_port_ops *ops;
	unsigned long give_up; /* jiffies; how long a lost address that is in use stays the GID */
	struct blocking_notifier_head listeners; /* the address or the state may have changed */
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

/* Under RCU. NULL once it has gone. */
static inline struct net_device *sefa_port_netdev(const struct sefa_port *port)
{
	return READ_ONCE(port->gone) ? NULL : port->netdev;
}

/* Has the netdev read again, and the listeners called, soon. */
static inline void sefa_port_announce(struct sefa_port *port)
{
	mod_delayed_work(system_long_wq, &port->refresh, 0);
}

struct in6_addr sefa_port_pinned(const struct sefa_port *port);
bool sefa_port_has_address(const struct sefa_port *port, const struct in6_addr *other);

#endif /* SEFA_NET_PORT_H */
