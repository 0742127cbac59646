/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A completion counter: counts of successes and of errors, each shown in a process's word. */
#ifndef SEFA_NIC_OBJECTS_COMP_CNTR_H
#define SEFA_NIC_OBJECTS_COMP_CNTR_H

#include <linux/spinlock.h>

#include "../../host.h"

/* One of the two counts. */
struct sefa_tally {
	struct sefa_backing *backing; /* an aligned 64-bit word, which is never read */
	spinlock_t lock; /* for the value, and so that the stores to the word keep their order */
	u32 value;
};

struct sefa_comp_cntr {
	struct sefa_tally successes;
	struct sefa_tally errors;
};

/* Takes the backing over, and stores 0 there. */
void sefa_tally_init(struct sefa_tally *tally, struct sefa_backing *backing);
/* May sleep. Does nothing to one that is still zeroed. */
void sefa_tally_destroy(struct sefa_tally *tally);
/* Whoever sees the new value also sees what came before. Values wrap round. */
void sefa_tally_set(struct sefa_tally *tally, u32 value);
void sefa_tally_add(struct sefa_tally *tally, u32 amount);

static inline u32 sefa_tally_read(const struct sefa_tally *tally)
{
	return READ_ONCE(tally->value);
}

#endif /* SEFA_NIC_OBJECTS_COMP_CNTR_H */
