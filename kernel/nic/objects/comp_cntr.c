// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <sefa/abi.h>

#include "comp_cntr.h"

static void store(struct sefa_tally *tally, u32 value)
{
	struct sefa_backing *backing = tally->backing;
	u32 length = sizeof(u64);
	u64 *word = backing->ops->map(backing, 0, &length);

	lockdep_assert_held(&tally->lock);
	WRITE_ONCE(tally->value, value & SEFA_COMP_CNTR_MAX_VALUE);
	/* Publishes the payload that the count stands for. Not every CPU can release 64 bits. */
	smp_mb();
	WRITE_ONCE(*word, tally->value);
	backing->ops->unmap(backing, 0, word, sizeof(*word));
}

void sefa_tally_set(struct sefa_tally *tally, u32 value)
{
	spin_lock_bh(&tally->lock);
	store(tally, value);
	spin_unlock_bh(&tally->lock);
}

void sefa_tally_add(struct sefa_tally *tally, u32 amount)
{
	spin_lock_bh(&tally->lock);
	store(tally, tally->value + amount);
	spin_unlock_bh(&tally->lock);
}

void sefa_tally_init(struct sefa_tally *tally, struct sefa_backing *backing)
{
	spin_lock_init(&tally->lock);
	tally->backing = backing;
	sefa_tally_set(tally, 0);
}

void sefa_tally_destroy(struct sefa_tally *tally)
{
	if (!tally->backing)
		return;
	tally->backing->ops->uncharge(tally->backing);
	tally->backing->ops->release(tally->backing);
}
