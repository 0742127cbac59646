// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/rtnetlink.h>
#include <net/l3mdev.h>

#include "join.h"
#include "socket.h"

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
	/* Pairs with renew_route(): a route of this generation has seen the change. */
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
