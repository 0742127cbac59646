// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "state/cq.h"

static struct completion *entry_at(const struct cq *cq, size_t position)
{
	return &cq->ring[position & (cq->capacity - 1)];
}

static bool grow(struct cq *cq)
{
	size_t capacity = 2 * cq->capacity ?: 64;
	struct completion *ring = reallocarray(cq->ring, capacity, sizeof(*ring));

	if (!ring)
		return false;
	/* With the ring twice over, every position finds its entry under the new mask. */
	memcpy(ring + cq->capacity, ring, cq->capacity * sizeof(*ring));
	cq->ring = ring;
	cq->capacity = capacity;
	return true;
}

void sfi_cq_overrun(struct cq *cq)
{
	if (!cq)
		return;
	log_warn(CQ, "no memory for a completion; read the CQ more often");
	cq->overrun = true;
	sfi_waiter_wake(&cq->waiter);
}

void sfi_cq_add(struct cq *cq, const struct completion *completion)
{
	if (!cq)
		return;
	if (unlikely(cq->tail - cq->head == cq->capacity) && !grow(cq)) {
		sfi_cq_overrun(cq);
		return;
	}
	*entry_at(cq, cq->tail++) = *completion;
	sfi_waiter_wake(&cq->waiter);
}

static ssize_t announce_error(struct completion *completion, size_t count)
{
	if (!completion->fails_read || !count)
		return -FI_EAVAIL;
	completion->fails_read = false;
	/* MPICH prints errno rather than the result. */
	errno = completion->err;
	return -completion->err;
}

ssize_t sfi_cq_take(struct cq *cq, char *buffer, size_t count, fi_addr_t *sources)
{
	size_t taken = 0;

	if (cq->head == cq->tail)
		return unlikely(cq->overrun) ? -FI_EOVERRUN : -FI_EAGAIN;
	if (unlikely(entry_at(cq, cq->head)->err))
		return announce_error(entry_at(cq, cq->head), count);
	for (; taken < count && cq->head != cq->tail && !entry_at(cq, cq->head)->err; taken++) {
		const struct completion *completion = entry_at(cq, cq->head++);

		memcpy(buffer + taken * cq->entry_size, &completion->entry, cq->entry_size);
		if (sources)
			sources[taken] = completion->source;
	}
	return (ssize_t)taken;
}

const struct completion *sfi_cq_take_error(struct cq *cq)
{
	return cq->head != cq->tail && entry_at(cq, cq->head)->err ? entry_at(cq, cq->head++)
								   : NULL;
}
