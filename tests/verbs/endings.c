// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Requests that end early. Both sides agree on the outcome, and no later byte gets through. */
#include "node.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#define SIZE (8 * KIB)
#define OLD 'o'
#define NEW 'N'

static struct node *a, *b;

/* Leaves a send, a write and the answer to a read in the queue of a's netdev, for that long. */
static void fill_queue(int delay_ms)
{
	uint64_t bytes;

	open_pair(&a, &b, (struct shape){ .size = 3 * SIZE });
	memset(a->memory, OLD, 3 * SIZE);
	for (int i = 0; i < 2; i++) {
		post(i ? a : b, (struct request){ IBV_WR_RDMA_READ, 0, (i ? a : b)->memory, 0 });
		COMPLETES(i ? a : b, OK);
	}
	on_host(1, "tc qdisc replace dev eth0 root netem delay %dms", delay_ms);
	bytes = port_counter(1, "tx_bytes");
	post_receive(b, 0, 0, SIZE);
	post_send(a, 0, 0, SIZE);
	if (a->can_write)
		post(a, (struct request){ IBV_WR_RDMA_WRITE, 0, a->memory + SIZE, SIZE, 0, false,
					  b->memory + SIZE, b->mr->rkey });
	post(b, (struct request){ IBV_WR_RDMA_READ, 0, b->memory + 2 * SIZE, SIZE, 0, false,
				  a->memory + 2 * SIZE, a->mr->rkey });
	UNTIL (port_counter(1, "tx_bytes") - bytes >= (2 + a->can_write) * SIZE)
		;
}

/* The old bytes show that the packets were only late, and so could have carried new ones. */
static void only_old_bytes_arrive(void)
{
	OK(ibv_dereg_mr(a->mr));
	memset(a->memory, NEW, 3 * SIZE);
	CHECK(is_zero(b->memory, 3 * SIZE));
	UNTIL (!is_zero(b->memory, SIZE) && !is_zero(b->memory + 2 * SIZE, SIZE))
		usleep(1000);
	usleep(200000);
	CHECK(!memchr(b->memory, NEW, 3 * SIZE));
}

TEST(queued_packets_outlive_a_flush)
{
	fill_queue(1500);
	node_set_state(a, IBV_QPS_ERR);
	for (int i = 0; i < 1 + a->can_write; i++)
		COMPLETES(a, FLUSHED);
	only_old_bytes_arrive();
}

TEST(queued_packets_outlive_their_address_handle)
{
	fill_queue(1500);
	OK(ibv_destroy_ah(a->ah));
	for (int i = 0; i < 1 + a->can_write; i++)
		COMPLETES(a, FLUSHED);
	only_old_bytes_arrive();
}

TEST(queued_packets_outlive_a_give_up)
{
	on_host(1, "cd /sys/class/infiniband/*/sefa; echo 1 >give_up");
	fill_queue(3000);
	for (int i = 0; i < 1 + a->can_write; i++)
		COMPLETES(a, UNRESPONSIVE);
	only_old_bytes_arrive();
}

TEST(queued_packets_outlive_their_region)
{
	fill_queue(1500);
	only_old_bytes_arrive();
}

/* Two threads race only if they have a CPU each. */
static void run_on(int cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	OK(sched_setaffinity(0, sizeof(set), &set));
}

static int count_successes(struct node *node, int completions)
{
	int successes = 0;

	while (completions--)
		successes += !next_completion(node).status;
	return successes;
}

enum {
	SENDS = 64
};

static void *send_all(void *unused)
{
	run_on(1);
	ibv_wr_start(a->qp_ex);
	for (int i = 0; i < SENDS; i++)
		build(a, (struct request){ IBV_WR_SEND, i, a->memory, MAX_SEND });
	OK(ibv_wr_complete(a->qp_ex));
	return unused;
}

TEST(a_send_succeeds_only_if_its_receive_does)
{
	int cut_short = 0;

	open_pair(&a, &b, (struct shape){ 0 });
	run_on(0);
	UNTIL (cut_short == 25) {
		struct node *receiver = node_clone(b);
		pthread_t sender;
		int received;

		a->peer_qp = receiver->qp->qp_num;
		for (int i = 0; i < SENDS; i++)
			post_receive(receiver, i, 0, MAX_SEND);
		OK(pthread_create(&sender, NULL, send_all, NULL));
		COMPLETES(receiver, OK);
		node_set_state(receiver, IBV_QPS_ERR);
		OK(pthread_join(sender, NULL));
		received = 1 + count_successes(receiver, SENDS - 1);
		EQUAL(count_successes(a, SENDS), received);
		cut_short += received < SENDS;
		OK(ibv_destroy_qp(receiver->qp));
	}
}

static void *go_to_error(void *node)
{
	run_on(1);
	node_set_state(node, IBV_QPS_ERR);
	return NULL;
}

/* Flushing many receives keeps the QP on its way. Once it is there, the library refuses posts. */
TEST(a_post_on_the_way_to_error_is_flushed)
{
	const int receives = 2048;
	int accepted = 0;

	open_pair(&a, &b, (struct shape){ .depth = receives });
	run_on(0);
	UNTIL (accepted == 5) {
		struct node *node = node_clone(a);
		pthread_t thread;
		bool posted;

		for (int i = 0; i < receives; i++)
			post_receive(node, i, 0, 8);
		OK(pthread_create(&thread, NULL, go_to_error, node));
		COMPLETES(node, FLUSHED);
		ibv_wr_start(node->qp_ex);
		build(node, (struct request){ IBV_WR_SEND, 0, node->memory, 8 });
		posted = !ibv_wr_complete(node->qp_ex);
		OK(pthread_join(thread, NULL));
		EQUAL(count_successes(node, receives - 1 + posted), 0);
		accepted += posted;
		OK(ibv_destroy_qp(node->qp));
	}
}
