// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Limits, faults on demand and odd links. These change the devices' settings, or need some. */
#include "node.h"

#include <stdlib.h>

#define COUNT 200

static struct node *a, *b;

static void set(const char *name, int value)
{
	for (int host = 1; host <= 2; host++)
		on_host(host, "cd /sys/class/infiniband/*/sefa; echo %d >%s", value, name);
}

#define FIVE_AND_NO_MORE(make)                                                                     \
	({                                                                                         \
		for (int i = 1; i < 5; i++)                                                        \
			CHECK(make);                                                               \
		CHECK(!(make) && errno == ENOMEM);                                                 \
	})

TEST(five_of_each_and_no_more)
{
	struct ibv_qp_init_attr qp = { .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_UD };
	struct ibv_ah_attr ah = { .is_global = 1, .port_num = 1 };
	struct ibv_device_attr device;

	a = node_open((struct shape){ 0 });
	OK(ibv_query_device(a->context, &device));
	CHECK(device.max_qp == 5 && device.max_mr == 5);
	node_aim(a, a);
	qp.send_cq = qp.recv_cq = a->cq;
	ah.grh.dgid = a->gid;
	FIVE_AND_NO_MORE(ibv_alloc_pd(a->context));
	FIVE_AND_NO_MORE(ibv_create_cq(a->context, 1, NULL, NULL, 0));
	FIVE_AND_NO_MORE(ibv_reg_mr(a->pd, a->memory, 1, 0));
	FIVE_AND_NO_MORE(ibv_create_ah(a->pd, &ah));
	FIVE_AND_NO_MORE(ibv_create_qp(a->pd, &qp));
	OK(ibv_destroy_qp(a->qp));
	CHECK(ibv_create_qp(a->pd, &qp));
	on_host(1, "cd /sys/class/infiniband/*/sefa; ! echo 6 2>/dev/null >max_qp");
}

TEST(a_flood_of_failures)
{
	open_pair(&a, &b, (struct shape){ 0 });
	for (int i = 0; i < 3000; i++) {
		post(a, (struct request){ IBV_WR_SEND, 0, a->memory, 8, a->mr->lkey ^ 1 });
		COMPLETES(a, LOCAL_BAD_KEY);
	}
}

/* Sends one batch, checks that each message arrives once, and counts those out of order. */
static int send_numbers(void)
{
	uint32_t *numbers = (uint32_t *)b->memory;
	bool seen[COUNT] = { 0 };
	int overtaken = 0;

	for (size_t i = 0; i < COUNT; i++)
		post_receive(b, i, 4 * i, 4);
	ibv_wr_start(a->qp_ex);
	for (uint32_t i = 0; i < COUNT; i++)
		build(a, (struct request){ IBV_WR_SEND, i, &i, 4, .is_inline = true });
	OK(ibv_wr_complete(a->qp_ex));
	for (int i = 0; i < COUNT; i++) {
		COMPLETES(a, OK);
		COMPLETES(b, OK);
	}
	for (int i = 0; i < COUNT; i++) {
		CHECK(numbers[i] < COUNT && !seen[numbers[i]]);
		seen[numbers[i]] = true;
		overtaken += i && numbers[i] < numbers[i - 1];
	}
	return overtaken;
}

TEST(fault_reorder)
{
	open_pair(&a, &b, (struct shape){ 0 });
	set("fault_reorder", 50);
	CHECK(send_numbers() > 0);
	set("fault_reorder", 0);
}

/* The end of one RDMA arrives while some of its middle is missing. */
TEST(fault_pieces)
{
	bool end_came_early = false;
	struct ibv_wc wc;

	open_pair(&a, &b, (struct shape){ 0 });
	struct node *source = a->can_write ? a : b, *target = a->can_write ? b : a;

	fill(source->memory, MIB, 1);
	set("fault_reorder", 50);
	UNTIL (end_came_early) {
		memset(target->memory, 0, MIB);
		post(a, (struct request){ a->can_write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, 0,
					  a->memory, 100000, 0, false, b->memory, b->mr->rkey });
		while (!ibv_poll_cq(a->cq, 1, &wc))
			if (__atomic_load_n(target->memory + 99999, __ATOMIC_ACQUIRE))
				for (size_t at = 0; at < 90000; at += 4096)
					end_came_early |= !target->memory[at];
		CHECK(!wc.status && holds(target->memory, 100000, 1));
	}
	set("fault_reorder", 0);
}

/* Returns how far a counter of a's or b's host moves with the fault on, from seed 7. */
static uint64_t count_with(const char *fault, int percent, const struct node *node,
			   const char *counter)
{
	uint64_t before = port_counter(node->shape.host, counter);

	set("fault_seed", 7);
	set(fault, percent);
	for (int i = 0; i < COUNT / 2; i++) {
		post_receive(b, 0, 0, 8);
		post_send(a, 0, 0, 8);
		COMPLETES(a, OK);
		COMPLETES(b, OK);
	}
	set(fault, 0);
	return port_counter(node->shape.host, counter) - before;
}

TEST(fault_delay)
{
	open_pair(&a, &b, (struct shape){ 0 });
	EQUAL(count_with("fault_delay", 0, b, "held_completions"), 0);
	CHECK(count_with("fault_delay", 100, b, "held_completions") >= COUNT / 2);
}

TEST(fault_rnr)
{
	uint64_t retries;

	open_pair(&a, &b, (struct shape){ 0 });
	EQUAL(count_with("fault_rnr", 0, a, "rnr_retries"), 0);
	retries = count_with("fault_rnr", 50, a, "rnr_retries");
	CHECK(retries > COUNT / 4);
	/* The same seed, the same faults. */
	EQUAL(count_with("fault_rnr", 50, a, "rnr_retries"), retries);
}

TEST(fault_loss)
{
	open_pair(&a, &b, (struct shape){ 0 });
	EQUAL(count_with("fault_loss", 0, a, "tx_drop_fault"), 0);
	CHECK(count_with("fault_loss", 30, a, "retrans_pkts") > 10);
}

TEST(fault_unresponsive)
{
	open_pair(&a, &b, (struct shape){ 0 });
	set("fault_loss", 1);
	send_numbers();
	set("fault_loss", 0);
	on_host(b->shape.host,
		"echo 1 | tee /sys/class/infiniband/*/sefa/fault_unresponsive >/dev/null");
	post_send(a, 0, 0, 8);
	COMPLETES(a, UNRESPONSIVE);
	set("fault_unresponsive", 0);
	send_numbers();
}

/* The argument is how many bytes that must be. */
TEST(the_longest_inline_send_and_write)
{
	uint32_t size = strtoul(test_argument, NULL, 10);
	char bytes[256];

	open_pair(&a, &b, (struct shape){ .depth = 4 });
	EQUAL(a->max_inline, size);
	EQUAL(a->max_inline_write, size);
	for (int round = 0; round < 10; round++) {
		fill(bytes, size, round);
		post_receive(b, 0, 0, size);
		post(a, (struct request){ IBV_WR_SEND, 0, bytes, size, 0, true });
		post(a, (struct request){ IBV_WR_RDMA_WRITE, 0, bytes, size, 0, true,
					  b->memory + 4096, b->mr->rkey });
		memset(bytes, 0, size);
		COMPLETES(a, OK);
		COMPLETES(a, OK);
		EQUAL(COMPLETES(b, OK).byte_len, size);
		CHECK(holds(b->memory, size, round) && holds(b->memory + 4096, size, round));
	}
}
