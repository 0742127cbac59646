// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The link, the peer or the device goes away under traffic. These change the cluster. */
#include "node.h"

#include <poll.h>
#include <unistd.h>

#define SIZE (16 * MIB)
/* Seconds. */
#define GIVE_UP 3

static struct node *a, *b;

static void start_read(void)
{
	memset(a->memory, 0, SIZE);
	post(a, (struct request){ IBV_WR_RDMA_READ, 0, a->memory, SIZE, 0, false, b->memory,
				  b->mr->rkey });
}

static void read_succeeds(void)
{
	on_host(0, "tc qdisc change dev host1-0 root netem rate 10gbit");
	COMPLETES(a, OK);
	CHECK(holds(a->memory, SIZE, 1));
}

/* Until read_succeeds the link is so slow that the read would take a quarter of a minute. */
static void begin_traffic(void)
{
	open_pair(&a, &b, (struct shape){ .size = SIZE });
	fill(b->memory, SIZE, 1);
	on_host(0, "tc qdisc replace dev host1-0 root netem rate 10mbit");
	start_read();
	UNTIL (__atomic_load_n(a->memory, __ATOMIC_RELAXED))
		;
}

/* For requests that are posted afterwards. */
static void set_give_up(int duration)
{
	on_host(1, "echo %d | tee /sys/class/infiniband/*/sefa/give_up >/dev/null", duration);
}

static void await_event(struct node *node, enum ibv_event_type type)
{
	struct ibv_async_event event;

	do {
		CHECK(poll(&(struct pollfd){ node->context->async_fd, POLLIN, 0 }, 1,
			   PATIENCE * 1000));
		OK(ibv_get_async_event(node->context, &event));
		ibv_ack_async_event(&event);
	} while (event.event_type != type);
}

TEST(dead_and_absent_hosts)
{
	struct node *to_nobody;
	union ibv_gid nobody;
	double began;
	int seen = 0;

	set_give_up(GIVE_UP);
	begin_traffic();
	to_nobody = node_clone(a);
	nobody = b->gid;
	nobody.raw[15] = 99;
	to_nobody->ah = make_ah(a->pd, nobody);
	on_host(0, "ip link set host2-0 nomaster");
	began = seconds();
	post_send(to_nobody, 1, 0, 8);
	for (int i = 0; i < 2; i++) {
		struct ibv_wc wc = next_completion(a);

		EQUAL(wc.vendor_err, wc.wr_id ? SEFA_STATUS_UNREACHABLE : SEFA_STATUS_UNRESPONSIVE);
		seen |= 1 << wc.wr_id;
	}
	EQUAL(seen, 3);
	CHECK(seconds() - began >= GIVE_UP);
	stays_quiet(a);
	set_give_up(PATIENCE);
	on_host(0, "ip link set host2-0 master br0");
	start_read();
	read_succeeds();
}

TEST(the_netdev_goes_down_is_renamed_and_comes_up)
{
	struct ibv_port_attr port;

	begin_traffic();
	on_host(2, "ip link set eth0 down");
	await_event(b, IBV_EVENT_PORT_ERR);
	OK(ibv_query_port(b->context, 1, &port));
	EQUAL(port.state, IBV_PORT_DOWN);
	on_host(2, "ip link set eth0 name other0; ip link set other0 up");
	await_event(b, IBV_EVENT_PORT_ACTIVE);
	read_succeeds();
	on_host(2, "grep -qx other0 /sys/class/infiniband/*/sefa/netdev");
}

TEST(the_mtu_shrinks)
{
	begin_traffic();
	on_host(2, "ip link set eth0 mtu 1280");
	read_succeeds();
}

TEST(the_path_mtu_falls_to_the_least_that_icmp_can_cause)
{
	begin_traffic();
	on_host(2, "ip route add 192.0.2.1 dev eth0 mtu 552");
	read_succeeds();
}

