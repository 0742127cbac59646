// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "protocol/cts.h"

struct cts *sfi_cts_create(struct receive *receive, const struct span *span, bool pins)
{
	struct endpoint *endpoint = receive->endpoint;
	struct cts *cts = malloc(sizeof(*cts));
	uint64_t id = cts ? sfi_ids_add(&endpoint->open_cts, cts) : 0;

	if (!id) {
		free(cts);
		return NULL;
	}
	*cts = (struct cts){
		.receive = receive, .id = id, .length = span->length, .missing = span->length
	};
	if (pins)
		cts->pinned = sfi_pin_register(&endpoint->pin_budget, endpoint->channel, span,
					       id | CTS_COOKIE);
	return cts;
}

void sfi_cts_unpin(struct cts *cts, bool *used)
{
	struct endpoint *endpoint = cts->receive->endpoint;

	sfi_pin_invalidate(&endpoint->pin_budget, endpoint->channel, &cts->pinned, used);
}

void sfi_cts_free(struct cts *cts)
{
	sfi_cts_unpin(cts, NULL);
	sfi_ids_remove(&cts->receive->endpoint->open_cts, cts->id);
	free(cts);
}
