// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * libefa stores its consumer count only if a round of polling ends on an entry.
 * A process that always polls until the CQ is empty never stores it, and the CQ
 * would look full for ever. But a poller reads the slot that it expects next, so
 * once the ring is unmapped, the address of the next fault gives its position.
 */
#include "../../nic/nic.h"
#include "locator.h"

static vm_fault_t take_fault(struct sefa_trap *trap, const struct sefa_mapping *mapping,
			     struct vm_fault *fault)
{
	struct sefa_locator *locator = container_of(trap, struct sefa_locator, trap);
	unsigned long offset = fault->real_address - fault->vma->vm_start;
	vm_fault_t result;

	mutex_lock(&locator->lock);
	locator->space = fault->vma->vm_file->f_mapping;
	if (locator->cq)
		sefa_cq_reads_at(locator->cq, offset / locator->cq->entry_size);
	result = sefa_mapping_insert(mapping, fault);
	mutex_unlock(&locator->lock);
	return result;
}

static void unmap_work(struct work_struct *work)
{
	struct sefa_locator *locator = container_of(work, struct sefa_locator, unmap_work);

	mutex_lock(&locator->lock);
	if (locator->cq && locator->space)
		unmap_mapping_range(locator->space, locator->ring->key, locator->ring->size, 1);
	locator->space = NULL;
	mutex_unlock(&locator->lock);
}

void sefa_locator_ask(struct sefa_locator *locator)
{
	queue_work(system_highpri_wq, &locator->unmap_work);
}

struct sefa_locator *sefa_locator_create(void)
{
	struct sefa_locator *locator = kzalloc(sizeof(*locator), GFP_KERNEL_ACCOUNT);

	if (!locator)
		return NULL;
	kref_init(&locator->trap.refs);
	locator->trap.fault = take_fault;
	INIT_WORK(&locator->unmap_work, unmap_work);
	mutex_init(&locator->lock);
	return locator;
}

void sefa_locator_attach(struct sefa_locator *locator, struct sefa_cq *cq,
			 const struct sefa_mapping *ring)
{
	mutex_lock(&locator->lock);
	locator->cq = cq;
	locator->ring = ring;
	mutex_unlock(&locator->lock);
}

void sefa_locator_destroy(struct sefa_locator *locator)
{
	cancel_work_sync(&locator->unmap_work);
	sefa_trap_put(&locator->trap);
}
