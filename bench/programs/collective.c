// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Prints the mean microseconds of an MPI collective. SIZE is a rank's bytes for one other. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
	bool is_valid = argc == 4 && (!strcmp(argv[1], "allreduce") ||
				      !strcmp(argv[1], "alltoall") || !strcmp(argv[1], "barrier"));
	int count = is_valid ? (int)(strtol(argv[2], NULL, 10) / sizeof(double)) : 0;
	long rounds = is_valid ? strtol(argv[3], NULL, 10) : 0;
	double began = 0, *from, *to;
	int rank, ranks;

	if (count <= 0 || rounds <= 0) {
		fputs("usage: mpi-bench allreduce|alltoall|barrier SIZE ROUNDS\n", stderr);
		return 2;
	}
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	from = calloc((size_t)2 * count * ranks, sizeof(*from));
	if (!from)
		return MPI_Abort(MPI_COMM_WORLD, 1);
	to = from + (size_t)count * ranks;
	/* The first tenth is a warm-up. */
	for (long round = -1 - rounds / 10; round < rounds; round++) {
		if (!round)
			began = MPI_Wtime();
		if (!strcmp(argv[1], "allreduce"))
			MPI_Allreduce(from, to, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
		else if (!strcmp(argv[1], "barrier"))
			MPI_Barrier(MPI_COMM_WORLD);
		else
			MPI_Alltoall(from, count, MPI_DOUBLE, to, count, MPI_DOUBLE,
				     MPI_COMM_WORLD);
	}
	MPI_Barrier(MPI_COMM_WORLD);
	if (!rank)
		printf("%.1f\n", (MPI_Wtime() - began) * 1e6 / (double)rounds);
	free(from);
	return MPI_Finalize();
}
