// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "wire.h"

#include <linux/mutex.h>
#include <linux/random.h>
#include <linux/sizes.h>
#include <nic/nic.h>

#define MAX_NETDEVS 8
#define IPV4_AND_UDP_HEADERS 28
#define LONGEST_DELAY_NS (2 * NSEC_PER_MSEC)
#define FULL_QUEUE_ODDS 8
/* As a NIC's receive queues. */
#define RECEIVING_THREADS 3

struct sefa_port {
	struct wire_netdev *netdev;
	struct sefa_nic *nic;
};

struct wire_netdev {
	u32 host;
	u32 mtu;
	struct in6_addr address;

	struct mutex lock; /* for changes to both */
	struct sefa_port *port; /* read under RCU; NULL with no links */
	u32 links;

	struct sefa_gso *waiting; /* to be joined, on its way here */
};

/* Allocated, so that the sanitizers find a route that is not released. */
struct dst_entry {
	u32 payload;
};

struct sefa_gso {
	struct shim_job arrival;
	struct in6_addr from, to;
	u32 size;
	u32 segment_size;
	u32 block_size; /* the receiver finds no more bytes together */
	u8 bytes[];
};

static struct wire_options options;
static struct wire_netdev netdevs[MAX_NETDEVS];
static u32 nr_netdevs;
static struct shim_queue *in_flight;
static __thread struct shim_queue *own_in_flight;
static atomic_t nr_joined;

static struct wire_netdev *find_netdev(const struct in6_addr *address)
{
	u32 index = address->s6_addr[15] - 1;

	return index < nr_netdevs ? &netdevs[index] : NULL;
}

struct wire_netdev *wire_add_netdev(u32 host, u32 mtu)
{
	struct wire_netdev *netdev = &netdevs[nr_netdevs++];

	shim_assert(nr_netdevs <= MAX_NETDEVS);
	*netdev = (struct wire_netdev){
		.host = host,
		.mtu = mtu,
		.address.s6_addr = { [10] = 0xff, 0xff, 192, 0, 2, nr_netdevs },
	};
	return netdev;
}

struct in6_addr wire_address(const struct wire_netdev *netdev)
{
	return netdev->address;
}

/* Ports */

struct sefa_nic *wire_attach(struct wire_netdev *netdev, u32 give_up_s)
{
	struct sefa_port *port;

	mutex_lock(&netdev->lock);
	port = netdev->port;
	if (!netdev->links++) {
		port = kzalloc(sizeof(*port), GFP_KERNEL);
		port->netdev = netdev;
		port->nic = sefa_nic_create(port, "engine");
		rcu_assign_pointer(netdev->port, port);
	}
	sefa_nic_set_give_up(port->nic, give_up_s);
	mutex_unlock(&netdev->lock);
	return port->nic;
}

void wire_detach(struct wire_netdev *netdev)
{
	mutex_lock(&netdev->lock);
	if (!--netdev->links) {
		struct sefa_port *port = netdev->port;

		sefa_nic_say_goodbye(port->nic);
		WRITE_ONCE(netdev->port, NULL);
		synchronize_net();
		sefa_nic_port_ops.reset(port->nic);
		sefa_nic_destroy(port->nic);
		kfree(port);
	}
	mutex_unlock(&netdev->lock);
}

void wire_reset_port(struct wire_netdev *netdev)
{
	mutex_lock(&netdev->lock);
	sefa_nic_port_ops.reset(netdev->port->nic);
	mutex_unlock(&netdev->lock);
}

struct in6_addr sefa_port_address(const struct sefa_port *port)
{
	return port->netdev->address;
}

bool sefa_port_is_addressed(const struct sefa_port *port)
{
	return port->netdev;
}

struct sefa_nic *sefa_port_neighbour(const struct sefa_port *port, const struct in6_addr *gid)
{
	struct wire_netdev *netdev = find_netdev(gid);

	if (!netdev || netdev->host != port->netdev->host)
		return NULL;
	port = rcu_dereference(netdev->port);
	return port ? port->nic : NULL;
}

