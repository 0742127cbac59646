/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Completion counters. */
#ifndef SEFA_FI_COUNTER_H
#define SEFA_FI_COUNTER_H

#include "state/domain.h"

struct tally {
	uint64_t count;
	bool changed; /* since the application last read it */
};

struct counter {
	struct fid_cntr fid;
	struct domain *domain;
	unsigned int users;
	struct tally value, errors;
	struct waiter waiter;
};

static inline void counter_change(struct counter *counter, struct tally *field, uint64_t value)
{
	*field = (struct tally){ value, true };
	sfi_waiter_wake(&counter->waiter);
}

/* The counter may be NULL. */
static inline void counter_count(struct counter *counter, bool failed)
{
	if (counter) {
		struct tally *field = failed ? &counter->errors : &counter->value;

		counter_change(counter, field, field->count + 1);
	}
}

#endif /* SEFA_FI_COUNTER_H */
