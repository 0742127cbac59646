// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* mpi-test PART...: point-to-point, collective and one-sided calls, with all data checked. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

enum {
	ELEMENTS = 5
};

union values {
	unsigned char bytes[ELEMENTS * 16];
	int ints[ELEMENTS];
	long longs[ELEMENTS];
	short shorts[ELEMENTS];
	double doubles[ELEMENTS];
	struct {
		int value, index;
	} pairs[ELEMENTS];
};

static void make_values(union values *values, MPI_Datatype type, int seed)
{
	memset(values, 0, sizeof(*values));
	for (int i = 0; i < ELEMENTS; i++) {
		int number = (seed * 5 + i * 3) % 11 - 3;

		if (type == MPI_INT)
			values->ints[i] = number;
		else if (type == MPI_LONG)
			values->longs[i] = number;
		else if (type == MPI_SHORT)
			values->shorts[i] = (short)number;
		else if (type == MPI_DOUBLE)
			values->doubles[i] = number;
		else
			values->pairs[i].value = number, values->pairs[i].index = seed;
	}
}

/* By each call in turn, on the next rank's window. MPI_Reduce_local says what is right. */
static void try_operation(MPI_Win window, MPI_Datatype type, MPI_Op op)
{
	static const int lengths[] = { 1, ELEMENTS, 1, ELEMENTS, 1 };
	union values operand, wanted, found;
	int size;

	MPI_Type_size(type, &size);
	make_values(&wanted, type, 2);
	MPI_Put(&wanted, sizeof(wanted), MPI_BYTE, next, 0, sizeof(wanted), MPI_BYTE, window);
	MPI_Win_flush(next, window);
	for (int call = op == MPI_NO_OP ? 2 : 0; call < 5; call++) {
		int count = lengths[call];

		make_values(&operand, type, rank + call);
		if (call < 2)
			MPI_Accumulate(&operand, count, type, next, 0, count, type, op, window);
		else if (call < 4)
			MPI_Get_accumulate(&operand, count, type, &found, count, type, next, 0,
					   count, type, op, window);
		else
			MPI_Fetch_and_op(&operand, &found, type, next, 0, op, window);
		MPI_Win_flush(next, window);
		CHECK(call < 2 || !memcmp(&found, &wanted, (size_t)count * size));
		if (op == MPI_REPLACE)
			memcpy(&wanted, &operand, (size_t)count * size);
		else if (op != MPI_NO_OP)
			MPI_Reduce_local(&operand, &wanted, count, type, op);
	}
	MPI_Get(&found, sizeof(found), MPI_BYTE, next, 0, sizeof(found), MPI_BYTE, window);
	MPI_Win_flush(next, window);
	CHECK(!memcmp(found.bytes, wanted.bytes, sizeof(found.bytes)));
}

static void try_swaps(MPI_Win window, MPI_Datatype type)
{
	union values first, second, found;
	int size;

	MPI_Type_size(type, &size);
	make_values(&first, type, 1);
	make_values(&second, type, 2);
	MPI_Put(&first, 1, type, next, 0, 1, type, window);
	MPI_Win_flush(next, window);
	/* A miss, a hit, and a miss that shows the hit. */
	for (int i = 0; i < 3; i++) {
		MPI_Compare_and_swap(&second, i ? &first : &second, &found, type, next, 0, window);
		MPI_Win_flush(next, window);
		CHECK(!memcmp(&found, i < 2 ? &first : &second, size));
	}
}

static void accumulates(void)
{
	/* The first six also take doubles. */
	const MPI_Op ops[] = { MPI_MAX,	 MPI_MIN, MPI_SUM,  MPI_PROD, MPI_REPLACE, MPI_NO_OP,
			       MPI_LAND, MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR,	   MPI_BXOR };
	const MPI_Datatype integers[] = { MPI_SHORT, MPI_INT, MPI_LONG };
	static union values target;
	MPI_Win window;

	MPI_Win_create(&target, sizeof(target), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	MPI_Win_lock_all(0, window);
	for (int type = 0; type < 3; type++) {
		for (int op = 0; op < 12; op++)
			try_operation(window, integers[type], ops[op]);
		try_swaps(window, integers[type]);
	}
	for (int op = 0; op < 6; op++)
		try_operation(window, MPI_DOUBLE, ops[op]);
	try_operation(window, MPI_2INT, MPI_MAXLOC);
	try_operation(window, MPI_2INT, MPI_MINLOC);
	MPI_Win_unlock_all(window);
	MPI_Win_free(&window);
}

/* The test takes rank 1's link away during the pause. Rank 0 must die of an error, in words. */
static void send_to_the_unreachable(void)
{
	MPI_Barrier(MPI_COMM_WORLD);
	while (rank)
		pause();
	puts("paused");
	fflush(stdout);
	getchar();
	MPI_Send(out, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
	MPI_Recv(in, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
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
		else if (!strcmp(argv[i], "accumulates"))
			accumulates();
		else if (!strcmp(argv[i], "unreachable"))
			send_to_the_unreachable();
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
