// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The pool of records. It keeps what it has allocated until the connection idles. */
#include "internal.h"

#define TRIM_BUDGET 512

/*
 * Keeps one spare record for each started message, so that aborting it cannot fail, and two more,
 * so that another message can start and send a chunk.
 */
bool srd_pool_reserve(struct srd_conn_state *c)
{
	u32 count = c->out.requests.count + c->out.responses.count + 2;
	struct srd_pool *pool = &c->pool;

	for (; pool->nr_spare < count; pool->nr_spare++) {
		struct srd_record *record = srd_alloc(c, sizeof(*record));

		if (!record)
			return false;
		hlist_add_head(&record->sibling, &pool->spare);
	}
	return true;
}

static struct srd_record *pop_spare(struct srd_pool *pool)
{
	struct srd_record *record = hlist_entry(pool->spare.first, struct srd_record, sibling);

	hlist_del(&record->sibling);
	pool->nr_spare--;
	return record;
}

void srd_pool_trim(struct srd_conn_state *c)
{
	struct srd_pool *pool = &c->pool;
	u32 budget;

	for (budget = TRIM_BUDGET; budget && pool->nr_spare; budget--)
		srd_free(c, pop_spare(pool));
}

/* One that was reserved. It has no message; the caller fills the rest and lists it. */
struct srd_record *srd_record_get(struct srd_conn_state *c)
{
	struct srd_record *record = pop_spare(&c->pool);

	c->pool.nr_used++;
	record->message = NULL;
	record->pending = 0;
	return record;
}

void srd_record_put(struct srd_conn_state *c, struct srd_record *record)
{
	if (record->pending && !(record->flags & SRD_RECORD_LOST))
		c->recovery.in_flight -= hweight64(record->pending) * record->weight;
	if (record->message)
		hlist_del(&record->sibling);
	list_del(&record->link);
	hlist_add_head(&record->sibling, &c->pool.spare);
	c->pool.nr_spare++;
	c->pool.nr_used--;
}
