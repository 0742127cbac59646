// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/bitmap.h>
#include <linux/sizes.h>

#include "pool.h"

static_assert(sizeof(struct sefa_overflow) + SEFA_MAX_POOLED_SEND <= SZ_32K);
static_assert(SEFA_MAX_POOL_SIZE / SEFA_POOL_BLOCK < SEFA_PLACE_OVERFLOW);

int sefa_pool_init(struct sefa_pool *pool, const struct sefa_qp_config *config)
{
	u32 ring = 1;

	INIT_LIST_HEAD(&pool->overflow);
	pool->nr_blocks = config->pool_size / SEFA_POOL_BLOCK;
	pool->nr_free = pool->nr_blocks;
	if (!pool->nr_blocks)
		return 0;
	while (ring < pool->nr_blocks)
		ring *= 2;
	pool->lent_mask = ring - 1;
	pool->lent = kvcalloc(ring, sizeof(*pool->lent), GFP_KERNEL_ACCOUNT);
	pool->used = bitmap_zalloc(pool->nr_blocks, GFP_KERNEL_ACCOUNT);
	if (pool->lent && pool->used)
		return 0;
	sefa_pool_destroy(pool);
	return -ENOMEM;
}

void sefa_pool_destroy(struct sefa_pool *pool)
{
	bitmap_free(pool->used);
	kvfree(pool->lent);
}

void sefa_pool_reset(struct sefa_pool *pool, struct list_head *overflow)
{
	if (pool->nr_blocks)
		bitmap_clear(pool->used, 0, pool->nr_blocks);
	pool->nr_free = pool->nr_blocks;
	pool->nr_lent = 0;
	pool->nr_returned = 0;
	list_splice_tail_init(&pool->overflow, overflow);
	pool->overflow_bytes = 0;
}

static void free_blocks(struct sefa_pool *pool, struct sefa_blocks blocks)
{
	bitmap_clear(pool->used, blocks.first, blocks.count);
	pool->nr_free += blocks.count;
}

/* A count that is false is ignored, or lets the process's own messages be overwritten. */
static void take_back(struct sefa_pool *pool, const struct sefa_qp *qp)
{
	/* Pairs with the process's release: it has read the sends that it counts. */
	u32 word = le32_to_cpu(smp_load_acquire(&qp->config.sq_doorbell->pool_consumer));

	if (word - pool->nr_returned > pool->nr_lent - pool->nr_returned)
		return;
	while (pool->nr_returned != word)
		free_blocks(pool, pool->lent[pool->nr_returned++ & pool->lent_mask]);
}

static bool take_blocks(struct sefa_pool *pool, u32 count, struct sefa_blocks *blocks)
{
	unsigned long first;

	if (count > pool->nr_free)
		return false;
	/* A pool that keeps emptying uses only its start, which stays in the cache. */
	if (pool->nr_free == pool->nr_blocks)
		pool->cursor = 0;
	first = bitmap_find_next_zero_area(pool->used, pool->nr_blocks, pool->cursor, count, 0);
	if (first >= pool->nr_blocks)
		first = bitmap_find_next_zero_area(pool->used, pool->nr_blocks, 0, count, 0);
	if (first >= pool->nr_blocks)
		return false;
	bitmap_set(pool->used, first, count);
	pool->nr_free -= count;
	pool->cursor = first + count;
	*blocks = (struct sefa_blocks){ first, count };
	return true;
}

static u32 overflow_cost(u32 length)
{
	return kmalloc_size_roundup(sizeof(struct sefa_overflow) + length) +
	       SEFA_HELD_COMPLETION_COST;
}

bool sefa_pool_take(struct sefa_pool *pool, const struct sefa_qp *qp, u32 length,
		    struct sefa_place *place)
{
	take_back(pool, qp);
	if (likely(take_blocks(pool, DIV_ROUND_UP(length ?: 1, SEFA_POOL_BLOCK), &place->blocks)))
		return true;
	if (overflow_cost(length) > qp->config.overflow_size - pool->overflow_bytes)
		return false;
	place->overflow = sefa_memcg_zalloc(qp->memcg, sizeof(*place->overflow) + length,
					    GFP_NOWAIT | __GFP_NOWARN);
	if (!place->overflow)
		return false;
	place->overflow->length = length;
	pool->overflow_bytes += overflow_cost(length);
	sefa_count(qp->nic, SEFA_OVERFLOWS, 1);
	return true;
}

void sefa_pool_lend(struct sefa_pool *pool, struct sefa_place *place)
{
	if (place->blocks.count)
		pool->lent[pool->nr_lent++ & pool->lent_mask] = place->blocks;
	else if (place->overflow)
		list_add_tail(&place->overflow->node, &pool->overflow);
	*place = (struct sefa_place){};
}

void sefa_pool_put_back(struct sefa_pool *pool, struct sefa_place *place)
{
	if (place->blocks.count)
		free_blocks(pool, place->blocks);
	else if (place->overflow)
		pool->overflow_bytes -= overflow_cost(place->overflow->length);
	kfree(place->overflow);
	*place = (struct sefa_place){};
}

struct sefa_overflow *sefa_pool_fetch(struct sefa_pool *pool)
{
	struct sefa_overflow *oldest;

	oldest = list_first_entry_or_null(&pool->overflow, struct sefa_overflow, node);
	if (oldest) {
		list_del(&oldest->node);
		pool->overflow_bytes -= overflow_cost(oldest->length);
	}
	return oldest;
}
