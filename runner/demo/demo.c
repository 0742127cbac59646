// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The MPI job of sefa-run's demo. It checks all that it receives, and times a ping-pong. */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
	LARGEST_WORDS = (1 << 20) / sizeof(uint64_t),
	BLOCK_WORDS = 4096,
	SMALL_ROUNDS = 2000,
	LARGE_ROUNDS = 40,
};

static int rank, ranks;
static uint64_t *outgoing, *incoming;

/* Differs for every message and position, so stale or misplaced data cannot pass. */
static uint64_t pattern(int sender, int message, int index)
{
	return ((uint64_t)sender << 48 | (uint64_t)message << 24 | index) * 0x9e3779b97f4a7c15;
}

static void fill(uint64_t *words, int count, int message)
{
	for (int i = 0; i < count; i++)
		words[i] = pattern(rank, message, i);
}

static void expect(uint64_t found, uint64_t wanted, const char *test, int index)
{
	if (found == wanted)
		return;
	fprintf(stderr, "rank %d: %s: word %d is wrong\n", rank, test, index);
	MPI_Abort(MPI_COMM_WORLD, 1);
}

static void check(const uint64_t *words, int count, int sender, int message, const char *test)
{
	for (int i = 0; i < count; i++)
		expect(words[i], pattern(sender, message, i), test, i);
}

static void ring(void)
{
	int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;

	for (int count = 1; count <= LARGEST_WORDS; count *= 2) {
		fill(outgoing, count, count);
		MPI_Sendrecv(outgoing, count, MPI_UINT64_T, next, 0, incoming, count, MPI_UINT64_T,
			     previous, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		check(incoming, count, previous, count, "ring");
	}
}

static void all_to_all(void)
{
	for (int peer = 0; peer < ranks; peer++)
		fill(outgoing + (size_t)peer * BLOCK_WORDS, BLOCK_WORDS, peer);
	MPI_Alltoall(outgoing, BLOCK_WORDS, MPI_UINT64_T, incoming, BLOCK_WORDS, MPI_UINT64_T,
		     MPI_COMM_WORLD);
	for (int peer = 0; peer < ranks; peer++)
		check(incoming + (size_t)peer * BLOCK_WORDS, BLOCK_WORDS, peer, rank, "all-to-all");
}

static void all_reduce(void)
{
	fill(outgoing, BLOCK_WORDS, 0);
	MPI_Allreduce(outgoing, incoming, BLOCK_WORDS, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < BLOCK_WORDS; i++) {
		uint64_t sum = 0;

		for (int peer = 0; peer < ranks; peer++)
			sum += pattern(peer, 0, i);
		expect(incoming[i], sum, "all-reduce", i);
	}
}

/* The first and last rank are on different hosts. Returns the mean seconds one way. */
static double ping_pong(int count, int rounds)
{
	int peer = ranks - 1 - rank;
	double seconds = 0;

	for (int round = 0; round < rounds; round++) {
		double start;

		if (rank) {
			MPI_Recv(incoming, count, MPI_UINT64_T, peer, 1, MPI_COMM_WORLD,
				 MPI_STATUS_IGNORE);
			MPI_Send(incoming, count, MPI_UINT64_T, peer, 1, MPI_COMM_WORLD);
			continue;
		}
		fill(outgoing, count, round);
		start = MPI_Wtime();
		MPI_Send(outgoing, count, MPI_UINT64_T, peer, 1, MPI_COMM_WORLD);
		MPI_Recv(incoming, count, MPI_UINT64_T, peer, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
		seconds += MPI_Wtime() - start;
		check(incoming, count, rank, round, "ping-pong");
	}
	return seconds / rounds / 2;
}

int main(int argc, char **argv)
{
	double small = 0, large = 0;
	size_t words;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	words = LARGEST_WORDS + (size_t)ranks * BLOCK_WORDS;
	outgoing = calloc(words, sizeof(*outgoing));
	incoming = calloc(words, sizeof(*incoming));
	if (ranks < 2 || !outgoing || !incoming) {
		fputs(ranks < 2 ? "the demo needs two ranks\n" : "out of memory\n", stderr);
		return MPI_Abort(MPI_COMM_WORLD, 1);
	}

	ring();
	all_to_all();
	all_reduce();
	/* The other ranks sleep in MPI_Finalize meanwhile, and leave the CPUs to these two. */
	if (rank == 0 || rank == ranks - 1) {
		ping_pong(1, SMALL_ROUNDS / 10);
		small = ping_pong(1, SMALL_ROUNDS);
		large = ping_pong(LARGEST_WORDS, LARGE_ROUNDS);
	}
	MPI_Finalize();

	if (rank == 0) {
		printf("Checked:    ring (8 B to 1 MiB), all-to-all, all-reduce, ping-pong\n");
		printf("Latency:    %.1f us (8 B, mean, one way)\n", small * 1e6);
		printf("Bandwidth:  %.0f MB/s (1 MiB)\n", LARGEST_WORDS * 8e-6 / large);
	}
	free(outgoing);
	free(incoming);
	return 0;
}
