// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * mpi-rounds: rounds of messages and collectives between all ranks, with every byte checked.
 *
 * Rank 0 prints "ready" and each rank's process id. A seed on its standard input then starts the
 * rounds, and "running SEED" says that the first is done. The next line ends them after one more,
 * with "finished SEED". Ranks sleep while they wait, so that many jobs can share a few CPUs.
 */
#include <mpi.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define MAX_RANKS 4
/* From each rank to each other in a round. The second half arrive before their receives. */
#define MESSAGES 6
#define EXPECTED (MESSAGES / 2)
#define MAX_SIZE 600000
#define GUARD_SIZE 64
#define UNTOUCHED 0xa5
#define MAX_WORDS 4096
#define SHORTEST_SLEEP_US 2000
#define LONGEST_SLEEP_US 64000
#define PAUSE_US 100000
#define NICENESS 10
#define END_OF_INPUT (-1)

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it does not know MPI_Testall. */
static int rank, ranks;
static long seed, round_number;
static uint8_t out[MAX_RANKS][MESSAGES][MAX_SIZE], in[MAX_RANKS][MESSAGES][MAX_SIZE + GUARD_SIZE];

static void require(bool right, const char *what, int from)
{
	if (right)
		return;
	fprintf(stderr, "wrong data: %s from rank %d at rank %d, seed %ld, round %ld\n", what, from,
		rank, seed, round_number);
	MPI_Abort(WORLD, 1);
}

/* SplitMix64's output function. */
static uint64_t mix(uint64_t x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

/* Decides a message's size and bytes; both ends can work it out. */
static uint64_t key_of(int from, int to, int index)
{
	return mix(mix(mix(seed + 1) + round_number) + (from << 16 | to << 8 | index));
}

/* Inline, eager in one packet or several, and rendezvous, for either provider. */
static int size_of(uint64_t key)
{
	static const int limits[] = { 1, 32, 32, 32, 1024, 1024, 8192, 8192, 20000, 70000, 200000 };
	int limit = key % 32 ? limits[(key >> 8) % (sizeof(limits) / sizeof(*limits))] : MAX_SIZE;

	return (int)((key >> 32) % limit);
}

static uint64_t word_at(uint64_t key, size_t offset)
{
	return key + offset * 0x9e3779b97f4a7c15;
}

static void fill(void *bytes, size_t size, uint64_t key)
{
	size_t whole = size & ~(size_t)7;
	uint64_t word;

	for (size_t at = 0; at < whole; at += sizeof(word)) {
		word = word_at(key, at);
		memcpy((char *)bytes + at, &word, sizeof(word));
	}
	word = word_at(key, whole);
	memcpy((char *)bytes + whole, &word, size - whole);
}

static bool holds(const void *bytes, size_t size, uint64_t key)
{
	static uint8_t wanted[MAX_SIZE];

	fill(wanted, size, key);
	return !memcmp(bytes, wanted, size);
}

static void wait_for(int count, MPI_Request *requests, MPI_Status *statuses)
{
	useconds_t sleep_us = SHORTEST_SLEEP_US;
	int done;

	for (;;) {
		/* A call may take a transfer only one step further. */
		for (int i = 0; i < 3; i++) {
			MPI_Testall(count, requests, &done, statuses);
			if (done)
				return;
		}
		usleep(sleep_us);
		if (sleep_us < LONGEST_SLEEP_US)
			sleep_us += sleep_us / 4;
	}
}

static void barrier(void)
{
	MPI_Request request;

	MPI_Ibarrier(WORLD, &request);
	wait_for(1, &request, MPI_STATUSES_IGNORE);
}

static long from_rank_0(long value)
{
	MPI_Request request;

	MPI_Ibcast(&value, 1, MPI_LONG, 0, WORLD, &request);
	wait_for(1, &request, MPI_STATUSES_IGNORE);
	return value;
}

/* All have one tag, so each must match in the order sent. */
static void post_receives(int first, int end, MPI_Request *requests)
{
	for (int from = 0; from < ranks; from++)
		for (int i = first; i < end; i++) {
			int room = size_of(key_of(from, rank, i)) + GUARD_SIZE;

			memset(in[from][i], UNTOUCHED, room);
			MPI_Irecv(in[from][i], room, MPI_BYTE, from, 0, WORLD,
				  &requests[from * MESSAGES + i]);
		}
}

static void check_message(int from, int index, const MPI_Status *status)
{
	uint64_t key = key_of(from, rank, index);
	int size;

	MPI_Get_count(status, MPI_BYTE, &size);
	require(size == size_of(key), "a message's size", from);
	require(holds(in[from][index], size, key), "a message", from);
	for (int i = 0; i < GUARD_SIZE; i++)
		require(in[from][index][size + i] == UNTOUCHED, "bytes after a message", from);
}

static void exchange_messages(void)
{
	MPI_Request sends[MAX_RANKS * MESSAGES], receives[MAX_RANKS * MESSAGES];
	MPI_Status statuses[MAX_RANKS * MESSAGES];

	post_receives(0, EXPECTED, receives);
	barrier();
	for (int to = 0; to < ranks; to++)
		for (int i = 0; i < MESSAGES; i++) {
			uint64_t key = key_of(rank, to, i);

			fill(out[to][i], size_of(key), key);
			MPI_Isend(out[to][i], size_of(key), MPI_BYTE, to, 0, WORLD,
				  &sends[to * MESSAGES + i]);
		}
	barrier();
	post_receives(EXPECTED, MESSAGES, receives);
	wait_for(ranks * MESSAGES, sends, MPI_STATUSES_IGNORE);
	/* A completed send's buffer is ours again, so this must not reach the receiver. */
	for (int to = 0; to < ranks; to++)
		for (int i = 0; i < MESSAGES; i++)
			memset(out[to][i], 0, size_of(key_of(rank, to, i)));
	wait_for(ranks * MESSAGES, receives, statuses);
	for (int from = 0; from < ranks; from++)
		for (int i = 0; i < MESSAGES; i++)
			check_message(from, i, &statuses[from * MESSAGES + i]);
}

static void run_collectives(void)
{
	static uint64_t cast[MAX_WORDS], terms[MAX_WORDS], sums[MAX_WORDS];
	static uint64_t scattered[MAX_RANKS * MAX_WORDS], gathered[MAX_RANKS * MAX_WORDS];
	enum {
		CAST = MESSAGES,
		TERMS,
		BLOCK
	};
	uint64_t key = key_of(0, 0, CAST);
	int root = (int)(round_number % ranks);
	size_t count = 1 + key % MAX_WORDS, size = count * sizeof(uint64_t);
	MPI_Request requests[3];

	fill(cast, size, rank == root ? key : 0);
	fill(terms, size, key_of(rank, 0, TERMS));
	for (int to = 0; to < ranks; to++)
		fill(scattered + to * count, size, key_of(rank, to, BLOCK));
	MPI_Ibcast(cast, (int)count, MPI_UINT64_T, root, WORLD, &requests[0]);
	MPI_Iallreduce(terms, sums, (int)count, MPI_UINT64_T, MPI_SUM, WORLD, &requests[1]);
	MPI_Ialltoall(scattered, (int)count, MPI_UINT64_T, gathered, (int)count, MPI_UINT64_T,
		      WORLD, &requests[2]);
	wait_for(3, requests, MPI_STATUSES_IGNORE);

	require(holds(cast, size, key), "a broadcast", root);
	for (int from = 0; from < ranks; from++) {
		require(holds(gathered + from * count, size, key_of(from, rank, BLOCK)),
			"an all-to-all", from);
		fill(terms, size, key_of(from, 0, TERMS));
		for (size_t i = 0; i < count; i++)
			sums[i] -= terms[i];
	}
	for (size_t i = 0; i < count; i++)
		require(!sums[i], "a sum", rank);
}

static void run_round(void)
{
	exchange_messages();
	run_collectives();
	round_number++;
}

static long read_number(void)
{
	char line[32];

	return fgets(line, sizeof(line), stdin) ? strtol(line, NULL, 10) : END_OF_INPUT;
}

static bool is_told_to_finish(void)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	if (rank || poll(&input, 1, PAUSE_US / 1000) <= 0)
		return false;
	read_number();
	return true;
}

