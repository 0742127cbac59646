/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Working memory that is too large for the stack, one piece for each CPU.
 *
 * Bottom halves off does not make it a task's own: PREEMPT_RT preempts such a
 * task, and a qdisc can hand a packet back to us while we send. So a user takes
 * the piece out of its slot, and one that finds the slot empty allocates another.
 */
#ifndef SEFA_NIC_BASE_SCRATCH_H
#define SEFA_NIC_BASE_SCRATCH_H

#include <linux/percpu.h>
#include <linux/slab.h>

struct sefa_scratch_slot {
	void *piece;
};

struct sefa_scratch {
	size_t size;
	struct sefa_scratch_slot __percpu *slots;
};

int sefa_scratch_init(struct sefa_scratch *scratch);
void sefa_scratch_destroy(struct sefa_scratch *scratch);

/* Zeroed, or as its last user left it. NULL for lack of memory. */
static inline void *sefa_scratch_get(struct sefa_scratch *scratch)
{
	return this_cpu_xchg(scratch->slots->piece, NULL) ?:
	       kzalloc(scratch->size, GFP_ATOMIC | __GFP_NOWARN);
}

static inline void sefa_scratch_put(struct sefa_scratch *scratch, void *piece)
{
	if (unlikely(this_cpu_cmpxchg(scratch->slots->piece, NULL, piece)))
		kfree(piece);
}

#endif /* SEFA_NIC_BASE_SCRATCH_H */
