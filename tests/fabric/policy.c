// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Endpoint options, and their effects. These run with loss, duplication and reordering. */
#include "side.h"

#include <pthread.h>
#include <unistd.h>

#define BLOCK 128

static struct side *a, *b;

static int set(int name, size_t value, size_t size)
{
	return fi_setopt(&a->ep->fid, FI_OPT_ENDPOINT, name, &value, size);
}

static ssize_t get(int name, size_t size)
{
	size_t value = 0, room = sizeof(value);
	int err = fi_getopt(&a->ep->fid, FI_OPT_ENDPOINT, name, &value, &room);

	CHECK(err || room == size);
	return err ?: (ssize_t)value;
}

#define NO (-FI_ENOPROTOOPT)
#define ANY_SIZE ((ssize_t)1 << 40)

static const struct row {
	int first, last;
	size_t size;
	ssize_t initial; /* what fi_getopt gives */
	size_t value;
	int early, late; /* what setting gives before fi_enable, and changing after it */
} rows[] = {
	{ FI_OPT_MIN_MULTI_RECV, FI_OPT_MIN_MULTI_RECV, 8, 8192, 16384, 0, 0 },
	{ 1, 7, 8, NO, 1, NO, NO },
	{ 8, 8, 4, 3, 0, -FI_EINVAL, -FI_EINVAL },
	{ 9, 9, 8, NO, 1, NO, NO },
	{ OPT_CUDA_API_PERMITTED, OPT_CUDA_API_PERMITTED, 1, NO, 0, -FI_EINVAL, -FI_EINVAL },
	{ OPT_SHARED_MEMORY_PERMITTED, OPT_SHARED_MEMORY_PERMITTED, 1, NO, 0, 0, -FI_EOPBADSTATE },
	{ OPT_MAX_MSG_SIZE, OPT_MAX_MSG_SIZE + 3, 8, ANY_SIZE, 100, 0, 0 },
	{ OPT_INJECT_MSG_SIZE, OPT_INJECT_MSG_SIZE + 3, 8, 8192, 50, 0, 0 },
	{ 20, 21, 1, NO, 1, NO, NO },
	{ OPT_RNR_RETRY, OPT_RNR_RETRY, 8, 7, 3, 0, -FI_EINVAL },
	{ OPT_EMULATED_READ, OPT_EMULATED_WRITE, 1, 0, 1, NO, NO },
	{ OPT_EMULATED_ATOMICS, OPT_EMULATED_ATOMICS, 1, 1, 1, NO, NO },
	{ OPT_USE_DEVICE_RDMA, OPT_USE_DEVICE_RDMA, 1, NO, 0, 0, -FI_EOPBADSTATE },
	{ OPT_SENDRECV_IN_ORDER, OPT_WRITE_IN_ORDER, 1, NO, 1, 0, -FI_EOPBADSTATE },
	{ OPT_HOMOGENEOUS_PEERS, OPT_HOMOGENEOUS_PEERS, 1, NO, 1, 0, 0 },
	{ OPT_USE_UNSOLICITED_WRITE_RECV, OPT_USE_UNSOLICITED_WRITE_RECV, 1, NO, 0, 0,
	  -FI_EOPBADSTATE },
};

/* Declares row and name. */
#define FOR_EACH_OPTION                                                                            \
	for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++)                   \
		for (int name = row->first; name <= row->last; name++)

TEST(every_option)
{
	size_t value = 0, room;

	a = side_open((struct plan){ .stays_disabled = true });
	FOR_EACH_OPTION {
		EQUAL(get(name, row->size), row->initial);
		room = row->size - 1;
		EQUAL(fi_getopt(&a->ep->fid, FI_OPT_ENDPOINT, name, &value, &room),
		      row->initial == NO ? NO : -FI_ETOOSMALL);
		EQUAL(fi_setopt(&a->ep->fid, FI_OPT_ENDPOINT + 1, name, &value, row->size), NO);
		EQUAL(set(name, row->value, row->size == 1 ? 4 : 1),
		      row->early == NO ? NO : -FI_EINVAL);
		EQUAL(set(name, row->value, row->size), row->early);
		if (!row->early)
			EQUAL(get(name, row->size), row->initial == NO ? NO : (ssize_t)row->value);
	}
	OK(fi_enable(a->ep));
	FOR_EACH_OPTION
		EQUAL(set(name, row->value ^ 1, row->size), row->late);
	EQUAL(set(OPT_MAX_MSG_SIZE, ANY_SIZE + 1, 8), -FI_EINVAL);
	EQUAL(set(OPT_INJECT_MSG_SIZE, 8193, 8), -FI_EINVAL);
}

