/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Numbers that stand for objects outside the provider. A stale or invented one finds nothing. */
#ifndef SEFA_FI_IDS_H
#define SEFA_FI_IDS_H

#include "base/provider.h"

struct id_slot {
	void *object;
	uint32_t generation;
	uint32_t next_free;
};

/* Zeroed is empty. */
struct ids {
	struct id_slot *slots;
	uint32_t size;
	uint32_t first_free; /* size if there is none */
};

/* Returns 0, which is never an id, without memory. */
uint64_t sfi_ids_add(struct ids *ids, void *object);
void sfi_ids_remove(struct ids *ids, uint64_t id);
void sfi_ids_free(struct ids *ids);

static inline void *ids_find(const struct ids *ids, uint64_t id)
{
	uint32_t index = (uint32_t)id;

	if (index >= ids->size || ids->slots[index].generation != id >> 32)
		return NULL;
	return ids->slots[index].object;
}

#endif /* SEFA_FI_IDS_H */
