/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A receive pool stands in for a QP's posted receives: each send takes as many blocks of one
 * registered range as it needs. One that finds no room overflows into kernel memory, from where
 * the process fetches it. The caller holds the receive queue's lock.
 */
#ifndef SEFA_NIC_RESPONDER_POOL_H
#define SEFA_NIC_RESPONDER_POOL_H

#include "../objects/qp.h"

struct sefa_blocks {
	u16 first;
	u16 count;
};

/* Where a send lies: in blocks, or in overflow, or in neither if it is not pooled. */
struct sefa_place {
	struct sefa_blocks blocks;
	struct sefa_overflow *overflow;
};

struct sefa_pool {
	unsigned long *used; /* a bit for each block */
	u32 nr_blocks, nr_free;
	u32 cursor; /* where the next search starts */

	/* A ring of the blocks that the process has been given, in the order of their CQEs. */
	struct sefa_blocks *lent;
	u32 lent_mask;
	u32 nr_lent, nr_returned;

	struct list_head overflow; /* whole sends, in the order of their CQEs */
	u32 overflow_bytes; /* with those still arriving */
};

/* These two may sleep, and need no lock. A QP with no pool_size gets an empty one. */
int sefa_pool_init(struct sefa_pool *pool, const struct sefa_qp_config *config);
void sefa_pool_destroy(struct sefa_pool *pool);
/* Makes all blocks free again, and moves what has overflowed to a list. */
void sefa_pool_reset(struct sefa_pool *pool, struct list_head *overflow);

/* False if there is no room. */
bool sefa_pool_take(struct sefa_pool *pool, const struct sefa_qp *qp, u32 length,
		    struct sefa_place *place);
/* One of these two follows, unless the QP has stopped since. Both clear the place. */
void sefa_pool_lend(struct sefa_pool *pool, struct sefa_place *place);
void sefa_pool_put_back(struct sefa_pool *pool, struct sefa_place *place);
/* The oldest whole send that has overflowed, or NULL. */
struct sefa_overflow *sefa_pool_fetch(struct sefa_pool *pool);

#endif /* SEFA_NIC_RESPONDER_POOL_H */
