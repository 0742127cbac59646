/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_RHASHTABLE_H
#define SHIM_LINUX_RHASHTABLE_H

#include <linux/rculist.h>
#include <linux/rhashtable-types.h>

#define rhashtable_init(table, params) (*(table) = (struct rhashtable){}, 0)
#define rhashtable_destroy(table) shim_assert(!atomic_read(&(table)->nelems))
#define rhashtable_insert_fast rhashtable_lookup_insert_fast

void *rhashtable_lookup(struct rhashtable *table, const void *key, struct rhashtable_params params);
void *rhashtable_lookup_fast(struct rhashtable *table, const void *key,
			     struct rhashtable_params params);
int rhashtable_lookup_insert_fast(struct rhashtable *table, struct rhash_head *head,
				  struct rhashtable_params params);
void rhashtable_remove_fast(struct rhashtable *table, struct rhash_head *head,
			    struct rhashtable_params params);

#endif /* SHIM_LINUX_RHASHTABLE_H */
