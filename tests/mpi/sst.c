// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Writes or reads steps of an array through ADIOS2's SST, with its libfabric data plane. */
#include <adios2_c.h>
#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define STEPS 10
#define WORDS ((size_t)1 << 19)
#define OK(call)                                                                                   \
	do {                                                                                       \
		if ((call) != adios2_error_none)                                                   \
			errx(1, "%s failed", #call);                                               \
	} while (0)

static uint64_t words[WORDS];

static uint64_t pattern(size_t step, size_t index)
{
	return (step * WORDS + index + 1) * 0x9e3779b97f4a7c15;
}

static void write_steps(adios2_io *io, adios2_engine *engine)
{
	size_t start = 0, count = WORDS;
	adios2_variable *array =
		adios2_define_variable(io, "array", adios2_type_uint64_t, 1, &count, &start, &count,
				       adios2_constant_dims_true);
	adios2_step_status status;

	for (size_t step = 0; step < STEPS; step++) {
		for (size_t i = 0; i < WORDS; i++)
			words[i] = pattern(step, i);
		OK(adios2_begin_step(engine, adios2_step_mode_append, -1, &status));
		OK(adios2_put(engine, array, words, adios2_mode_sync));
		OK(adios2_end_step(engine));
	}
}

static void read_steps(adios2_io *io, adios2_engine *engine)
{
	adios2_step_status status;
	size_t step;

	for (step = 0;; step++) {
		OK(adios2_begin_step(engine, adios2_step_mode_read, -1, &status));
		if (status != adios2_step_status_ok)
			break;
		OK(adios2_get(engine, adios2_inquire_variable(io, "array"), words,
			      adios2_mode_deferred));
		OK(adios2_end_step(engine));
		for (size_t i = 0; i < WORDS; i++)
			if (words[i] != pattern(step, i))
				errx(1, "word %zu of step %zu is wrong", i, step);
	}
	printf("checked %zu steps\n", step);
}

int main(int argc, char **argv)
{
	adios2_adios *adios = adios2_init_serial();
	adios2_io *io = adios2_declare_io(adios, "io");
	bool writes = argc == 3 && !strcmp(argv[1], "write");
	adios2_engine *engine;

	if (argc != 3)
		errx(2, "usage: sst write|read STREAM");
	OK(adios2_set_engine(io, "SST"));
	OK(adios2_set_parameter(io, "DataTransport", "RDMA"));
	engine = adios2_open(io, argv[2], writes ? adios2_mode_write : adios2_mode_read);
	if (!engine)
		errx(1, "cannot open %s", argv[2]);
	(writes ? write_steps : read_steps)(io, engine);
	OK(adios2_close(engine));
	OK(adios2_finalize(adios));
	return 0;
}
