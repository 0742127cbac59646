/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The pin budget: how much of the application's unregistered memory an endpoint may have pinned for
 * transfers, in both directions together. A transfer that gets none is copied instead, unless some
 * comes back sooner than the copy would end.
 */
#ifndef SEFA_FI_PIN_H
#define SEFA_FI_PIN_H

#include "base/buffer.h"
#include "channel/channel.h"

/* Pinning less than this costs more than copying it. */
#define SMALLEST_PINNED_PIECE (96 << 10)

enum pin_use {
	PIN_FOR_REQUEST, /* until a work request ends */
	PIN_FOR_CTS, /* until a peer has written the range, which takes its progress */
	PIN_USES
};

/* Zeroed is unused. */
struct pin_budget {
	struct pin_share {
		size_t used; /* bytes */
		uint64_t charged_at; /* in milliseconds */
	} shares[PIN_USES];
	bool has_warned;
};

struct pinned_range {
	struct sefadv_fast_mr mr;
	size_t cost; /* 0 if it is not pinned */
};

static inline bool pin_budget_is_used(const struct pin_budget *budget)
{
	return budget->shares[PIN_FOR_REQUEST].used || budget->shares[PIN_FOR_CTS].used;
}

/* How much of the span one transfer may pin now. If the other use is due, half is left to that. */
size_t sfi_pin_allowance(const struct pin_budget *budget, enum pin_use use, bool other_is_due,
			 const struct span *span);
/* Would pinned pieces alone, a budget's worth in each round trip, move less than 1 GB/s? */
bool sfi_pin_limits_path(const struct host *host);
/* For a transfer of this length that has got none. polls is its own count, which starts at 0. */
bool sfi_pin_is_worth_waiting(const struct pin_budget *budget, enum pin_use use, size_t length,
			      uint16_t *polls);
/* For memory that the device pins by itself. Returns the cost, to be refunded later. */
size_t sfi_pin_charge(struct pin_budget *budget, const void *start, size_t length);
void sfi_pin_refund(struct pin_budget *budget, size_t cost);
/* Registers and charges the span, for a peer to write. */
struct pinned_range sfi_pin_register(struct pin_budget *budget, struct channel *channel,
				     const struct span *span, uint64_t cookie);
/* Unless used is NULL, it is set if a write had begun. */
void sfi_pin_invalidate(struct pin_budget *budget, struct channel *channel,
			struct pinned_range *range, bool *used);
void sfi_pin_warn_of_memlock(struct pin_budget *budget);

#endif /* SEFA_FI_PIN_H */
