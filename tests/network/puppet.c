// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Makes verbs calls for a Python test, which can so change the network between any two of them.
 * Each line of input is a command, and draws one line of output; puppet.py is the other side.
 *
 * An end is a QP with its own context. A batch is one request of each kind that both ends have.
 */
#include <arpa/inet.h>
#include <node.h>
#include <stdio.h>
#include <stdlib.h>

#include "tap.h"

#define SEND_SIZE 1000
/* Several packets, but so few that a whole batch leaves before any ack. */
#define RDMA_SIZE 3000
#define DEPTH 32
#define GRH_SIZE 40
/* More than a batch needs, so that a request that runs twice completes twice. */
#define RECEIVES 8

/* An end's registered memory. */
struct layout {
	char outgoing[RDMA_SIZE];
	char read[RDMA_SIZE];
	/* What the peer reads. */
	char readable[RDMA_SIZE];
	struct {
		char send[GRH_SIZE + SEND_SIZE];
		char write[RDMA_SIZE];
		char write_imm[RDMA_SIZE];
	} incoming;
	char stream[64 * KIB];
};

static struct end {
	struct node *node;
	struct layout *memory;
	struct end *peer;
	/* Of the latest batch's bytes. */
	uint64_t seed;
} ends[64];
static size_t end_count;

static const char *next_word(void)
{
	const char *word = strtok(NULL, " \n");

	CHECK(word);
	return word;
}

static int next_number(void)
{
	return (int)strtol(next_word(), NULL, 10);
}

static struct end *next_end(void)
{
	size_t index = next_number();

	CHECK(index < end_count);
	return &ends[index];
}

static void add_receive(struct end *end)
{
	post_receive(end->node, 0, offsetof(struct layout, incoming.send), GRH_SIZE + SEND_SIZE);
}

/* HOST DEVICE srd|ud: prints the new end's number. */
static void open_end(void)
{
	struct shape shape = { .host = next_number(),
			       .depth = DEPTH,
			       .size = sizeof(struct layout) };
	struct end *end = &ends[end_count];

	CHECK(end_count < ARRAY_SIZE(ends));
	shape.device = next_word();
	shape.unreliable = !strcmp(next_word(), "ud");
	end->node = node_open(shape);
	end->memory = (struct layout *)end->node->memory;
	for (int i = 0; i < RECEIVES; i++)
		add_receive(end);
	printf("%zu", end_count++);
}

/* END: prints what ibv_query_gid gives now. */
static void print_gid(void)
{
	struct node *node = next_end()->node;
	char text[INET6_ADDRSTRLEN];

	OK(ibv_query_gid(node->context, 1, 0, &node->gid));
	fputs(inet_ntop(AF_INET6, &node->gid, text, sizeof(text)), stdout);
}

/* END PEER: makes an address handle. */
static void aim(void)
{
	struct end *end = next_end();

	end->peer = next_end();
	node_aim(end->node, end->peer->node);
}

/* END */
static void destroy_qp(void)
{
	OK(ibv_destroy_qp(next_end()->node->qp));
}

static bool can_write(const struct end *end)
{
	return !end->node->shape.unreliable && end->node->can_write && end->peer->node->can_write;
}

static void post_rdma(struct end *end, enum ibv_wr_opcode opcode, void *local, void *remote)
{
	post(end->node, (struct request){ opcode, 0, local, RDMA_SIZE, 0, false, remote,
					  end->peer->node->mr->rkey });
}

/* END: posts a batch. Prints how many completions are due here, and how many at the peer. */
static void post_batch(void)
{
	static uint64_t seeds;
	struct end *end = next_end();
	struct layout *own = end->memory, *other = end->peer->memory;
	bool reads = !end->node->shape.unreliable, writes = can_write(end);

	end->seed = ++seeds;
	fill(own->outgoing, RDMA_SIZE, end->seed);
	fill(other->readable, RDMA_SIZE, end->seed);
	post_send(end->node, 0, offsetof(struct layout, outgoing), SEND_SIZE);
	if (reads)
		post_rdma(end, IBV_WR_RDMA_READ, own->read, other->readable);
	if (writes) {
		post_rdma(end, IBV_WR_RDMA_WRITE, own->outgoing, other->incoming.write);
		post_rdma(end, IBV_WR_RDMA_WRITE_WITH_IMM, own->outgoing,
			  other->incoming.write_imm);
	}
	printf("%d %d", 1 + reads + 2 * writes, 1 + writes);
}

