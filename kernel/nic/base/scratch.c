// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/topology.h>

#include "scratch.h"

int sefa_scratch_init(struct sefa_scratch *scratch)
{
	int cpu;

	scratch->slots = alloc_percpu(struct sefa_scratch_slot);
	if (!scratch->slots)
		return -ENOMEM;
	for_each_possible_cpu(cpu) {
		void *piece = kzalloc_node(scratch->size, GFP_KERNEL, cpu_to_node(cpu));

		if (!piece) {
			sefa_scratch_destroy(scratch);
			return -ENOMEM;
		}
		per_cpu_ptr(scratch->slots, cpu)->piece = piece;
	}
	return 0;
}

void sefa_scratch_destroy(struct sefa_scratch *scratch)
{
	int cpu;

	for_each_possible_cpu(cpu)
		kfree(per_cpu_ptr(scratch->slots, cpu)->piece);
	free_percpu(scratch->slots);
}
