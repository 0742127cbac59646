// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "channel/pin.h"

static size_t cost_of(const void *start, size_t length)
{
	return roundup((uintptr_t)start % PAGE_BYTES + length, PAGE_BYTES);
}

size_t sfi_pin_allowance(const struct pin_budget *budget, const struct span *span)
{
	size_t left = (sfi_settings.pin_size - budget->used) / PAGE_BYTES * PAGE_BYTES;

	if (cost_of(span->start, span->length) <= left)
		return span->length;
	/* So that two pieces are under way. */
	left = MIN(left, sfi_settings.pin_size / 2) / PAGE_BYTES * PAGE_BYTES;
	left -= MIN(left, (uintptr_t)span->start % PAGE_BYTES);
	return left < MIN(span->length, SMALLEST_PINNED_PIECE) ? 0 : MIN(span->length, left);
}

size_t sfi_pin_charge(struct pin_budget *budget, const void *start, size_t length)
{
	budget->used += cost_of(start, length);
	return cost_of(start, length);
}

void sfi_pin_refund(struct pin_budget *budget, size_t cost)
{
	budget->used -= cost;
}

struct ibv_mr *sfi_pin_register(struct pin_budget *budget, struct device *device, void *start,
				size_t length, uint64_t cookie, uint64_t *iova)
{
	unsigned int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
	struct sefadv_mr_attr attr = { .cookie = cookie };
	struct ibv_mr *mr;

	/* The address is random, since the 32 bits of an rkey could be guessed. */
	if (sfi_random_iova_offset(&attr.iova_offset))
		return NULL;
	*iova = (uintptr_t)start + attr.iova_offset;
	mr = sefadv_reg_mr(device->pd, start, length, access, &attr, sizeof(attr));
	if (mr)
		sfi_pin_charge(budget, start, length);
	else if (errno == ENOMEM || errno == EPERM)
		sfi_pin_warn_of_memlock(budget);
	return mr;
}

void sfi_pin_deregister(struct pin_budget *budget, struct ibv_mr *mr)
{
	sfi_pin_refund(budget, cost_of(mr->addr, mr->length));
	ibv_dereg_mr(mr);
}

void sfi_pin_warn_of_memlock(struct pin_budget *budget)
{
	if (!budget->has_warned)
		log_warn(EP_DATA, "cannot pin a buffer, so it is copied, which is slower; %s",
			 MEMLOCK_CURE);
	budget->has_warned = true;
}
