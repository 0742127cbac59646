// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The host's own queue: how much of a route's data waits there, and as which flow.
 *
 * A meter is a socket that only owns packets, as tun's does. A destructor of our own would do
 * less: it is lost when a qdisc cuts a batch up, while a socket's charge moves to the parts.
 */
#include <linux/wait_bit.h>
#include <net/inet_sock.h>
#include <net/sch_generic.h>

#include "queue.h"

struct meter {
	/* Some of IP's error paths take any packet's owner for one of these. */
	struct inet_sock inet;
	struct work_struct __rcu *waiter;
	u32 limit;
};

/* It has no owner, or a peer's reads could keep the module loaded. See sefa_queues_exit(). */
static struct proto meter_protocol = {
	.name = "sefa",
	.obj_size = sizeof(struct meter),
};

static atomic_t nr_meters;

static struct meter *meter_of(struct sock *sock)
{
	return container_of(sock, struct meter, inet.sk);
}

static bool has_qdisc(const struct net_device *netdev)
{
	return rcu_dereference_bh(netdev_get_tx_queue(netdev, 0)->qdisc)->enqueue;
}

/* A VLAN, bond or bridge has no queue of its own, but the netdevs below it have. */
static bool has_lower(const struct net_device *netdev)
{
	return !list_empty(&netdev->adj_list.lower);
}

static bool is_full(struct meter *meter)
{
	return sk_wmem_alloc_get(&meter->inet.sk) >= READ_ONCE(meter->limit);
}

/* A packet has left. This runs in any context, perhaps under the qdisc's or the peer's lock. */
static void meter_write_space(struct sock *sock)
{
	struct meter *meter = meter_of(sock);
	struct work_struct *waiter;

	/* Pairs with sefa_route_is_full(): one of the two sees the other's change. */
	smp_mb__after_atomic();
	if (!rcu_access_pointer(meter->waiter) || is_full(meter))
		return;
	rcu_read_lock();
	waiter = unrcu_pointer(xchg(&meter->waiter, NULL));
	if (waiter)
		queue_work(system_highpri_wq, waiter);
	rcu_read_unlock();
}

static void meter_destruct(struct sock *sock)
{
	if (atomic_dec_and_test(&nr_meters))
		wake_up_var(&nr_meters);
}

/* It may outlast the route's namespace, in a queue beyond a veth. */
static struct sock *create_meter(void)
{
	struct sock *sock =
		sk_alloc(&init_net, AF_UNSPEC, GFP_ATOMIC | __GFP_NOWARN, &meter_protocol, true);

	if (!sock)
		return NULL;
	sock_init_data(NULL, sock);
	sock_set_flag(sock, SOCK_RCU_FREE);
	sock->sk_write_space = meter_write_space;
	sock->sk_destruct = meter_destruct;
	atomic_inc(&nr_meters);
	return sock;
}

bool sefa_route_is_full(struct sefa_route *route, u32 limit, struct work_struct *waiter)
{
	struct meter *meter;

	if (!route->meter) {
		if (route->dst && (has_qdisc(route->dst->dev) || has_lower(route->dst->dev)))
			route->meter = create_meter();
		return false;
	}
	meter = meter_of(route->meter);
	WRITE_ONCE(meter->limit, limit);
	if (!is_full(meter))
		return false;
	rcu_assign_pointer(meter->waiter, waiter);
	/* Pairs with meter_write_space(). */
	smp_mb();
	return is_full(meter);
}

void sefa_route_rest(struct sefa_route *route)
{
	if (!route->meter)
		return;
	RCU_INIT_POINTER(meter_of(route->meter)->waiter, NULL);
	/* netem trades a delayed packet's charge for a reference. */
	sock_put(route->meter);
	route->meter = NULL;
}

/*
 * A qdisc that took each path for a flow would reorder them, and give us a share for each. So
 * they have one hash. A bond picks its member by the low bits, and fq_codel its flow by the high.
 */
static u32 flow_hash(const struct sefa_route *route, u16 path)
{
	const struct net_device *netdev = route->dst->dev;

	if (has_qdisc(netdev))
		return route->flow_hash;
	return route->flow_hash ^ (has_lower(netdev) ? path : hash_32(path, 32));
}

void sefa_queue_claim(struct sk_buff *skb, const struct sefa_route *route, u16 path)
{
	if (route->meter)
		skb_set_owner_w(skb, route->meter);
	skb_set_hash(skb, flow_hash(route, path) ?: 1, PKT_HASH_TYPE_L4);
}

/* A meter goes with its last packet, in an RCU callback that uses the module to its end. */
void sefa_queues_exit(void)
{
	wait_var_event(&nr_meters, !atomic_read(&nr_meters));
	rcu_barrier();
}
