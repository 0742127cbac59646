// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "requests.h"

#include <stdlib.h>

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

void sefa_requests_free(struct sefa_requests *requests)
{
	free(requests->by_id);
	free(requests->free_ids);
}
