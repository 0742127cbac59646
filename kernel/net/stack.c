// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/if_arp.h>
#include <linux/if_macvlan.h>
#include <linux/rtnetlink.h>
#include <net/l3mdev.h>

#include "port.h"
#include "socket.h"
#include "stack.h"

u32 sefa_stacks_generation __read_mostly;

static LIST_HEAD(stacks); /* under RTNL */

static void close_stack(struct sefa_stack *stack)
{
	list_del(&stack->node);
	sefa_sockets_close(stack);
	kfree(stack);
}

static void sweep_work(struct work_struct *work);
static DECLARE_DELAYED_WORK(sweeper, sweep_work);

/* Closes the stacks that have no port, and owe nobody an answer. */
static void sweep(void)
{
	unsigned long now = jiffies, wait = MAX_JIFFY_OFFSET;
	struct sefa_stack *stack, *next;

	ASSERT_RTNL();
	list_for_each_entry_safe(stack, next, &stacks, node) {
		if (!list_empty(&stack->ports))
			continue;
		if (time_before(now, stack->linger_until))
			wait = min(wait, stack->linger_until - now);
		else
			close_stack(stack);
	}
	if (wait != MAX_JIFFY_OFFSET)
		mod_delayed_work(system_long_wq, &sweeper, wait);
}

static void sweep_work(struct work_struct *work)
{
	rtnl_lock();
	sweep();
	rtnl_unlock();
}

static struct sefa_stack *find_stack(const struct net *net, int vrf)
{
	struct sefa_stack *stack;

	ASSERT_RTNL();
	list_for_each_entry(stack, &stacks, node)
		if (net_eq(stack->net, net) && stack->vrf == vrf)
			return stack;
	return NULL;
}

static struct sefa_stack *open_stack(const struct sefa_port *port, int vrf)
{
	struct sefa_stack *stack = kzalloc(sizeof(*stack), GFP_KERNEL);
	int err;

	if (!stack)
		return ERR_PTR(-ENOMEM);
	stack->net = dev_net(port->netdev);
	stack->vrf = vrf;
	stack->ops = port->ops;
	stack->linger_until = jiffies;
	INIT_LIST_HEAD(&stack->ports);
	err = sefa_sockets_open(stack, port->netdev);
	if (err) {
		kfree(stack);
		return ERR_PTR(err);
	}
	list_add(&stack->node, &stacks);
	return stack;
}

static void set_stack(struct sefa_port *port, struct sefa_stack *stack)
{
	rcu_assign_pointer(port->stack, stack);
	/* Pairs with sefa_route_refresh(): a route of this generation has seen the change. */
	smp_store_release(&sefa_stacks_generation, sefa_stacks_generation + 1);
}

static void remove_port(struct sefa_port *port)
{
	list_del_rcu(&port->sibling);
	set_stack(port, NULL);
	synchronize_net();
}

int sefa_stack_join(struct sefa_port *port)
{
	struct sefa_stack *stack = rtnl_dereference(port->stack);
	int err, vrf = l3mdev_master_ifindex(port->netdev);
	bool is_tunnel = sefa_netdev_is_tunnel(port->netdev);

	if (is_tunnel && !port->tether) {
		err = sefa_socket_tether(port->netdev, &port->tether);
		if (err) {
			sefa_stack_leave(port, 0);
			return err;
		}
	}
	if (is_tunnel != port->is_tunnel) {
		/* Pairs with renew_route(), which needs the tether. */
		smp_store_release(&port->is_tunnel, is_tunnel);
		set_stack(port, stack);
	}
	if (stack && stack->vrf == vrf)
		return 0;
	sefa_stack_leave(port, 0);
	stack = find_stack(dev_net(port->netdev), vrf) ?: open_stack(port, vrf);
	if (IS_ERR(stack))
		return PTR_ERR(stack);
	list_add_tail_rcu(&port->sibling, &stack->ports);
	set_stack(port, stack);
	return 0;
}

void sefa_stack_leave(struct sefa_port *port, unsigned long linger)
{
	struct sefa_stack *stack = rtnl_dereference(port->stack);

	if (!stack)
		return;
	if (time_before(stack->linger_until, jiffies + linger))
		stack->linger_until = jiffies + linger;
	remove_port(port);
	sweep();
}

void sefa_stacks_netdev_gone(struct net_device *netdev)
{
	struct net *net = dev_net(netdev);
	struct sefa_stack *stack = find_stack(net, netdev == net->loopback_dev ? 0 :
										 netdev->ifindex);
	struct sefa_port *port, *next;

	if (!stack)
		return;
	/* Those whose netdevs stay are about to be refreshed, and then join another. */
	list_for_each_entry_safe(port, next, &stack->ports, sibling)
		remove_port(port);
	close_stack(stack);
}

void sefa_stacks_exit(void)
{
	cancel_delayed_work_sync(&sweeper);
	WARN_ON(!list_empty(&stacks));
}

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
