// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Hash tables by id. They are tiny while idle, and adding to one cannot fail. */
#include "internal.h"

#define GROWN_BUCKETS 256
#define MIXER 0x9e3779b1u
#define GROW_AT (4 * SRD_TABLE_INLINE)

/* The peer chooses its ids, so it must not know which of them share a bucket. */
static struct hlist_head *bucket_of(const struct srd_table *table, u32 id)
{
	u32 hash = (id ^ table->salt) * MIXER;

	return &table->buckets[(hash ^ hash >> 15) * MIXER >> 24 & table->mask];
}

void srd_table_init(struct srd_table *table)
{
	*table = (struct srd_table){
		.buckets = table->first_buckets,
		.mask = SRD_TABLE_INLINE - 1,
	};
}

static noinline void grow(struct srd_conn_state *c, struct srd_table *table)
{
	struct hlist_head *buckets = srd_alloc(c, GROWN_BUCKETS * sizeof(*buckets));
	struct hlist_node *next;
	struct srd_entry *entry;
	u32 i;

	if (!buckets)
		return;
	table->buckets = buckets;
	table->mask = GROWN_BUCKETS - 1;
	table->salt = c->host->ops->random(srd_conn_of(c));
	for (i = 0; i < SRD_TABLE_INLINE; i++) {
		hlist_for_each_entry_safe(entry, next, &table->first_buckets[i], node) {
			hlist_del_init(&entry->node);
			hlist_add_head(&entry->node, bucket_of(table, entry->id));
		}
	}
}

void srd_table_add(struct srd_conn_state *c, struct srd_table *table, struct srd_entry *entry)
{
	if (unlikely(++table->count > GROW_AT && table->buckets == table->first_buckets))
		grow(c, table);
	hlist_add_head(&entry->node, bucket_of(table, entry->id));
}

struct srd_entry *srd_table_find(const struct srd_table *table, u32 id)
{
	struct srd_entry *entry;

	hlist_for_each_entry(entry, bucket_of(table, id), node)
		if (entry->id == id)
			return entry;
	return NULL;
}

/* For emptying a table: start with *bucket at 0, and remove each entry returned. */
struct srd_entry *srd_table_next(const struct srd_table *table, u32 *bucket)
{
	for (; *bucket <= table->mask; ++*bucket)
		if (!hlist_empty(&table->buckets[*bucket]))
			return hlist_entry(table->buckets[*bucket].first, struct srd_entry, node);
	return NULL;
}

/* The table must be empty. */
void srd_table_trim(struct srd_conn_state *c, struct srd_table *table)
{
	if (table->buckets != table->first_buckets)
		srd_free(c, table->buckets);
	srd_table_init(table);
}