/* Only the receiver's link shrinks, so the sender's large packets vanish without a word. */
TEST(an_mtu_black_hole_opens)
{
	begin_traffic();
	on_host(1, "ip link set eth0 mtu 1500");
	on_host(2, "ethtool -K eth0 tso off tx-udp-segmentation off");
	read_succeeds();
}

TEST(one_direction_is_blocked_for_a_while)
{
	begin_traffic();
	on_host(0, "tc qdisc replace dev host2-0 root netem loss 100%%; sleep 3;"
		   "tc qdisc delete dev host2-0 root");
	read_succeeds();
}

TEST(a_firewall_drops_one_direction_and_is_mended)
{
	set_give_up(GIVE_UP);
	begin_traffic();
	on_host(2, "nft 'add table inet wall; add chain inet wall out { type filter hook output "
		   "priority 0; }; add rule inet wall out udp dport 4793 drop'");
	COMPLETES(a, UNRESPONSIVE);
	set_give_up(PATIENCE);
	on_host(2, "nft delete table inet wall");
	start_read();
	read_succeeds();
}

TEST(the_address_changes)
{
	begin_traffic();
	on_host(1, "ip address flush dev eth0 scope global; ip address add 192.0.2.77/24 dev eth0");
	COMPLETES(a, REMOTE_ABORT);
	await_event(a, IBV_EVENT_CLIENT_REREGISTER);
	UNTIL (!ibv_query_gid(a->context, 1, 0, &a->gid) && a->gid.raw[15] == 77)
		usleep(1000);
	node_aim(b, a);
	start_read();
	read_succeeds();
}

TEST(the_peer_restarts_on_the_same_qp_number)
{
	uint32_t number;

	begin_traffic();
	number = b->qp->qp_num;
	/* Silent first, or the read could be refused as the region goes, before the NIC does. */
	on_host(2,
		"name=$(ls /sys/class/infiniband);"
		"echo 1 >/sys/class/infiniband/$name/sefa/fault_unresponsive;"
		"rdma link delete $name;"
		"rdma link add $name type %s netdev eth0; sefa-on 0 rdma dev set $name netns host2",
		b->native ? "sefa" : "efa");
	await_event(b, IBV_EVENT_DEVICE_FATAL);
	COMPLETES(a, REMOTE_ABORT);
	b = node_open(b->shape);
	EQUAL(b->qp->qp_num, number);
	node_aim(b, a);
	fill(b->memory, SIZE, 1);
	start_read();
	read_succeeds();
}

static void device_goes(const char *command)
{
	begin_traffic();
	on_host(1, "%s", command);
	await_event(a, IBV_EVENT_DEVICE_FATAL);
	UNTIL (process_status("VmPin") == SIZE / KIB)
		usleep(1000);
	/* The rings are still there, and harmless; they keep the module in. */
	ibv_wr_start(a->qp_ex);
	build(a, (struct request){ IBV_WR_SEND, 0, a->memory, 8 });
	ibv_wr_complete(a->qp_ex);
	on_host(0, "! rmmod sefa 2>/dev/null");
}

TEST(the_link_is_deleted)
{
	device_goes("rdma link delete $(ls /sys/class/infiniband)");
}

TEST(the_netdev_is_deleted)
{
	device_goes("ip link delete $(cat /sys/class/infiniband/*/sefa/netdev)");
}

TEST(the_netdev_moves_to_another_namespace)
{
	device_goes("ip link set eth0 netns host2 name moved0");
}

/* The netdev is in a namespace that no process is in, while host 1 still sees the device. */
TEST(the_namespace_is_deleted)
{
	on_host(1, "name=$(ls /sys/class/infiniband); rdma link delete $name; ip netns add doomed;"
		   "ip link set eth0 netns doomed; ip -n doomed address add 192.0.2.1/24 dev eth0;"
		   "ip -n doomed link set eth0 up;"
		   "ip netns exec doomed rdma link add $name type ${name%%%%[_0-9]*} netdev eth0;"
		   "sefa-on 0 rdma dev set $name netns host1");
	device_goes("ip netns delete doomed");
}
