// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "../net/netdev.h"
#include "link.h"

static LIST_HEAD(linked);
static DEFINE_MUTEX(linked_lock); /* taken before RTNL */

static struct sefa_port *open_port(struct net_device *netdev, const char *name)
{
	struct sefa_port *port = kzalloc(sizeof(*port), GFP_KERNEL);
	struct sefa_nic *nic = port ? sefa_nic_create(port, name) : NULL;
	int err = nic ? sefa_port_open(port, netdev, nic, &sefa_nic_port_ops) : -ENOMEM;

	if (!err)
		return port;
	if (nic)
		sefa_nic_destroy(nic);
	kfree(port);
	return ERR_PTR(err);
}

static void close_port(struct sefa_port *port)
{
	/* A peer that misses the goodbye retries for the give-up time, and is answered so long. */
	sefa_port_close(port, sefa_nic_say_goodbye(port->nic) ? port->give_up : 0);
	sefa_nic_destroy(port->nic);
	kfree(port);
}

static struct sefa_port *find_port(const struct net_device *netdev)
{
	struct sefa_device *device;

	list_for_each_entry(device, &linked, link_node)
		if (sefa_port_netdev(device->port) == netdev)
			return device->port;
	return NULL;
}

/* Links share their connections, which must last for the longest time. False if none is left. */
static bool update_give_up(struct sefa_port *port)
{
	const struct sefa_device *device;
	u32 longest = 0;

	lockdep_assert_held(&linked_lock);
	list_for_each_entry(device, &linked, link_node)
		if (device->port == port)
			longest = max(longest, device->link.give_up_s);
	if (!longest)
		return false;
	sefa_nic_set_give_up(port->nic, longest);
	WRITE_ONCE(port->give_up, (unsigned long)longest * HZ);
	sefa_port_announce(port);
	return true;
}

int sefa_link_attach(struct sefa_device *device, struct net_device *netdev, const char *name)
{
	struct sefa_port *port;

	mutex_lock(&linked_lock);
	port = find_port(netdev) ?: open_port(netdev, name);
	if (!IS_ERR(port)) {
		device->port = port;
		device->nic = port->nic;
		list_add(&device->link_node, &linked);
		update_give_up(port);
	}
	mutex_unlock(&linked_lock);
	return PTR_ERR_OR_ZERO(port);
}

void sefa_link_detach(struct sefa_device *device)
{
	mutex_lock(&linked_lock);
	list_del(&device->link_node);
	if (!update_give_up(device->port))
		close_port(device->port);
	mutex_unlock(&linked_lock);
}

void sefa_link_set_give_up(struct sefa_device *device, u32 seconds)
{
	mutex_lock(&linked_lock);
	WRITE_ONCE(device->link.give_up_s, seconds);
	update_give_up(device->port);
	mutex_unlock(&linked_lock);
}
