// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "requests.h"

#include <stdlib.h>
#include <string.h>

/* After a failure the caller still calls sefa_requests_free. */
int sefa_requests_init(struct sefa_requests *requests, uint32_t capacity)
{
	*requests =
		(struct sefa_requests){ .capacity = capacity, .id_count = round_up_pow2(capacity) };
	if (!capacity)
		return 0;
	requests->by_id = calloc(requests->id_count, sizeof(*requests->by_id));
	requests->free_ids = calloc(requests->id_count, sizeof(*requests->free_ids));
	if (!requests->by_id || !requests->free_ids)
		return ENOMEM;
	sefa_requests_reset(requests);
	return 0;
}

void sefa_requests_reset(struct sefa_requests *requests)
{
	requests->taken = 0;
	requests->released = 0;
	for (uint32_t id = 0; id < requests->id_count; id++) {
		requests->by_id[id].pending = false;
		requests->free_ids[id] = id;
	}
}

void sefa_requests_grow(struct sefa_requests *requests, struct sefa_requests *larger)
{
	uint32_t count = requests->id_count;

	memcpy(larger->by_id, requests->by_id, count * sizeof(*requests->by_id));
	/* The old ids keep their positions, so that a rewind finds them. The new ones follow. */
	for (uint32_t i = 0; i < 2 * count; i++) {
		uint32_t position = requests->released + i;

		larger->free_ids[position & (2 * count - 1)] =
			i < count ? requests->free_ids[position & (count - 1)] : i;
	}
	larger->taken = requests->taken;
	larger->released = requests->released;
	sefa_requests_free(requests);
	*requests = *larger;
}

void sefa_requests_free(struct sefa_requests *requests)
{
	free(requests->by_id);
	free(requests->free_ids);
}
