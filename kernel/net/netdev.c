// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/inetdevice.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>

#include "join.h"
#include "netdev.h"
#include "queue.h"
#include "recycle.h"

/* Changed under both RTNL and the lock, since IPv6 address events are atomic. */
static LIST_HEAD(ports);
static DEFINE_SPINLOCK(ports_lock);

static void set_address(struct sefa_port *port, struct in6_addr *field,
			const struct in6_addr *address)
{
	write_seqlock_bh(&port->address_lock);
	*field = *address;
	write_sequnlock_bh(&port->address_lock);
}

static void read_netdev(struct sefa_port *port)
{
	struct sefa_gid_policy policy = {
		.pinned = sefa_port_pinned(port),
		.give_up = READ_ONCE(port->give_up),
	};
	struct net_device *netdev = port->netdev;
	bool has_carrier = netif_running(netdev) && netif_carrier_ok(netdev);
	unsigned long wait;

	ASSERT_RTNL();
	/* Pairs with sefa_port_less_used(). */
	smp_store_mb(port->may_move, true);
	policy.use = port->ops->gid_use(port->nic);
	wait = sefa_gid_update(&port->gid, netdev, &policy);
	WRITE_ONCE(port->may_move, port->gid.outranked);
	if (wait)
		queue_delayed_work(system_long_wq, &port->refresh, wait);
	WRITE_ONCE(port->prefix_length, port->gid.prefix_length);
	if (!sefa_port_has_address(port, &port->gid.address)) {
		set_address(port, &port->address, &port->gid.address);
		synchronize_net();
		port->ops->reset(port->nic);
	}
	WRITE_ONCE(port->has_address, port->gid.present);
	port->socket_error = sefa_stack_join(port);
	WRITE_ONCE(port->up, has_carrier && port->gid.present && !port->socket_error);
}

static void port_refresh_work(struct work_struct *work)
{
	struct sefa_port *port = container_of(to_delayed_work(work), struct sefa_port, refresh);

	rtnl_lock();
	if (!port->gone)
		read_netdev(port);
	rtnl_unlock();
	blocking_notifier_call_chain(&port->listeners, 0, NULL);
}

static void refresh_now(struct sefa_port *port)
{
	sefa_port_announce(port);
	flush_delayed_work(&port->refresh);
}

/*
 * Afterwards nothing arrives, no route is found, and nothing holds the netdev or its namespace.
 * The port itself may stay much longer, for a process that is stuck in a verbs command.
 */
static void stop(struct sefa_port *port, unsigned long linger)
{
	ASSERT_RTNL();
	if (port->gone)
		return;
	WRITE_ONCE(port->gone, true);
	WRITE_ONCE(port->up, false);
	sefa_stack_leave(port, linger);
	port->ops->reset(port->nic);
	if (port->tether)
		sock_release(port->tether);
	netdev_put(port->netdev, &port->tracker);
}

int sefa_port_open(struct sefa_port *port, struct net_device *netdev, struct sefa_nic *nic,
		   const struct sefa_port_ops *ops)
{
	int err = -ENODEV;

	port->nic = nic;
	port->ops = ops;
	port->netdev = netdev;
	BLOCKING_INIT_NOTIFIER_HEAD(&port->listeners);
	seqlock_init(&port->address_lock);
	INIT_DELAYED_WORK(&port->refresh, port_refresh_work);

	rtnl_lock();
	if (netdev->reg_state == NETREG_REGISTERED) {
		port->ifindex = netdev->ifindex;
		netdev_hold(netdev, &port->tracker, GFP_KERNEL);
		spin_lock_bh(&ports_lock);
		list_add(&port->node, &ports);
		spin_unlock_bh(&ports_lock);
		err = 0;
	}
	rtnl_unlock();
	if (err)
		return err;

	refresh_now(port);
	rtnl_lock();
	err = port->socket_error;
	rtnl_unlock();
	if (err)
		sefa_port_close(port, 0);
	return err;
}

void sefa_port_close(struct sefa_port *port, unsigned long linger)
{
	rtnl_lock();
	spin_lock_bh(&ports_lock);
	list_del(&port->node);
	spin_unlock_bh(&ports_lock);
	stop(port, linger);
	rtnl_unlock();
	cancel_delayed_work_sync(&port->refresh);
}

void sefa_port_pin(struct sefa_port *port, const struct in6_addr *address)
{
	set_address(port, &port->pinned, address);
	refresh_now(port);
}

static int refresh_ports_of(const struct net_device *netdev)
{
	struct sefa_port *port;

	spin_lock_bh(&ports_lock);
	list_for_each_entry(port, &ports, node)
		if (port->netdev == netdev)
			sefa_port_announce(port);
	spin_unlock_bh(&ports_lock);
	return NOTIFY_DONE;
}

static int netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);
	struct sefa_port *port;

	/* A move to another namespace looks the same, and ends the port too. */
	if (event == NETDEV_UNREGISTER) {
		list_for_each_entry(port, &ports, node)
			if (port->netdev == netdev)
				stop(port, 0);
		sefa_stacks_netdev_gone(netdev);
	}
	/* A bridge or bond may have gained or lost a tunnel. */
	if (event == NETDEV_CHANGEUPPER)
		refresh_ports_of(((struct netdev_notifier_changeupper_info *)info)->upper_dev);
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
	int err;

	sefa_recycle_init();
	err = register_netdevice_notifier(&netdev_notifier);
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
	/* This reports every netdev as gone, which ends the stacks that linger. */
	unregister_netdevice_notifier(&netdev_notifier);
	sefa_stacks_exit();
	sefa_queues_exit();
	sefa_recycle_exit();
}
