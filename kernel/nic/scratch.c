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
		sefa_scratch_free(scratch, per_cpu_ptr(scratch->slots, cpu)->piece);
	free_percpu(scratch->slots);
}

void sefa_scratch_free(struct sefa_scratch *scratch, void *piece)
{
	if (piece && scratch->trim)
		scratch->trim(piece);
	kfree(piece);
}

void sefa_scratch_trim(struct sefa_scratch *scratch)
{
	int cpu;

	for_each_possible_cpu(cpu) {
		struct sefa_scratch_slot *slot = per_cpu_ptr(scratch->slots, cpu);
		void *piece = xchg(&slot->piece, NULL);

		if (!piece)
			continue;
		scratch->trim(piece);
		if (cmpxchg(&slot->piece, NULL, piece))
			kfree(piece);
	}
}
