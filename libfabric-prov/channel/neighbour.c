// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "channel/neighbour.h"

#include <unistd.h>

struct neighbour *sfi_neighbour_add(struct neighbours *table, struct peer *peer,
				    const uint32_t *watch)
{
	for (struct neighbour *entry = table->all; entry < table->all + MAX_NEIGHBOURS; entry++) {
		if (!entry->peer) {
			*entry = (struct neighbour){ .peer = peer,
						     .watch = watch,
						     .offered_fd = -1 };
			return entry;
		}
	}
	return NULL;
}

void sfi_neighbour_remove(struct neighbours *table, struct neighbour *neighbour)
{
	sfi_neighbour_stop_reading(table, neighbour);
	sfi_ring_close(&neighbour->out);
	neighbour->peer = NULL;
}

void sfi_neighbour_end_offer(struct neighbour *neighbour)
{
	if (neighbour->offered_fd >= 0)
		close(neighbour->offered_fd);
	neighbour->offered_fd = -1;
}

void sfi_neighbour_wake(struct neighbours *table, struct neighbour *neighbour)
{
	if (!is_linked(&neighbour->awake_link)) {
		ring_swap(&neighbour->in, RING_ASLEEP, 0);
		list_append(&table->awake, &neighbour->awake_link);
	}
}

bool sfi_neighbour_sleep(struct neighbours *table, struct neighbour *neighbour)
{
	if (!is_linked(&neighbour->awake_link))
		return true;
	if (ring_swap(&neighbour->in, 0, RING_ASLEEP))
		return false;
	list_remove(&table->awake, &neighbour->awake_link);
	return true;
}

void sfi_neighbour_stop_reading(struct neighbours *table, struct neighbour *neighbour)
{
	if (!sfi_neighbour_sleep(table, neighbour))
		list_remove(&table->awake, &neighbour->awake_link);
	sfi_neighbour_end_offer(neighbour);
	sfi_ring_close(&neighbour->in);
}
