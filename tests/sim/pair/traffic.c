// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* sefa-sim-pair TRAFFIC NETWORK CPU [SEED]: how fast two hosts are, CPU time included. */
#include "pair.h"

#include <stdio.h>
#include <stdlib.h>

#define JUMBO 8972

static const struct traffic {
	const char *name;
	u32 length, messages;
	u32 at_once; /* host 0 posts another whenever one completes */
	/* If not 0, each arrival draws a reply. After so many, the last must complete first. */
	u32 exchange;
	/* If not 0, each exchange has its own QPs, and works up to this long before a reply. */
	u32 work_ns;
	/* If not 0, each sender has its own QP, and host 1 sends something unrelated this often. */
	u32 report_ns;
} traffics[] = {
	{ "stream", MIB, 400, .at_once = 8 },
	{ "stream-1k", KIB, 200000, .at_once = 16384 },
	{ "stream-64k", 64 * KIB, 16000, .at_once = 2048 },
	{ "stream-16m", 16 * MIB, 64, .at_once = 8 },
	{ "ping-pong", 8, 20000, 1, .exchange = 20000 },
	{ "ping-pongs", 8, 20000, 4, .exchange = 20000 },
	{ "slow-ping-pongs", 8, 20000, 4, 20000, .work_ns = 60 * US },
	{ "ping-pong-48k", 48 * KIB, 2000, 1, .exchange = 2000 },
	{ "ping-pong-1m", MIB, 400, 1, .exchange = 400 },
	{ "short-exchanges", 8, 20000, 1, .exchange = 16 },
	{ "first-64k", 64 * KIB, 8, 1, .exchange = 8 },
	{ "first-1m", MIB, 8, 1, .exchange = 8 },
	{ "two-senders-and-reports", 8, 20000, 2, .report_ns = 70 * US },
	{ "four-senders-and-reports", 8, 20000, 4, .report_ns = 200 * US },
}, *traffic;

static const struct network networks[] = {
	{ "100g", 1, 12500, 8 * MIB, 5 * US, .mtu = JUMBO },
	{ "100g-mtu-1500", 1, 12500, 8 * MIB, 5 * US, .mtu = 1472 },
	{ "100g-batch-loss", 1, 12500, 8 * MIB, 5 * US, .mtu = JUMBO, .batch_loss = 100 },
	{ "100g-packet-loss", 1, 12500, 8 * MIB, 5 * US, .mtu = JUMBO, .packet_loss = 100 },
	{ "10g", 1, 1250, MIB, 25 * US, .mtu = 1472 },
	{ "10g-beside-tcp", 1, 1250, MIB, 25 * US, .mtu = JUMBO, .has_tcp = true },
	{ "10g-ecn-beside-tcp", 1, 1250, MIB, 25 * US, .mtu = JUMBO, .has_ecn = true,
	  .has_tcp = true },
	{ "10g-far", 1, 1250, 4 * MIB, 2 * MS, .mtu = JUMBO },
	{ "10g-far-packet-loss", 1, 1250, 4 * MIB, 2 * MS, .mtu = JUMBO, .packet_loss = 100 },
	{ "10g-far-short-queue", 1, 1250, 128 * KIB, 2 * MS, .mtu = JUMBO },
	{ "2ms", 1, 1250, 32 * MIB, MS, .mtu = JUMBO },
	{ "2ms-loss", 1, 1250, 32 * MIB, MS, .mtu = JUMBO, .batch_loss = 100 },
	{ "20ms", 1, 1250, 32 * MIB, 10 * MS, .mtu = JUMBO },
	{ "20ms-loss", 1, 1250, 32 * MIB, 10 * MS, .mtu = JUMBO, .batch_loss = 100 },
	{ "100ms", 1, 1250, 32 * MIB, 50 * MS, .mtu = JUMBO },
	{ "100ms-loss", 1, 1250, 32 * MIB, 50 * MS, .mtu = JUMBO, .batch_loss = 100 },
	{ "200m-20ms-beside-tcp", 1, 25, 512 * KIB, 10 * MS, .mtu = 1472, .has_tcp = true },
	{ "1g-beside-tcp", 1, 125, 256 * KIB, 50 * US, .mtu = 1472, .has_tcp = true },
	{ "200m", 1, 25, 512 * KIB, 10 * US, .mtu = JUMBO },
	{ "200m-beside-tcp", 1, 25, 512 * KIB, 10 * US, .mtu = JUMBO, .has_tcp = true },
	{ "200m-four-paths", 4, 25, 512 * KIB, 10 * US, .mtu = JUMBO },
	{ "200m-dead-path", 4, 25, 512 * KIB, 10 * US, .mtu = JUMBO, .has_dead_path = true },
	{ "100g-dead-path", 4, 12500, 8 * MIB, 5 * US, .mtu = JUMBO, .has_dead_path = true },
};

static const struct cpu cpus[] = {
	{ "fast", 3 * US, 100, 50, 20, 120 * US, 0 },
	/* A cloud VM with native instructions. */
	{ "virtual", 3 * US, 100, 50, 20, 120 * US, 36 * US },
	{ "slow-receiver", 3 * US, 100, 200, 20, 120 * US, 0 },
	{ "emulated", 25 * US, 1000, 1000, 20, MS, 0 },
	{ "noisy", 50 * US, 2000, 2000, 200, 8 * MS, 0 },
};

