// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* mpi-test PART...: point-to-point, collective and one-sided calls, with all data checked. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST 150000 /* ints */

#define CHECK(condition)                                                                           \
	((condition) ? 0                                                                           \
		     : (fprintf(stderr, "rank %d, line %d: %s\n", rank, __LINE__, #condition),     \
			MPI_Abort(MPI_COMM_WORLD, 1)))

static const int counts[] = { 0, 1, 2048, 2049, 17000, MOST };
/* Declares count. */
#define FOR_EACH_COUNT                                                                             \
	for (size_t i_ = 0, count;                                                                 \
	     i_ < sizeof(counts) / sizeof(*counts) && (count = counts[i_], 1); i_++)

static int rank, ranks, next, previous;
static int out[MOST], in[MOST];

static int value(int from, size_t salt, size_t index)
{
	return (int)((size_t)from * 1000003 + salt * 7 + index * 31) % 100000;
}

static void fill(int *ints, size_t count, int from, size_t salt)
{
	for (size_t i = 0; i < count; i++)
		ints[i] = value(from, salt, i);
}

static void verify(const int *ints, size_t count, int from, size_t salt)
{
	for (size_t i = 0; i < count; i++)
		CHECK(ints[i] == value(from, salt, i));
}

static void point_to_point(void)
{
	MPI_Request requests[100];
	MPI_Message message;
	MPI_Status status;
	int found;

	FOR_EACH_COUNT {
		fill(out, count, rank, count);
		MPI_Sendrecv(out, count, MPI_INT, next, 1, in, MOST, MPI_INT, previous, 1,
			     MPI_COMM_WORLD, &status);
		verify(in, count, previous, count);

		memset(in, 0, count * sizeof(*in));
		MPI_Issend(out, count, MPI_INT, next, 4, MPI_COMM_WORLD, requests);
		MPI_Recv(in, MOST, MPI_INT, previous, 4, MPI_COMM_WORLD, &status);
		verify(in, count, previous, count);
		MPI_Wait(requests, &status);

		/* Not synchronous too: Open MPI 4.1.4's MPI_Mrecv does not answer that. */
		memset(in, 0, count * sizeof(*in));
		MPI_Isend(out, count, MPI_INT, next, 2, MPI_COMM_WORLD, requests);
		MPI_Mprobe(MPI_ANY_SOURCE, 2, MPI_COMM_WORLD, &message, &status);
		MPI_Get_count(&status, MPI_INT, &found);
		CHECK(status.MPI_SOURCE == previous && (size_t)found == count);
		MPI_Mrecv(in, found, MPI_INT, &message, &status);
		verify(in, count, previous, count);
		MPI_Wait(requests, &status);
	}

	/* A short message must not overtake a long one. */
	for (int i = 0; i < 100; i++)
		MPI_Isend(out, i % 25 ? 1 + i : 20000, MPI_INT, next, 100 + i, MPI_COMM_WORLD,
			  &requests[i]);
	for (int i = 0; i < 100; i++) {
		MPI_Recv(in, MOST, MPI_INT, previous, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
		CHECK(status.MPI_TAG == 100 + i);
	}
	for (int i = 0; i < 100; i++)
		MPI_Wait(&requests[i], &status);

	MPI_Irecv(in, 1, MPI_INT, previous, 3, MPI_COMM_WORLD, requests);
	MPI_Cancel(requests);
	MPI_Wait(requests, &status);
	MPI_Test_cancelled(&status, &found);
	CHECK(found);
}

static void collectives(void)
{
	FOR_EACH_COUNT {
		size_t block = count / ranks;
		int root = (int)(count % ranks);

		fill(in, count, rank, 1);
		MPI_Bcast(in, count, MPI_INT, root, MPI_COMM_WORLD);
		verify(in, count, root, 1);

		fill(out, count, rank, 2);
		MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
		for (size_t i = 0; i < count; i++) {
			for (int from = 0; from < ranks; from++)
				in[i] -= value(from, 2, i);
			CHECK(!in[i]);
		}

		for (int to = 0; to < ranks; to++)
			fill(out + to * block, block, rank, to);
		MPI_Alltoall(out, block, MPI_INT, in, block, MPI_INT, MPI_COMM_WORLD);
		for (int from = 0; from < ranks; from++)
			verify(in + from * block, block, from, rank);
	}
}

static void one_sided(void)
{
	static long tally[2];
	long one = 1, none = 0, mine = rank + 1, old, winners, won;
	MPI_Win window;

	MPI_Win_create(in, sizeof(in), sizeof(*in), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	FOR_EACH_COUNT {
		fill(out, count, rank, count);
		MPI_Win_fence(0, window);
		MPI_Put(out, count, MPI_INT, next, 0, count, MPI_INT, window);
		MPI_Win_fence(0, window);
		verify(in, count, previous, count);
		MPI_Get(out, count, MPI_INT, previous, 0, count, MPI_INT, window);
		MPI_Win_fence(0, window);
		verify(out, count, (previous + ranks - 1) % ranks, count);
	}
	MPI_Win_free(&window);

	MPI_Win_create(tally, sizeof(tally), sizeof(*tally), MPI_INFO_NULL, MPI_COMM_WORLD,
		       &window);
	MPI_Win_lock_all(0, window);
	for (int i = 0; i < 5; i++) {
		MPI_Fetch_and_op(&one, &old, MPI_LONG, 0, 0, MPI_SUM, window);
		MPI_Accumulate(&one, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, window);
		MPI_Win_flush(0, window);
	}
	MPI_Compare_and_swap(&mine, &none, &old, MPI_LONG, 0, 1, window);
	MPI_Win_unlock_all(window);
	won = !old;
	MPI_Allreduce(&won, &winners, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	MPI_Win_free(&window);
	CHECK(winners == 1 && (rank || tally[0] == 10L * ranks));
}

/* Lets the test look at the job from outside. */
static void pause_for_input(void)
{
	MPI_Barrier(MPI_COMM_WORLD);
	if (!rank) {
		puts("paused");
		fflush(stdout);
		getchar();
	}
	MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	next = (rank + 1) % ranks;
	previous = (rank + ranks - 1) % ranks;
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "point-to-point"))
			point_to_point();
		else if (!strcmp(argv[i], "collectives"))
			collectives();
		else if (!strcmp(argv[i], "one-sided"))
			one_sided();
		else if (!strcmp(argv[i], "pause"))
			pause_for_input();
		else
			CHECK(!"a known part");
		MPI_Barrier(MPI_COMM_WORLD);
		if (!rank)
			printf("passed %s on %d ranks\n", argv[i], ranks);
	}
	return MPI_Finalize();
}