/* No other address waits, but the host would ask. */
void sefa_port_less_used(struct sefa_port *port)
{
	sefa_nic_port_ops.gid_use(port->nic);
}

u32 sefa_route_refresh(struct sefa_route *route, const struct sefa_port *port)
{
	shim_assert(shim_task.rcu_depth);
	if (!route->dst) {
		route->dst = kmalloc(sizeof(*route->dst), GFP_ATOMIC);
		if (!route->dst)
			return 0;
		route->dst->payload = port->netdev->mtu - IPV4_AND_UDP_HEADERS;
		route->from = port->netdev->address;
	}
	return route->dst->payload;
}

void sefa_route_release(struct sefa_route *route)
{
	kfree(route->dst);
	route->dst = NULL;
}

/* Under stress the queue is full now and then, and has room again at once. */
bool sefa_route_is_full(struct sefa_route *route, u32 limit, struct work_struct *waiter)
{
	if (!SHIM_THREADS || !route->dst || get_random_u32_below(FULL_QUEUE_ODDS))
		return false;
	queue_work(system_highpri_wq, waiter);
	return true;
}

void sefa_route_rest(struct sefa_route *route)
{
}

/* Receiving */

bool sefa_gro_advance(struct sefa_gro_cursor *cursor)
{
	const struct sefa_gso *gso = cursor->next;

	shim_assert(cursor->block_end < gso->size);
	cursor->block = gso->bytes + cursor->block_end;
	cursor->block_start = cursor->block_end;
	cursor->block_end = min(cursor->block_start + gso->block_size, gso->size);
	return true;
}

static void arrive(struct shim_job *arrival)
{
	struct sefa_gso *gso = container_of(arrival, struct sefa_gso, arrival);
	struct sefa_gro gro = { .buffer = gso,
				.from = gso->from,
				.size = gso->size,
				.segment_size = gso->segment_size };
	struct sefa_port *port;

	local_bh_disable();
	port = rcu_dereference(find_netdev(&gso->to)->port);
	if (port)
		sefa_nic_port_ops.receive(port->nic, &gro);
	else
		sefa_nic_port_ops.no_port(&gro,
					  &(struct sefa_route){ .from = gso->to,
								.to = gso->from,
								.dst = &(struct dst_entry){} });
	local_bh_enable();
	kfree(gso);
}

bool wire_deliver(void)
{
	return shim_queue_run_one(own_in_flight ?: in_flight);
}

void wire_enter_thread(void)
{
	own_in_flight = shim_queue_create(0);
}

void wire_leave_thread(void)
{
	shim_queue_flush(own_in_flight, ~0ULL);
	shim_queue_destroy(own_in_flight);
	own_in_flight = NULL;
}

/* Sending */

struct sefa_gso *sefa_gso_alloc(u32 size, u32 segment_size)
{
	struct sefa_gso *gso = kmalloc(sizeof(*gso) + size, GFP_ATOMIC);

	lockdep_assert_in_softirq();
	shim_assert(size && size <= SEFA_GSO_MAX_SIZE);
	if (gso)
		*gso = (struct sefa_gso){
			.arrival.run = arrive,
			.size = size,
			.segment_size = segment_size,
			.block_size = SHIM_THREADS ? 1 + get_random_u32_below(SZ_32K) : SZ_32K,
		};
	return gso;
}

void *sefa_gso_block(struct sefa_gso *gso, u32 index, u32 *size)
{
	u32 start = index * gso->block_size;

	shim_assert(start < gso->size);
	*size = min(gso->block_size, gso->size - start);
	return gso->bytes + start;
}

bool sefa_gso_address(struct sefa_gso *gso, const struct sefa_route *route, u16 path)
{
	gso->from = route->from;
	gso->to = route->to;
	return route->dst;
}

void sefa_gso_free(struct sefa_gso *gso)
{
	kfree(gso);
}

static bool strikes(u32 odds)
{
	return odds && !get_random_u32_below(odds);
}

