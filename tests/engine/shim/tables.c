// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The xarray and the rhashtable. Writers take a lock, and readers need RCU. */
#include <linux/rhashtable.h>
#include <linux/sched.h>
#include <linux/string.h>
#include <linux/xarray.h>

void *xa_load(struct xarray *array, u16 index)
{
	void **leaf, *entry;

	rcu_read_lock();
	leaf = rcu_dereference(array->leaves[index / SHIM_XA_SLOTS]);
	entry = leaf ? rcu_dereference(leaf[index % SHIM_XA_SLOTS]) : NULL;
	rcu_read_unlock();
	shim_preempt_at(entry);
	return entry;
}

struct leaf {
	void *slots[SHIM_XA_SLOTS];
	u32 count;
	struct rcu_head rcu;
};

int xa_insert(struct xarray *array, u16 index, void *entry, gfp_t flags)
{
	void ***place = &array->leaves[index / SHIM_XA_SLOTS];
	struct leaf *leaf;
	bool busy;

	shim_lock(&array->lock);
	leaf = (struct leaf *)*place ?: kzalloc(sizeof(*leaf), flags | __GFP_NOFAIL);
	busy = leaf->slots[index % SHIM_XA_SLOTS];
	if (!busy) {
		leaf->count++;
		rcu_assign_pointer(leaf->slots[index % SHIM_XA_SLOTS], entry);
		rcu_assign_pointer(*place, leaf->slots);
		WRITE_ONCE(array->count, array->count + 1);
	}
	shim_unlock(&array->lock);
	return busy ? -EBUSY : 0;
}

/* The caller serialises allocations. */
int xa_alloc_cyclic(struct xarray *array, u32 *index, void *entry, struct xa_limit limit, u32 *next,
		    gfp_t flags)
{
	for (u32 tries = limit.min; tries <= limit.max; tries++) {
		*index = *next < limit.min || *next > limit.max ? limit.min : *next;
		*next = *index + 1;
		if (!xa_insert(array, *index, entry, flags))
			return 0;
	}
	return -EBUSY;
}

/* As in the kernel, an empty array holds no memory. */
void xa_erase(struct xarray *array, u16 index)
{
	void ***place = &array->leaves[index / SHIM_XA_SLOTS];
	struct leaf *leaf;

	shim_lock(&array->lock);
	leaf = (struct leaf *)*place;
	shim_assert(leaf && leaf->slots[index % SHIM_XA_SLOTS]);
	WRITE_ONCE(leaf->slots[index % SHIM_XA_SLOTS], NULL);
	WRITE_ONCE(array->count, array->count - 1);
	if (!--leaf->count) {
		WRITE_ONCE(*place, NULL);
		kfree_rcu(leaf, rcu);
	}
	shim_unlock(&array->lock);
}

static struct rhash_head **bucket_of(struct rhashtable *table, const void *key,
				     struct rhashtable_params params)
{
	return &table->buckets[shim_hash(key, params.key_len, 0) % SHIM_BUCKETS];
}

static const void *key_of(const struct rhash_head *head, struct rhashtable_params params)
{
	return (const char *)head - params.head_offset + params.key_offset;
}

void *rhashtable_lookup(struct rhashtable *table, const void *key, struct rhashtable_params params)
{
	struct rhash_head *head = rcu_dereference(*bucket_of(table, key, params));
	struct rhashtable_compare_arg argument = { key };

	for (; head; head = rcu_dereference(head->next)) {
		void *object = (char *)head - params.head_offset;

		shim_preempt_at(object);
		if (params.obj_cmpfn ? params.obj_cmpfn(&argument, object) == 0
				     : memcmp(key, key_of(head, params), params.key_len) == 0)
			return object;
	}
	return NULL;
}

void *rhashtable_lookup_fast(struct rhashtable *table, const void *key,
			     struct rhashtable_params params)
{
	void *object;

	rcu_read_lock();
	object = rhashtable_lookup(table, key, params);
	rcu_read_unlock();
	return object;
}

int rhashtable_lookup_insert_fast(struct rhashtable *table, struct rhash_head *head,
				  struct rhashtable_params params)
{
	struct rhash_head **bucket = bucket_of(table, key_of(head, params), params);
	bool exists;

	shim_lock(&table->lock);
	exists = rhashtable_lookup_fast(table, key_of(head, params), params);
	if (!exists) {
		head->next = *bucket;
		rcu_assign_pointer(*bucket, head);
		atomic_inc(&table->nelems);
	}
	shim_unlock(&table->lock);
	return exists ? -EEXIST : 0;
}

void rhashtable_remove_fast(struct rhashtable *table, struct rhash_head *head,
			    struct rhashtable_params params)
{
	struct rhash_head **link = bucket_of(table, key_of(head, params), params);

	shim_lock(&table->lock);
	while (*link != head)
		link = &(*link)->next;
	rcu_assign_pointer(*link, head->next);
	atomic_dec(&table->nelems);
	shim_unlock(&table->lock);
}