TEST(lowered_sizes_are_enforced)
{
	char bytes[64] = { 0 };

	open_pair(&a, &b, (struct plan){ 0 });
	for (int kind = 0; kind < 4; kind++) {
		OK(set(OPT_MAX_MSG_SIZE + kind, 30 + kind, 8));
		OK(set(OPT_INJECT_MSG_SIZE + kind, 10 + kind, 8));
	}
	EQUAL(fi_send(a->ep, bytes, 31, NULL, 0, NULL), -FI_EMSGSIZE);
	EQUAL(fi_tsend(a->ep, bytes, 32, NULL, 0, 0, NULL), -FI_EMSGSIZE);
	EQUAL(fi_read(a->ep, bytes, 33, NULL, 0, 0, 0, NULL), -FI_EMSGSIZE);
	EQUAL(fi_atomic(a->ep, bytes, 34, NULL, 0, 0, 0, FI_INT8, FI_SUM, NULL), -FI_EMSGSIZE);
	EQUAL(fi_inject(a->ep, bytes, 11, 0), -FI_EMSGSIZE);
	EQUAL(fi_tinject(a->ep, bytes, 12, 0, 0), -FI_EMSGSIZE);
	EQUAL(fi_inject_write(a->ep, bytes, 13, 0, 0, 0), -FI_EMSGSIZE);
	EQUAL(fi_inject_atomic(a->ep, bytes, 14, 0, 0, 0, FI_INT8, FI_SUM), -FI_EMSGSIZE);
	exchange(a, b, 31);
}

TEST(options_may_not_contradict_the_environment)
{
	OK(setenv("FI_SEFA_USE_DEVICE_RDMA", "0", 1));
	OK(setenv("FI_SEFA_SHARED_MEMORY", "0", 1));
	a = side_open((struct plan){ .stays_disabled = true });
	EQUAL(set(OPT_USE_DEVICE_RDMA, 1, 1), -FI_EINVAL);
	EQUAL(set(OPT_SHARED_MEMORY_PERMITTED, 1, 1), -FI_EINVAL);
	OK(set(OPT_USE_DEVICE_RDMA, 0, 1));
	EQUAL(get(OPT_EMULATED_WRITE, 1), 1);
}

static uint64_t rdma_requests(void)
{
	return port_counter(1, "rdma_read_wrs") + port_counter(1, "rdma_write_wrs") +
	       port_counter(2, "rdma_read_wrs") + port_counter(2, "rdma_write_wrs");
}

static void use_memory_of(struct side *target, struct side *initiator)
{
	char *window = pages(MIB), *local = pages(MIB);

	expose(target, window, MIB, 0);
	fill(local, MIB, 1);
	POST(fi_writedata(initiator->ep, local, MIB, NULL, 5, initiator->peer, 0, 0, NULL));
	EQUAL(SUCCEEDS(target).len, MIB);
	SUCCEEDS(initiator);
	memset(local, 0, MIB);
	POST(fi_read(initiator->ep, local, MIB, NULL, initiator->peer, 0, 0, NULL));
	SUCCEEDS(initiator);
	CHECK(holds(local, MIB, 1));
	exchange(initiator, target, MIB);
}

static void open_with(int option, bool value, int other_host)
{
	a = side_open((struct plan){ .option = option, .option_value = value });
	b = side_open((struct plan){ .host = other_host });
	introduce(a, b);
	introduce(b, a);
}

TEST(without_device_rdma_its_counters_stand_still)
{
	for (int allowed = 0; allowed < 2; allowed++) {
		uint64_t before = rdma_requests();

		open_with(OPT_USE_DEVICE_RDMA, allowed, 2);
		CHECK(get(OPT_EMULATED_READ, 1) == !allowed &&
		      get(OPT_EMULATED_WRITE, 1) == !allowed);
		use_memory_of(a, b);
		use_memory_of(b, a);
		EQUAL(rdma_requests() != before, allowed);
	}
}

TEST(without_shared_memory_local_traffic_takes_the_network)
{
	on_host(1, "tc qdisc replace dev lo root netem loss 2%% delay 1ms 1ms");
	for (int allowed = 0; allowed < 2; allowed++) {
		uint64_t packets = port_counter(1, "tx_pkts"),
			 local = port_counter(1, "same_host_wrs");

		a = side_open((struct plan){ .option = OPT_SHARED_MEMORY_PERMITTED,
					     .option_value = allowed });
		b = side_open((struct plan){ .option = OPT_SHARED_MEMORY_PERMITTED,
					     .option_value = allowed });
		introduce(a, b);
		exchange(a, b, 2 * MIB);
		EQUAL(port_counter(1, "tx_pkts") - packets > 2 * MIB / 9216, !allowed);
		EQUAL(port_counter(1, "same_host_wrs") != local, allowed);
	}
	on_host(1, "tc qdisc delete dev lo root");
}

