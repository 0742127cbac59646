/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A range of a receive that a sender has been cleared to fill, by a CTS or an RTR. */
#ifndef SEFA_FI_CTS_H
#define SEFA_FI_CTS_H

#include "protocol/receive.h"

/* Tells the cookie of a CTS from that of an application's MR. No id has this bit. */
#define CTS_COOKIE (1ull << 31)

struct cts {
	struct link link; /* in the peer's open_cts, once its receive is no longer posted */
	struct receive *receive;
	struct pinned_range pinned; /* unless the bytes come in packets */
	uint64_t id;
	size_t offset, length;
	size_t missing;
	bool is_rtr;
	bool awaits_rts; /* so the receive has no message yet */
};

/* For a message with these flags. */
static inline bool allows_rdma(const struct endpoint *endpoint, uint16_t flags)
{
	return endpoint->options.device_rdma && !endpoint->options.receive_in_order &&
	       !(flags & FLAG_BY_SENDS);
}

/* For the receive's bytes at span, which it may fail to pin. NULL without memory. */
struct cts *sfi_cts_create(struct receive *receive, const struct span *span, bool pins);
/* Unless used is NULL, it is set if a write had begun. */
void sfi_cts_unpin(struct cts *cts, bool *used);
void sfi_cts_free(struct cts *cts);

#endif /* SEFA_FI_CTS_H */
