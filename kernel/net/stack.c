// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/if_arp.h>
#include <linux/if_macvlan.h>
#include <net/l3mdev.h>

#include "stack.h"

u32 sefa_stacks_generation __read_mostly;

static bool has_kind(const struct net_device *netdev, const char *const *kinds, size_t count)
{
	return netdev->rtnl_link_ops &&
	       match_string(kinds, count, netdev->rtnl_link_ops->kind) >= 0;
}

static int encapsulates(struct net_device *netdev, struct netdev_nested_priv *unused)
{
	/* Those that pass for Ethernet. */
	static const char *const kinds[] = {
		"erspan", "geneve", "gretap", "ip6erspan", "ip6gretap", "macsec", "vxlan",
	};

	if (netdev->type != ARPHRD_ETHER)
		return netdev->type != ARPHRD_INFINIBAND && netdev->type != ARPHRD_LOOPBACK;
	return has_kind(netdev, kinds, ARRAY_SIZE(kinds));
}

/* A tap is a tunnel by itself. Under a bridge it is most often a virtual machine's port. */
bool sefa_netdev_is_tunnel(struct net_device *netdev)
{
	static const char *const tap[] = { "tun" };
	bool is_tunnel;

	rcu_read_lock();
	is_tunnel = encapsulates(netdev, NULL) || has_kind(netdev, tap, ARRAY_SIZE(tap)) ||
		    netdev_walk_all_lower_dev_rcu(netdev, encapsulates, NULL);
	rcu_read_unlock();
	return is_tunnel;
}

struct sefa_port *sefa_stack_port_on(const struct sefa_stack *stack, int ifindex)
{
	struct sefa_port *port;

	list_for_each_entry_rcu(port, &stack->ports, sibling)
		if (port->ifindex == ifindex)
			return port;
	return NULL;
}

struct sefa_port *sefa_stack_port_at(const struct sefa_stack *stack,
				     const struct in6_addr *address, int ifindex)
{
	struct sefa_port *port = sefa_stack_port_on(stack, ifindex), *found = NULL;

	if (likely(port && sefa_port_has_address(port, address)))
		return port;
	list_for_each_entry_rcu(port, &stack->ports, sibling)
		if (sefa_port_has_address(port, address) &&
		    (!found || !READ_ONCE(found->has_address)))
			found = port;
	return found;
}

struct sefa_nic *sefa_port_neighbour(const struct sefa_port *port, const struct in6_addr *gid)
{
	const struct sefa_stack *stack = rcu_dereference(port->stack);

	if (sefa_port_has_address(port, gid))
		return port->nic;
	if (!stack || list_is_singular(&stack->ports))
		return NULL;
	port = sefa_stack_port_at(stack, gid, 0);
	return port ? port->nic : NULL;
}

bool sefa_stack_lends(const struct sefa_stack *stack, int ifindex)
{
	const struct sefa_port *port = sefa_stack_port_on(stack, ifindex);

	return port && !READ_ONCE(port->is_tunnel);
}

/* A macvlan is on the same network as its parent, and either may answer ARP for the other. */
static const struct net_device *wire_of(const struct net_device *netdev)
{
	return netif_is_macvlan(netdev) ? macvlan_dev_real_dev(netdev) : netdev;
}

bool sefa_stack_admits(const struct sefa_stack *stack, const struct sefa_port *port, int ifindex)
{
	const struct sefa_port *lender;
	struct net_device *netdev;
	struct in6_addr address;

	if (likely(ifindex == port->ifindex))
		return true;
	if (READ_ONCE(port->is_tunnel))
		return false;
	lender = sefa_stack_port_on(stack, ifindex);
	if (lender)
		return !READ_ONCE(lender->is_tunnel);
	netdev = dev_get_by_index_rcu(stack->net, ifindex);
	if (!netdev || l3mdev_master_ifindex_rcu(netdev) != stack->vrf)
		return false;
	address = sefa_port_address(port);
	/* A port on a VRF's master stands for all of the VRF. */
	return port->ifindex == stack->vrf || wire_of(netdev) == wire_of(port->netdev) ||
	       sefa_netdev_in_subnet(netdev, &address, READ_ONCE(port->prefix_length));
}
