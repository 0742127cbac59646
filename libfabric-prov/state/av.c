// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "state/av.h"

static uint64_t hash_of_entry(const struct hash_node *node)
{
	return address_hash(&container_of(node, struct av_entry, node)->address);
}

void sfi_av_init(struct av *av)
{
	sfi_hash_init(&av->entries, hash_of_entry);
}

void sfi_av_free(struct av *av)
{
	for (size_t i = 0; i * AV_CHUNK < av->size; i++)
		free(av->chunks[i]);
	free(av->chunks);
	sfi_hash_free(&av->entries);
	sfi_hash_free(&av->peers);
	free(av);
}

struct av_entry *sfi_av_find(const struct av *av, const struct address *address)
{
	hash_for_each (node, &av->entries, address_hash(address)) {
		struct av_entry *entry = container_of(node, struct av_entry, node);

		if (address_equal(&entry->address, address))
			return entry;
	}
	return NULL;
}

static bool add_chunk(struct av *av)
{
	size_t count = av->size / AV_CHUNK;
	struct av_entry **chunks = av->chunks;

	/* The array doubles, so it is full whenever count is 0 or a power of two. */
	if (!(count & (count - 1)))
		chunks = reallocarray(chunks, 2 * count ?: 1, sizeof(struct av_entry *));
	if (!chunks)
		return false;
	av->chunks = chunks;
	chunks[count] = malloc(AV_CHUNK * sizeof(struct av_entry));
	return chunks[count];
}

/* FI_AV_TABLE promises the lowest free index. */
struct av_entry *sfi_av_add(struct av *av, const struct address *address)
{
	struct av_entry *entry;
	uint32_t index;

	if (av->holes) {
		while (av_entry(av, av->lowest_hole))
			av->lowest_hole++;
		av->holes--;
		index = av->lowest_hole;
	} else if (av->size < UINT32_MAX && (av->size % AV_CHUNK || add_chunk(av))) {
		index = av->size++;
	} else {
		return NULL;
	}
	entry = av_entry_at(av, index);
	*entry = (struct av_entry){ .address = *address, .index = index };
	sfi_hash_insert(&av->entries, &entry->node);
	return entry;
}

void sfi_av_delete(struct av *av, struct av_entry *entry)
{
	sfi_hash_remove(&av->entries, &entry->node);
	av->lowest_hole = av->holes++ ? MIN(av->lowest_hole, entry->index) : entry->index;
}
