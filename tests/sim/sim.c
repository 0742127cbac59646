// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* sefa-sim FIRST_SEED [COUNT]: each seed chooses a scenario, and the faults in it. */
#include "sim.h"

#include <stdio.h>
#include <stdlib.h>

/* Past the last request: a give-up, an idle expiry, and time for a slow link to drain. */
#define LONGEST_AFTERMATH (400 * SECOND)

#define PICK(...)                                                                                  \
	({                                                                                         \
		static const u64 choices[] = { __VA_ARGS__ };                                      \
		choices[random_below(ARRAY_SIZE(choices))];                                        \
	})

static u64 longest_way(void)
{
	return 2 * scenario.delay + scenario.jitter +
	       scenario.queue_bytes * US / scenario.bytes_per_us;
}

/* One statement each, because the order within an initialiser is the compiler's choice. */
static void choose_scenario(void)
{
	scenario.nics = 1 + random_below(MAX_NICS);
	scenario.paths = 1 + random_below(MAX_PATHS);
	scenario.mtu = PICK(1232, 1472, 1472, 8972, 8972);
	scenario.requests = PICK(20, 100, 100, 400, 3000);
	scenario.delay = PICK(5 * US, 20 * US, 200 * US, 5 * MS);
	scenario.jitter = PICK(0, 0, 10 * US, 2 * MS);
	scenario.span = PICK(1 * MS, 50 * MS, 2 * SECOND, 200 * SECOND);
	scenario.bytes_per_us = PICK(125, 1250, 12500);
	scenario.queue_bytes = PICK(32 << 10, 256 << 10, 4 << 20);
	scenario.mark_bytes = PICK(UINT32_MAX, 24 << 10);
	scenario.loss = PICK(0, 0, 10, 100, 500, 1500);
	scenario.burst_loss = PICK(0, 0, 20);
	scenario.duplication = PICK(0, 100, 1000);
	scenario.long_delay = PICK(0, 0, 30);
	scenario.failed_allocations = PICK(0, 0, 0, 500);
	scenario.refusals = PICK(0, 200, 3000);
	scenario.cancels = PICK(0, 0, 1000);
	scenario.slow_copies = PICK(0, 3000);
	scenario.black_hole = PICK(0, 0, 0, 0, 1300);
	scenario.dead_path = scenario.paths > 1 && chance(2000);
	scenario.partitions = chance(2000);
	scenario.restarts = chance(2000);
	scenario.wraps = chance(5000);
	/* An error of 100 ms is where probes would begin to thin out. */
	scenario.longest_round_trip = scenario.long_delay ? 0 : 2 * longest_way() + 100 * MS;
}

static void run_seed(u64 seed)
{
	clock_start(seed);
	healed = false;
	choose_scenario();
	nics_start();
	network_start();
	workload_start();
	clock_run(now + scenario.span + LONGEST_AFTERMATH);
	workload_verify();
}

int main(int argc, char **argv)
{
	u64 first = argc > 1 ? strtoull(argv[1], NULL, 0) : 0;
	u64 count = argc > 2 ? strtoull(argv[2], NULL, 0) : 1;

	if (argc < 2 || argc > 3 || !count) {
		fputs("usage: sefa-sim FIRST_SEED [COUNT]\n", stderr);
		return 2;
	}
	for (u64 seed = first; seed - first < count; seed++)
		run_seed(seed);
	printf("seeds %llu succeeded %llu refused %llu failed %llu bytes %llu resent %llu "
	       "sequels %llu\n",
	       count, totals.succeeded, totals.refused, totals.failed, totals.bytes, totals.resent,
	       totals.sequels);
	return 0;
}
