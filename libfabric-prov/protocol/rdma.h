/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The RDMA jobs of the outbox, a bounded piece at a time. */
#ifndef SEFA_FI_RDMA_H
#define SEFA_FI_RDMA_H

#include "protocol/outbox.h"

/* Below this, pinning for one transfer is not worth it. */
#define SMALLEST_PINNED_PIECE (96 << 10)

static inline size_t pin_cost(const void *start, size_t length)
{
	return roundup((uintptr_t)start % PAGE_BYTES + length, PAGE_BYTES);
}

/* How much of the run may be pinned now. Alone: nothing else under way could want to pin. */
size_t rdma_pin_allowance(const struct endpoint *endpoint, const struct run *run, bool alone);
/* Returns false if there is no room. */
bool rdma_send_piece(struct peer *peer, struct job *job);
/* Frees the slot. Returns the operation's error: none if the piece is being done again. */
int rdma_piece_ended(struct slot *slot, int err, enum ibv_wc_status status, uint32_t vendor_err);

#endif /* SEFA_FI_RDMA_H */