TEST(without_unsolicited_writes_data_uses_a_device_receive)
{
	for (int allowed = 0; allowed < 2; allowed++) {
		uint64_t before = port_counter(1, "recv_wrs");

		open_with(OPT_USE_UNSOLICITED_WRITE_RECV, allowed, 2);
		expose(a, pages(8), 8, 0);
		POST(fi_inject_writedata(b->ep, "", 1, 5, b->peer, 0, 0));
		EQUAL(SUCCEEDS(a).data, 5);
		EQUAL(port_counter(1, "recv_wrs") - before, !allowed);
	}
}

TEST(a_limit_on_rnr_retries_loses_nothing)
{
	uint64_t before = port_counter(1, "wr_err_rnr");
	/* Long enough to need a receive. */
	int message[64] = { 0 };

	OK(setenv("FI_SEFA_RX_BUFFERS", "2", 1));
	OK(setenv("FI_SEFA_OVERFLOW_SIZE", "0", 1));
	a = side_open((struct plan){ .stays_disabled = true });
	OK(set(OPT_RNR_RETRY, 0, 8));
	OK(fi_enable(a->ep));
	b = side_open((struct plan){ .host = 2 });
	introduce(a, b);
	b->is_paused = true;
	for (int i = 0; i < 300; i++) {
		struct fi_msg msg = { &(struct iovec){ message, sizeof(message) }, NULL, 1,
				      a->peer };

		message[0] = i;
		OK(fi_sendmsg(a->ep, &msg, FI_INJECT));
	}
	UNTIL (port_counter(1, "wr_err_rnr") > before)
		progress();
	b->is_paused = false;
	for (int i = 0; i < 300; i++) {
		POST(fi_recv(b->ep, message, sizeof(message), NULL, FI_ADDR_UNSPEC, NULL));
		SUCCEEDS(b);
		EQUAL(message[0], i);
	}
}

enum {
	SIZE = 300 * KIB,
	ROUNDS = 12
};

static char *source, *watched;
static int round_seen, torn_blocks;

/* Takes each block as soon as its last word is there, and clears it, as a GPU kernel would. */
static void *read_blocks(void *unused)
{
	for (int round = 1; round <= ROUNDS; round++) {
		size_t left = SIZE / BLOCK;

		UNTIL (!left) {
			for (size_t at = 0; at < SIZE; at += BLOCK) {
				if (!__atomic_load_n((uint64_t *)(watched + at + BLOCK) - 1,
						     __ATOMIC_ACQUIRE))
					continue;
				torn_blocks += memcmp(watched + at, source + at, BLOCK) != 0;
				memset(watched + at, 0, BLOCK);
				left--;
			}
		}
		__atomic_store_n(&round_seen, round, __ATOMIC_RELEASE);
	}
	return NULL;
}

static void move_blocks(int option)
{
	pthread_t reader;

	source = pages(SIZE);
	watched = pages(SIZE);
	round_seen = torn_blocks = 0;
	fill(source, SIZE, 1);
	open_with(option, true, 2);
	expose(b, watched, SIZE, 0);
	OK(pthread_create(&reader, NULL, read_blocks, NULL));
	for (int round = 1; round <= ROUNDS; round++) {
		struct iovec parts[] = { { source, 100001 }, { source + 100001, SIZE - 100001 } };

		if (option == OPT_WRITE_IN_ORDER) {
			POST(fi_writev(a->ep, parts, NULL, 2, a->peer, 0, 0, NULL));
		} else {
			POST(fi_recv(b->ep, watched, SIZE, NULL, b->peer, NULL));
			POST(fi_sendv(a->ep, parts, NULL, 2, a->peer, NULL));
			SUCCEEDS(b);
		}
		SUCCEEDS(a);
		UNTIL (__atomic_load_n(&round_seen, __ATOMIC_ACQUIRE) == round)
			usleep(1000);
		/* A second write would have filled a block again. */
		CHECK(is_zero(watched, SIZE));
	}
	pthread_join(reader, NULL);
	EQUAL(torn_blocks, 0);
}

/* Shows that this link does tear blocks, so that the two tests below can fail. */
TEST(without_an_option_blocks_are_torn)
{
	bool torn = false;

	source = pages(SIZE);
	watched = pages(SIZE);
	fill(source, SIZE, 1);
	open_pair(&a, &b, (struct plan){ 0 });
	expose(b, watched, SIZE, 0);
	UNTIL (torn) {
		memset(watched, 0, SIZE);
		POST(fi_write(a->ep, source, SIZE, NULL, a->peer, 0, 0, NULL));
		while (fi_cq_read(a->cq, NULL, 0) == -FI_EAGAIN)
			for (size_t at = 0; at < SIZE; at += BLOCK)
				torn |= __atomic_load_n(watched + at + BLOCK - 1,
							__ATOMIC_ACQUIRE) &&
					!watched[at];
		SUCCEEDS(a);
	}
}

TEST(writes_arrive_in_whole_blocks)
{
	move_blocks(OPT_WRITE_IN_ORDER);
}

TEST(messages_arrive_in_whole_blocks)
{
	move_blocks(OPT_SENDRECV_IN_ORDER);
}
