// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "channel/pin.h"

/* No byte of a piece moves until all of it is pinned. */
#define LARGEST_PINNED_PIECE ((size_t)2 << 20)
/* On a shorter path, copies would be slower still. */
#define LONG_PATH_MICROSECONDS 1000
/* An idle poll takes about as long as copying this many bytes. */
#define BYTES_PER_POLL 1024
#define MOST_POLLS 1024
/* What has been pinned for this long is waiting for a slow peer. */
#define PROMPT_MILLISECONDS 50

static size_t cost_of(const void *start, size_t length)
{
	return roundup((uintptr_t)start % getpagesize() + length, getpagesize());
}

size_t sfi_pin_allowance(const struct pin_budget *budget, enum pin_use use, bool other_is_due,
			 const struct span *span)
{
	size_t others = MAX(budget->shares[!use].used, other_is_due * sfi_settings.pin_size / 2);
	size_t taken = MIN(budget->shares[use].used + others, sfi_settings.pin_size);
	size_t page = getpagesize(), left = (sfi_settings.pin_size - taken) / page * page;

	if (cost_of(span->start, span->length) <= left && span->length <= LARGEST_PINNED_PIECE)
		return span->length;
	/* So that two pieces are under way. */
	left = MIN(MIN(left, LARGEST_PINNED_PIECE), sfi_settings.pin_size / 2);
	left = left / page * page;
	left -= MIN(left, (uintptr_t)span->start % page);
	return left < MIN(span->length, SMALLEST_PINNED_PIECE) ? 0 : MIN(span->length, left);
}

bool sfi_pin_limits_path(const struct host *host)
{
	return host_round_trip(host) >= MAX(sfi_settings.pin_size / 1000, LONG_PATH_MICROSECONDS);
}

/*
 * The wait is counted in polls, and not in time. Where processes share a CPU, each poll lets the
 * others work, so that waiting costs nothing and a copy delays them all.
 */
bool sfi_pin_is_worth_waiting(const struct pin_budget *budget, enum pin_use use, size_t length,
			      uint16_t *polls)
{
	const struct pin_share *share = &budget->shares[use];

	if (!share->used || *polls >= MIN(length / BYTES_PER_POLL, MOST_POLLS))
		return false;
	++*polls;
	return sfi_now_milliseconds(CLOCK_MONOTONIC_COARSE) <
	       share->charged_at + PROMPT_MILLISECONDS;
}

static size_t charge(struct pin_share *share, const void *start, size_t length)
{
	share->used += cost_of(start, length);
	share->charged_at = sfi_now_milliseconds(CLOCK_MONOTONIC_COARSE);
	return cost_of(start, length);
}

size_t sfi_pin_charge(struct pin_budget *budget, const void *start, size_t length)
{
	return charge(&budget->shares[PIN_FOR_REQUEST], start, length);
}

void sfi_pin_refund(struct pin_budget *budget, size_t cost)
{
	budget->shares[PIN_FOR_REQUEST].used -= cost;
}

struct pinned_range sfi_pin_register(struct pin_budget *budget, struct channel *channel,
				     const struct span *span, uint64_t cookie)
{
	struct pinned_range range = { 0 };
	int err = sefadv_fast_reg(&channel->verbs->qp_base, span->start, span->length, cookie,
				  &range.mr);

	if (!err)
		range.cost = charge(&budget->shares[PIN_FOR_CTS], span->start, span->length);
	else if (err == ENOMEM || err == EPERM)
		sfi_pin_warn_of_memlock(budget);
	return range;
}

/* It fails only if the device has gone, and the range with it. */
void sfi_pin_invalidate(struct pin_budget *budget, struct channel *channel,
			struct pinned_range *range, bool *used)
{
	if (range->cost)
		sefadv_invalidate(&channel->verbs->qp_base, range->mr.rkey, used);
	budget->shares[PIN_FOR_CTS].used -= range->cost;
	range->cost = 0;
}

void sfi_pin_warn_of_memlock(struct pin_budget *budget)
{
	if (!budget->has_warned)
		log_warn(EP_DATA, "cannot pin a buffer, so it is copied, which is slower; %s",
			 MEMLOCK_CURE);
	budget->has_warned = true;
}
