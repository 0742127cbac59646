// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Four processes on three NICs of two hosts; see tests/engine/README.md. */
#include <stdio.h>
#include <stdlib.h>

#include "crowd.h"
#include "process.h"

#define NR_SABOTEURS 2
/* Each acts after about so many requests, so that the mix is alike on any machine. */
#define REQUESTS_PER_SABOTAGE 100

static struct process processes[NR_PROCESSES];

static void sabotage(void *unused)
{
	while (!ledger_is_full()) {
		u32 next = ledger_size() + below(2 * REQUESTS_PER_SABOTAGE);

		while (ledger_size() < next && !ledger_is_full())
			shim_sleep_ns(below(NSEC_PER_MSEC));
		process_sabotage(&processes[below(NR_PROCESSES)]);
	}
}

static void run(void)
{
	struct shim_thread *threads[NR_PROCESSES + NR_SABOTEURS];
	struct wire_netdev *netdevs[NR_NETDEVS];
	u32 mtu = one_in(2) ? 1500 : 9000, nr_threads = 0;

	/* The first two share a host. */
	for (u32 i = 0; i < NR_NETDEVS; i++)
		netdevs[i] = wire_add_netdev(i / 2, mtu);
	for (u32 i = 0; i < NR_PROCESSES; i++) {
		processes[i] = (struct process){ .index = i, .netdevs = netdevs };
		threads[nr_threads++] = shim_thread_start(process_run, &processes[i]);
	}
	for (u32 i = 0; !calm && i < NR_SABOTEURS; i++)
		threads[nr_threads++] = shim_thread_start(sabotage, NULL);
	while (nr_threads)
		shim_thread_join(threads[--nr_threads]);
}

static u64 parse(const char *name, const char *text, u64 least, u64 most)
{
	char *end;
	u64 value = strtoull(text, &end, 10);

	if (end == text || *end || value < least || value > most) {
		fprintf(stderr, "%s must be a number from %llu to %llu, not '%s'\n", name, least,
			most, text);
		exit(2);
	}
	return value;
}

static int check_crowd(void)
{
	shim_start((struct shim_options){});
	wire_start((struct wire_options){});
	user_load_module();
	crowd_check();
	wire_stop();
	user_unload_module();
	shim_stop();
	return 0;
}

int main(int argc, char **argv)
{
	u32 nr_requests;
	u64 seed;

	if (argc == 2 && strcmp(argv[1], "crowd") == 0)
		return check_crowd();
	calm = argc == 4 && strcmp(argv[3], "calm") == 0;
	if (argc != 3 + calm) {
		fprintf(stderr, "usage: %s SEED REQUESTS [calm], or %s crowd\n", argv[0], argv[0]);
		return 2;
	}
	seed = parse("SEED", argv[1], 0, U32_MAX);
	nr_requests = parse("REQUESTS", argv[2], 1, MAX_REQUESTS);
	shim_start((struct shim_options){ .seed = seed, .no_memory_odds = calm ? 0 : 500 });
	ledger_init(nr_requests);
	wire_start((struct wire_options){
		.loss_odds = 100, .copy_odds = 100, .delay_odds = 10, .join_odds = 50 });
	user_load_module();
	run();
	wire_stop();
	count_by(stripes_joined, wire_nr_joined());
	user_unload_module();
	shim_stop();
	ledger_close();
	return 0;
}