static struct write {
	struct srd_message message;
	struct srd_inbound inbound;
} * writes;
static u32 posted, completed;
static u64 round_trips; /* their sum, as each write completes */

static void post(void *qp, u64 from)
{
	struct link *link = nic_link(&nics[from], !from);
	struct srd_message *message = &writes[posted].message;

	if (posted == traffic->messages)
		return;
	message->header = (struct srd_header){ .op = SRD_OP_WRITE,
					       .length = traffic->length,
					       .src_qpn = (uintptr_t)qp,
					       .qkey = posted++ };
	srd_send(&link->conn, message, now);
	link_transmit(link);
}

static void post_soon(u32 from, uintptr_t qp)
{
	u64 work = traffic->work_ns ? random_below(traffic->work_ns) : 0;

	schedule(now + cpu.batch_ns / 4 + work, post, (void *)qp, from);
}

static void post_report(void *unused, u64 from)
{
	post(NULL, from);
	schedule(now + traffic->report_ns, post_report, NULL, from);
}

static bool draws_reply(const struct write *write)
{
	return traffic->exchange && (write - writes + 1) % traffic->exchange;
}

struct srd_inbound *message_admit(struct srd_conn *conn, const struct srd_header *header,
				  u8 *status)
{
	return &writes[header->qkey].inbound;
}

void message_finish(struct srd_conn *conn, struct srd_inbound *inbound, bool whole)
{
	struct write *write = container_of(inbound, struct write, inbound);

	check(whole, "a write was abandoned");
	if (draws_reply(write))
		post_soon(container_of(conn, struct link, conn)->nic->index,
			  write->message.header.src_qpn);
}

void message_complete(struct srd_conn *conn, struct srd_message *message, u8 status)
{
	struct srd_info info;

	check(!status, "a write failed with status %u", status);
	srd_conn_info(conn, &info);
	round_trips += info.rtt_ns;
	completed++;
	if (traffic->report_ns && container_of(conn, struct link, conn)->nic->index)
		return;
	if (!draws_reply(container_of(message, struct write, message)))
		post_soon(0, message->header.src_qpn);
}

static void report(u64 time)
{
	double bytes = (double)traffic->length * completed, us = (double)time / US;
	u64 batches = totals.batches - totals.bare_packets;

	printf("mb_per_s %.1f us_per_message %.2f batch_bytes %.0f acks_per_message %.3f ",
	       bytes / us, us / completed, bytes / (double)batches,
	       (double)totals.bare_packets / completed);
	printf("delayed_acks %.0f window_cuts %.0f paced %.0f ", (double)totals.delayed_acks,
	       (double)totals.window_cuts, (double)totals.paced);
	printf("round_trip_us %.1f resent_per_message %.3f timers_per_ms %.3f share %.3f\n",
	       (double)round_trips / completed / US, (double)totals.resent / completed,
	       (double)totals.timer_runs * 1000 / us, bytes / (bytes + (double)tcp_bytes));
}

/* Each entry of a table begins with its name. */
static const char *name_of(const void *entry)
{
	const char *name;

	memcpy(&name, entry, sizeof(name));
	return name;
}

static const void *choose(const char *name, const void *table, size_t count, size_t size)
{
	for (size_t i = 0; i < count; i++)
		if (!strcmp(name, name_of(table + i * size)))
			return table + i * size;
	fprintf(stderr, "sefa-sim-pair: '%s' is not one of:", name);
	for (size_t i = 0; i < count; i++)
		fprintf(stderr, " %s", name_of(table + i * size));
	fputc('\n', stderr);
	_Exit(2);
}

#define CHOOSE(name, table)                                                                        \
	((__typeof__(&(table)[0]))choose(name, table, ARRAY_SIZE(table), sizeof(*(table))))

int main(int argc, char **argv)
{
	u64 began_at;

	if (argc < 4 || argc > 5) {
		fputs("usage: sefa-sim-pair TRAFFIC NETWORK CPU [SEED]\n", stderr);
		return 2;
	}
	traffic = CHOOSE(argv[1], traffics);
	network = *CHOOSE(argv[2], networks);
	cpu = *CHOOSE(argv[3], cpus);
	scenario = (struct scenario){
		.nics = 2, .mtu = network.mtu, .timer_cost = cpu.timer_ns, .hollow = true
	};
	writes = allocate(traffic->messages * sizeof(*writes));
	clock_start(argc > 4 ? strtoull(argv[4], NULL, 0) : 0);
	began_at = now;
	nics_start();
	/* Either flow may have the link to itself at first. */
	if (network.has_tcp) {
		schedule(now + random_below(40 * MS), tcp_start, NULL, 0);
		clock_advance(20 * MS);
		began_at = now;
		tcp_bytes = 0;
	}
	for (u32 i = 0; i < traffic->at_once; i++)
		post_soon(0, traffic->work_ns || traffic->report_ns ? i : 0);
	if (traffic->report_ns)
		schedule(now, post_report, NULL, 1);
	while (completed < traffic->messages) {
		clock_advance(10 * US);
		check(now - began_at < 1000 * SECOND, "a write never completed");
	}
	report(now - began_at);
	return 0;
}
