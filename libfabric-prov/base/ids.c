// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/ids.h"

static bool grow(struct ids *ids)
{
	uint32_t size = ids->size ? 2 * ids->size : 16;
	struct id_slot *slots = size ? reallocarray(ids->slots, size, sizeof(*slots)) : NULL;

	if (!slots)
		return false;
	for (uint32_t i = ids->size; i < size; i++)
		slots[i] = (struct id_slot){ .generation = 1, .next_free = i + 1 };
	ids->slots = slots;
	ids->size = size;
	return true;
}

uint64_t sfi_ids_add(struct ids *ids, void *object)
{
	uint32_t index = ids->first_free;

	if (index == ids->size && !grow(ids))
		return 0;
	ids->first_free = ids->slots[index].next_free;
	ids->slots[index].object = object;
	return (uint64_t)ids->slots[index].generation << 32 | index;
}

void sfi_ids_remove(struct ids *ids, uint64_t id)
{
	struct id_slot *slot = &ids->slots[(uint32_t)id];

	slot->object = NULL;
	slot->generation = slot->generation == UINT32_MAX ? 1 : slot->generation + 1;
	slot->next_free = ids->first_free;
	ids->first_free = (uint32_t)id;
}

void sfi_ids_free(struct ids *ids)
{
	free(ids->slots);
}
