// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* sefa-sim-scale PATTERN [SEED]: how well many hosts share a fast network. */
#include "fabric.h"

#include <stdio.h>
#include <stdlib.h>

#define KIB 1024
#define MIB (1024 * KIB)
/* At MTU 9000. */
#define PACKET_SIZE 8972
#define INCAST_SENDERS 48
/* Hosts do not start in the same nanosecond. */
#define START_SPREAD (10 * US)

/* One write, to a host that the sender has not talked to. */
struct flow {
	struct srd_message message;
	struct srd_inbound inbound;
	u32 from, to;
	u64 ended_at;
};

static struct flow *flows;
static u32 count;

struct srd_inbound *message_admit(struct srd_conn *conn, const struct srd_header *header,
				  u8 *status)
{
	return &flows[header->qkey].inbound;
}

void message_finish(struct srd_conn *conn, struct srd_inbound *inbound, bool whole)
{
	check(whole, "a write was abandoned");
}

void message_complete(struct srd_conn *conn, struct srd_message *message, u8 status)
{
	check(!status, "a write failed with status %u", status);
	container_of(message, struct flow, message)->ended_at = now;
}

static void post(void *argument, u64 unused)
{
	struct flow *flow = argument;
	struct link *link = nic_link(&nics[flow->from], flow->to);

	srd_send(&link->conn, &flow->message, now);
	link_transmit(link);
}

static void add_flow(u32 from, u32 to, u32 length)
{
	flows[count] = (struct flow){
		.message.header = { .op = SRD_OP_WRITE, .length = length, .qkey = count },
		.from = from,
		.to = to,
	};
	schedule(now + random_below(START_SPREAD), post, &flows[count++], 0);
}

/* Each of these returns the bytes that the busiest link has to carry. */
static u64 incast(void)
{
	for (u32 host = 1; host <= INCAST_SENDERS; host++)
		add_flow(host, 0, 2 * MIB);
	return (u64)INCAST_SENDERS * 2 * MIB;
}

static u64 permutation(void)
{
	u32 *order = allocate(fabric.hosts * sizeof(*order));

	for (u32 i = 0; i < fabric.hosts; i++) {
		u32 other = random_below(i + 1);

		order[i] = order[other];
		order[other] = i;
	}
	for (u32 i = 0; i < fabric.hosts; i++)
		add_flow(order[i], order[(i + 1) % fabric.hosts], 32 * MIB);
	free(order);
	return (u64)32 * MIB;
}

static u64 all_to_all(void)
{
	for (u32 from = 0; from < fabric.hosts; from++)
		for (u32 step = 1; step < fabric.hosts; step++)
			add_flow(from, (from + step) % fabric.hosts, 8 * MIB);
	return (u64)(fabric.hosts - 1) * 8 * MIB;
}

static const struct pattern {
	const char *name;
	u64 (*start)(void);
	struct fabric fabric;
} patterns[] = {
	{ "incast", incast, { 64, 64, 100, 1 * MIB, 128 * KIB } },
	{ "incast-without-ecn", incast, { 64, 64, 100, 1 * MIB, 0 } },
	{ "permutation", permutation, { 1024, 32, 100, 1 * MIB, 128 * KIB } },
	{ "small-permutation", permutation, { 128, 16, 100, 1 * MIB, 128 * KIB } },
	{ "all-to-all", all_to_all, { 8, 8, 25, 128 * KIB, 0 } },
};

/* The ideal is payload alone at the link's gross rate. Fairness is Jain's index. */
static void report(u64 began_at, u64 busiest_bytes)
{
	double ideal = (double)busiest_bytes * 8 / fabric.gigabits;
	double sum = 0, squares = 0, last = 0, bytes = 0;

	for (const struct flow *flow = flows; flow < flows + count; flow++) {
		double time = (double)(flow->ended_at - began_at);

		check(flow->ended_at, "a write never completed");
		sum += ideal / time;
		squares += (ideal / time) * (ideal / time);
		last = max(last, time);
		bytes += flow->message.header.length;
	}
	printf("time_over_ideal %.3f mean_over_ideal_rate %.3f fairness %.3f resent %.3f\n",
	       last / ideal, sum / count, sum * sum / count / squares,
	       (double)totals.resent * scenario.mtu / bytes);
}

int main(int argc, char **argv)
{
	const struct pattern *pattern = NULL;
	u64 began_at, busiest_bytes;

	for (size_t i = 0; argc > 1 && i < ARRAY_SIZE(patterns); i++)
		if (!strcmp(argv[1], patterns[i].name))
			pattern = &patterns[i];
	if (!pattern || argc > 3) {
		fputs("usage: sefa-sim-scale incast|incast-without-ecn|permutation|"
		      "small-permutation|all-to-all [SEED]\n",
		      stderr);
		return 2;
	}
	fabric = pattern->fabric;
	scenario.nics = fabric.hosts;
	scenario.mtu = PACKET_SIZE;
	scenario.hollow = true;
	flows = allocate((size_t)fabric.hosts * fabric.leaf_size * sizeof(*flows));
	clock_start(argc > 2 ? strtoull(argv[2], NULL, 0) : 0);
	began_at = now;
	nics_start();
	network_start();
	busiest_bytes = pattern->start();
	clock_run(now + 100 * SECOND);
	report(began_at, busiest_bytes);
	return 0;
}
