/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An intrusive hash table that costs a pointer in each item and less than one beside it. */
#ifndef SEFA_FI_HASH_H
#define SEFA_FI_HASH_H

#include "base/provider.h"

struct hash_node {
	struct hash_node *next;
};

struct hash {
	struct hash_node **buckets;
	struct hash_node *first_bucket; /* the only one until the table grows */
	size_t mask;
	size_t count;
	uint64_t (*hash_of)(const struct hash_node *node);
};

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ull;
	return hash ^ hash >> 32;
}

void sfi_hash_init(struct hash *table, uint64_t (*hash_of)(const struct hash_node *node));
void sfi_hash_free(struct hash *table);
void sfi_hash_insert(struct hash *table, struct hash_node *node);
void sfi_hash_remove(struct hash *table, struct hash_node *node);

/* Visits the candidates for a hash value, or one bucket by number. The body may remove node. */
#define hash_for_each(node, table, value)                                                          \
	for (struct hash_node *node = (table)->buckets[(value) & (table)->mask], *node##_next;     \
	     node && (node##_next = node->next, 1); node = node##_next)

#endif /* SEFA_FI_HASH_H */
