// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/hash.h"

void sfi_hash_init(struct hash *table, uint64_t (*hash_of)(const struct hash_node *node))
{
	*table = (struct hash){ .buckets = &table->first_bucket, .hash_of = hash_of };
}

void sfi_hash_free(struct hash *table)
{
	if (table->mask)
		free(table->buckets);
}

static struct hash_node **bucket_of(const struct hash *table, const struct hash_node *node)
{
	return &table->buckets[table->hash_of(node) & table->mask];
}

static void push(struct hash *table, struct hash_node *node)
{
	struct hash_node **bucket = bucket_of(table, node);

	node->next = *bucket;
	*bucket = node;
}

/* Without memory the chains just grow longer. */
static void grow(struct hash *table)
{
	struct hash old = *table;
	struct hash_node **buckets = calloc(2 * (old.mask + 1), sizeof(struct hash_node *));

	if (!buckets)
		return;
	table->buckets = buckets;
	table->mask = 2 * old.mask + 1;
	for (size_t i = 0; i <= old.mask; i++)
		hash_for_each (node, &old, i)
			push(table, node);
	sfi_hash_free(&old);
}

void sfi_hash_insert(struct hash *table, struct hash_node *node)
{
	if (++table->count > 3 * (table->mask + 1))
		grow(table);
	push(table, node);
}

void sfi_hash_remove(struct hash *table, struct hash_node *node)
{
	struct hash_node **place = bucket_of(table, node);

	while (*place != node)
		place = &(*place)->next;
	*place = node->next;
	table->count--;
}