/* END: prints the status of each completion that is there. */
static void print_completions(void)
{
	struct end *end = next_end();
	struct ibv_wc wc;
	int count;

	while ((count = ibv_poll_cq(end->node->cq, 1, &wc))) {
		EQUAL(count, 1);
		printf("%u ", wc.vendor_err);
		if (wc.status == IBV_WC_SUCCESS && wc.opcode & IBV_WC_RECV)
			add_receive(end);
	}
}

/* END: prints 1 if the peer has all that the batch sends and writes, and then wipes that. */
static void take_delivery(void)
{
	struct end *end = next_end();
	typeof(end->memory->incoming) *incoming = &end->peer->memory->incoming;
	size_t skipped = end->node->shape.unreliable ? GRH_SIZE : 0;
	bool whole = holds(incoming->send + skipped, SEND_SIZE, end->seed) &&
		     (!can_write(end) || (holds(incoming->write, RDMA_SIZE, end->seed) &&
					  holds(incoming->write_imm, RDMA_SIZE, end->seed)));

	if (whole)
		memset(incoming, 0, sizeof(*incoming));
	printf("%d", whole);
}

/* END: prints 1 if nothing has been placed in it since the last wipe. */
static void print_untouched(void)
{
	struct layout *memory = next_end()->memory;

	printf("%d", is_zero(&memory->incoming, sizeof(memory->incoming)));
}

/* END: prints 1 if the batch has no read, or that has brought the right bytes. */
static void print_read_right(void)
{
	struct end *end = next_end();

	printf("%d", end->node->shape.unreliable || holds(end->memory->read, RDMA_SIZE, end->seed));
}

/*
 * END BURSTS SIZE: writes in bursts, and waits for them. Some requests have that size and the rest
 * a quarter of it, in a proportion that changes, so that packets are put together in many ways.
 */
static void stream(void)
{
	struct end *end = next_end();
	size_t bursts = next_number(), size = next_number();
	struct request write = { .opcode = IBV_WR_RDMA_WRITE,
				 .local = end->memory->stream,
				 .remote = end->peer->memory->stream,
				 .rkey = end->peer->node->mr->rkey };

	CHECK(size <= sizeof(end->memory->stream));
	fill(write.local, size, bursts);
	memset(write.remote, 0, size);
	for (size_t burst = 0; burst < bursts; burst++) {
		ibv_wr_start(end->node->qp_ex);
		for (size_t i = 0; i < DEPTH; i++) {
			write.length = i % (1 + burst % DEPTH) < 1 + burst % 5 ? size : size / 4;
			build(end->node, write);
		}
		OK(ibv_wr_complete(end->node->qp_ex));
		for (int i = 0; i < DEPTH; i++)
			COMPLETES(end->node, OK);
	}
	CHECK(holds(write.remote, size, bursts));
}

/* HOST NETDEV: prints the tap's number. */
static void open_tap(void)
{
	int host = next_number();

	printf("%d", tap_open(host, next_word()));
}

/* TAP */
static void read_tap(void)
{
	tap_print(next_number());
}

#define COMMAND(function)                                                                          \
	{                                                                                          \
#function, function                                                                \
	}

static const struct {
	const char *name;
	void (*run)(void);
} commands[] = {
	COMMAND(open_end),
	COMMAND(print_gid),
	COMMAND(aim),
	COMMAND(destroy_qp),
	COMMAND(post_batch),
	COMMAND(take_delivery),
	COMMAND(print_completions),
	COMMAND(print_untouched),
	COMMAND(print_read_right),
	COMMAND(stream),
	COMMAND(open_tap),
	COMMAND(read_tap),
};

TEST(obey)
{
	char line[256];

	while (fgets(line, sizeof(line), stdin)) {
		const char *name = strtok(line, " \n");
		size_t i = 0;

		CHECK(name);
		while (strcmp(name, commands[i].name) != 0)
			CHECK(++i < ARRAY_SIZE(commands));
		commands[i].run();
		putchar('\n');
		OK(fflush(stdout));
	}
}