/* After a barrier, so that every rank has checked what it got. */
static void announce(const char *what)
{
	barrier();
	if (!rank)
		printf("%s %ld after %ld rounds\n", what, seed, round_number);
}

static void announce_processes(void)
{
	int own = getpid(), all[MAX_RANKS];
	MPI_Request request;

	MPI_Igather(&own, 1, MPI_INT, all, 1, MPI_INT, 0, WORLD, &request);
	wait_for(1, &request, MPI_STATUSES_IGNORE);
	if (rank)
		return;
	printf("ready");
	for (int i = 0; i < ranks; i++)
		printf(" %d", all[i]);
	printf("\n");
}

int main(int argc, char **argv)
{
	/* poll() cannot see a line that stdio has read ahead. */
	setvbuf(stdin, NULL, _IONBF, 0);
	setvbuf(stdout, NULL, _IOLBF, 0);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &ranks);
	if (ranks > MAX_RANKS) {
		fprintf(stderr, "mpi-rounds takes at most %d ranks\n", MAX_RANKS);
		MPI_Abort(WORLD, 2);
	}
	run_round();
	announce_processes();
	/* Neither the events' scripts nor a job that is starting should wait behind us. */
	setpriority(PRIO_PROCESS, 0, NICENESS);
	while ((seed = from_rank_0(rank ? 0 : read_number())) != END_OF_INPUT) {
		round_number = 0;
		run_round();
		announce("running");
		while (!from_rank_0(is_told_to_finish()))
			run_round();
		run_round();
		announce("finished");
	}
	return MPI_Finalize();
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
