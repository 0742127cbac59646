// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Follows each port's netdev: its address, its state and its end. */
#include <linux/inetdevice.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>

#include "port.h"
#include "socket.h"

/* Changed under both RTNL and the lock, since IPv6 address events are atomic. */
static LIST_HEAD(ports);
static DEFINE_SPINLOCK(ports_lock);

enum address_rank {
	RANK_NONE,
	RANK_LINK_LOCAL,
	RANK_TEMPORARY,
	RANK_IPV6,
	RANK_IPV4,
};

struct address_choice {
	const struct in6_addr *in_use;
	struct in6_addr best;
	enum address_rank rank;
};

/* Among equals the address in use stays, because a change ends all connections. */
static void consider(struct address_choice *choice, const struct in6_addr *address,
		     enum address_rank rank)
{
	if (rank > choice->rank ||
	    (rank == choice->rank && ipv6_addr_equal(address, choice->in_use))) {
		choice->best = *address;
		choice->rank = rank;
	}
}

static void consider_ipv4(struct address_choice *choice, struct net_device *netdev)
{
	struct in_device *inet = __in_dev_get_rcu(netdev);
	const struct in_ifaddr *entry;
	struct in6_addr mapped;

	if (!inet)
		return;
	in_dev_for_each_ifa_rcu(entry, inet) {
		ipv6_addr_set_v4mapped(entry->ifa_local, &mapped);
		consider(choice, &mapped, RANK_IPV4);
	}
}

static void consider_ipv6(struct address_choice *choice, struct net_device *netdev)
{
	struct inet6_dev *inet = __in6_dev_get(netdev);
	const struct inet6_ifaddr *entry;

	if (!inet)
		return;
	read_lock_bh(&inet->lock);
	list_for_each_entry(entry, &inet->addr_list, if_list) {
		if (entry->flags & IFA_F_DADFAILED)
			continue;
		if (ipv6_addr_type(&entry->addr) & IPV6_ADDR_LINKLOCAL)
			consider(choice, &entry->addr, RANK_LINK_LOCAL);
		else
			consider(choice, &entry->addr,
				 entry->flags & IFA_F_TEMPORARY ? RANK_TEMPORARY : RANK_IPV6);
	}
	read_unlock_bh(&inet->lock);
}

/* Returns true if the address changed. */
static bool read_netdev(struct sefa_port *port)
{
	struct address_choice choice = { .in_use = &port->address };
	struct net_device *netdev;

	rcu_read_lock();
	netdev = sefa_port_netdev(port);
	if (netdev) {
		consider_ipv4(&choice, netdev);
		consider_ipv6(&choice, netdev);
	}
	WRITE_ONCE(port->up, choice.rank && netif_running(netdev) && netif_carrier_ok(netdev));
	rcu_read_unlock();
	if (!choice.rank || ipv6_addr_equal(&choice.best, &port->address))
		return false;
	write_seqlock_bh(&port->address_lock);
	port->address = choice.best;
	write_sequnlock_bh(&port->address_lock);
	return true;
}

static void refresh(struct work_struct *work)
{
	struct sefa_port *port = container_of(work, struct sefa_port, refresh);

	if (read_netdev(port)) {
		synchronize_net();
		port->ops->reset(port);
	}
	port->ops->changed(port);
}

/*
 * Afterwards nothing arrives, no route is found, and nothing holds the netdev or its namespace.
 * The port itself may stay much longer, for a process that is stuck in a verbs command.
 */
static void stop(struct sefa_port *port)
{
	ASSERT_RTNL();
	if (port->gone)
		return;
	WRITE_ONCE(port->gone, true);
	sefa_sockets_close(port);
	port->ops->reset(port);
	netdev_put(port->netdev, &port->tracker);
}

int sefa_port_open(struct sefa_port *port, struct net_device *netdev,
		   const struct sefa_port_ops *ops)
{
	int err = -ENODEV;

	port->ops = ops;
	port->netdev = netdev;
	seqlock_init(&port->address_lock);
	INIT_WORK(&port->refresh, refresh);

	rtnl_lock();
	if (netdev->reg_state == NETREG_REGISTERED) {
		port->net = dev_net(netdev);
		port->ifindex = netdev->ifindex;
		err = sefa_sockets_open(port);
	}
	if (!err) {
		netdev_hold(netdev, &port->tracker, GFP_KERNEL);
		spin_lock_bh(&ports_lock);
		list_add(&port->node, &ports);
		spin_unlock_bh(&ports_lock);
	}
	rtnl_unlock();
	if (err)
		return err;

	schedule_work(&port->refresh);
	flush_work(&port->refresh);
	return 0;
}

void sefa_port_close(struct sefa_port *port)
{
	rtnl_lock();
	spin_lock_bh(&ports_lock);
	list_del(&port->node);
	spin_unlock_bh(&ports_lock);
	stop(port);
	rtnl_unlock();
	cancel_work_sync(&port->refresh);
}

static int refresh_ports_of(const struct net_device *netdev)
{
	struct sefa_port *port;

	spin_lock_bh(&ports_lock);
	list_for_each_entry(port, &ports, node)
		if (port->netdev == netdev)
			schedule_work(&port->refresh);
	spin_unlock_bh(&ports_lock);
	return NOTIFY_DONE;
}

static int netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);
	struct sefa_port *port;

	/* A move to another namespace looks the same, and ends the port too. */
	if (event == NETDEV_UNREGISTER)
		list_for_each_entry(port, &ports, node)
			if (port->netdev == netdev)
				stop(port);
	return refresh_ports_of(netdev);
}

static int ipv4_event(struct notifier_block *block, unsigned long event, void *address)
{
	return refresh_ports_of(((struct in_ifaddr *)address)->ifa_dev->dev);
}

static int ipv6_event(struct notifier_block *block, unsigned long event, void *address)
{
	return refresh_ports_of(((struct inet6_ifaddr *)address)->idev->dev);
}

static struct notifier_block netdev_notifier = { .notifier_call = netdev_event };
static struct notifier_block ipv4_notifier = { .notifier_call = ipv4_event };
static struct notifier_block ipv6_notifier = { .notifier_call = ipv6_event };

int __init sefa_ports_init(void)
{
	int err = register_netdevice_notifier(&netdev_notifier);

	if (err)
		return err;
	/* These fail only for a block that is already registered. */
	register_inetaddr_notifier(&ipv4_notifier);
	register_inet6addr_notifier(&ipv6_notifier);
	return 0;
}

void sefa_ports_exit(void)
{
	unregister_inet6addr_notifier(&ipv6_notifier);
	unregister_inetaddr_notifier(&ipv4_notifier);
	unregister_netdevice_notifier(&netdev_notifier);
}
