/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The pin budget: how much of the application's unregistered memory an endpoint may have pinned for
 * transfers, in both directions together. A transfer that gets none is copied instead.
 */
#ifndef SEFA_FI_PIN_H
#define SEFA_FI_PIN_H

#include "base/buffer.h"
#include "channel/device.h"

/* Pinning less than this costs more than copying it. */
#define SMALLEST_PINNED_PIECE (96 << 10)

/* Zeroed is unused. */
struct pin_budget {
	size_t used; /* bytes */
	bool has_warned;
};

/* How much of the span one transfer may pin now. It changes nothing. */
size_t sfi_pin_allowance(const struct pin_budget *budget, const struct span *span);
/* For memory that the device pins by itself. Returns the cost, to be refunded later. */
size_t sfi_pin_charge(struct pin_budget *budget, const void *start, size_t length);
void sfi_pin_refund(struct pin_budget *budget, size_t cost);
/* Registers and charges the range, for a peer to write at *iova. NULL if it cannot be pinned. */
struct ibv_mr *sfi_pin_register(struct pin_budget *budget, struct device *device, void *start,
				size_t length, uint64_t cookie, uint64_t *iova);
void sfi_pin_deregister(struct pin_budget *budget, struct ibv_mr *mr);
void sfi_pin_warn_of_memlock(struct pin_budget *budget);

#endif /* SEFA_FI_PIN_H */