/* Sends a copy of the bytes from start to end, which are whole packets. */
static void send_part(const struct sefa_gso *gso, u32 start, u32 end, u64 due)
{
	struct sefa_gso *part = start < end ? sefa_gso_alloc(end - start, gso->segment_size) : NULL;

	if (!part)
		return;
	part->from = gso->from;
	part->to = gso->to;
	memcpy(part->bytes, gso->bytes + start, part->size);
	shim_queue_add(in_flight, &part->arrival, due, false);
}

/* Some packets in a row arrive late, or never, and perhaps on time as well. */
static void send_badly(struct sefa_gso *gso, bool late, bool on_time)
{
	u32 packets = DIV_ROUND_UP(gso->size, gso->segment_size);
	u32 first = get_random_u32_below(packets),
	    count = 1 + get_random_u32_below(packets - first);
	u32 start = first * gso->segment_size,
	    end = min(start + count * gso->segment_size, gso->size);

	send_part(gso, 0, on_time ? end : start, 0);
	send_part(gso, end, gso->size, 0);
	if (late)
		send_part(gso, start, end, ktime_get_ns() + get_random_u32_below(LONGEST_DELAY_NS));
	kfree(gso);
}

/* As through a veth, but not from within another such delivery. */
static bool deliver_at_once(struct sefa_gso *gso)
{
	static __thread bool delivering;

	if (!SHIM_THREADS || delivering || !strikes(2))
		return false;
	delivering = true;
	arrive(&gso->arrival);
	delivering = false;
	return true;
}

static bool may_join(const struct sefa_gso *first, const struct sefa_gso *second)
{
	return !memcmp(&first->from, &second->from, sizeof(first->from)) &&
	       srd_stripe_of(first->bytes) != srd_stripe_of(second->bytes) &&
	       first->size % first->segment_size == 0 &&
	       (second->size <= first->segment_size ||
		second->segment_size == first->segment_size) &&
	       first->size + second->size <= SEFA_GSO_MAX_SIZE;
}

/* As GRO does when two connections use one source port. A batch that waits in vain is lost. */
static bool join_or_wait(struct sefa_gso *gso)
{
	struct sefa_gso **place = &find_netdev(&gso->to)->waiting;
	struct sefa_gso *first = xchg(place, NULL), *both = NULL;

	if (strikes(options.join_odds)) {
		kfree(first);
		kfree(xchg(place, gso));
		return true;
	}
	if (first && may_join(first, gso))
		both = sefa_gso_alloc(first->size + gso->size, first->segment_size);
	if (!both) {
		kfree(xchg(place, first));
		return false;
	}
	both->from = gso->from;
	both->to = gso->to;
	memcpy(both->bytes, first->bytes, first->size);
	memcpy(both->bytes + first->size, gso->bytes, gso->size);
	kfree(first);
	kfree(gso);
	atomic_inc(&nr_joined);
	shim_queue_add(in_flight, &both->arrival, 0, false);
	return true;
}

u32 wire_nr_joined(void)
{
	return atomic_read(&nr_joined);
}

void sefa_gso_send(struct sefa_gso *gso)
{
	lockdep_assert_in_softirq();
	shim_assert(!shim_task.spinlocks);
	if (options.join_odds && join_or_wait(gso))
		return;
	if (strikes(options.loss_odds))
		send_badly(gso, false, false);
	else if (strikes(options.copy_odds))
		send_badly(gso, true, true);
	else if (strikes(options.delay_odds))
		send_badly(gso, true, false);
	else if (!deliver_at_once(gso))
		shim_queue_add(own_in_flight ?: in_flight, &gso->arrival, 0, false);
}

void wire_start(struct wire_options wanted)
{
	options = wanted;
	in_flight = shim_queue_create(RECEIVING_THREADS);
}

/* An answer to a packet that finds no link draws none itself, so the wire falls silent. */
void wire_stop(void)
{
	shim_queue_flush(in_flight, ~0ULL);
	shim_queue_destroy(in_flight);
	while (nr_netdevs)
		kfree(netdevs[--nr_netdevs].waiting);
}
