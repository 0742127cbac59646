// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * sefa-sim [STORY] FIRST_SEED [COUNT]: each seed chooses a scenario and the faults in it, or the
 * details of a story.
 */
#include "story.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	bool is_named = argc > 1 && !isdigit(argv[1][0]);
	const struct story *story = is_named ? story_find(argv[1]) : NULL;
	char **numbers = argv + 1 + is_named;
	int given = argc - 1 - is_named;
	u64 first = given > 0 ? strtoull(numbers[0], NULL, 0) : 0;
	u64 count = given > 1 ? strtoull(numbers[1], NULL, 0) : 1;

	if (given < 1 || given > 2 || !count || (is_named && !story)) {
		fputs("usage: sefa-sim [STORY] FIRST_SEED [COUNT]\n", stderr);
		return 2;
	}
	for (u64 seed = first; seed - first < count; seed++) {
		clock_start(seed);
		healed = false;
		if (story)
			story_run(story);
		else
			workload_run();
	}
	printf("seeds %llu succeeded %llu refused %llu failed %llu bytes %llu resent %llu "
	       "coalesced %llu given_up %llu\n",
	       count, totals.succeeded, totals.refused, totals.failed, totals.bytes, totals.resent,
	       totals.coalesced, totals.given_up);
	return 0;
}
