// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A post writes the send ring and then the doorbell. At most one of the two is
 * mapped, so each post faults on the doorbell, with all of its WQEs whole and
 * the word not yet stored. If we can make that store for the process, both stay
 * as they are. If not they change places, and the next post faults twice.
 * While the NIC polls the word, both are mapped.
 *
 * Lock order: mmap_lock, then trap->lock, then i_mmap_rwsem and the NIC's.
 */
#include "doorbell.h"
#include "store.h"

struct sefa_doorbell_trap {
	struct sefa_trap faults;
	struct work_struct stop_polling_work;

	struct mutex lock; /* for all below, and for mapping and unmapping */
	struct sefa_qp *qp; /* the next three are valid while it is set */
	const struct sefa_mapping *ring;
	const struct sefa_mapping *doorbell;
	struct address_space *space; /* from the first fault on */
	bool ring_mapped;
	bool doorbell_mapped;
	bool polling;
	u64 post_began_at; /* 0 unless the post has faulted on the ring */
};

static void unmap(struct sefa_doorbell_trap *trap, const struct sefa_mapping *mapping, bool *mapped)
{
	lockdep_assert_held(&trap->lock);
	if (*mapped)
		unmap_mapping_range(trap->space, mapping->key, mapping->size, 1);
	*mapped = false;
}

static void ring_touched(struct sefa_doorbell_trap *trap)
{
	if (!trap->ring_mapped)
		trap->post_began_at = ktime_get_ns();
	if (!trap->polling)
		unmap(trap, trap->doorbell, &trap->doorbell_mapped);
	trap->ring_mapped = true;
}

/* Returns false if the process does not need the page. */
static bool doorbell_touched(struct sefa_doorbell_trap *trap, const struct vm_fault *fault)
{
	u64 began_at = trap->post_began_at ?: ktime_get_ns();
	struct sefa_qp *qp = trap->qp;
	bool stored;
	u32 word;

	stored = sefa_store_take(fault, &word);
	if (stored)
		/* Stands for the process's release of its WQEs. */
		smp_store_release(&qp->config.sq_doorbell->producer, (__force __le32)word);
	trap->polling |= sefa_doorbell_ring(qp, SEFA_IN_FAULT,
					    stored ? SEFA_READ_WORD : SEFA_READ_MARKS, began_at);
	sefa_count(qp->nic, SEFA_DECODED_DOORBELLS, stored);
	trap->post_began_at = 0;
	if (!trap->polling) {
		if (stored)
			return false;
		unmap(trap, trap->ring, &trap->ring_mapped);
	}
	trap->doorbell_mapped = true;
	return true;
}

static vm_fault_t take_fault(struct sefa_trap *faults, const struct sefa_mapping *mapping,
			     struct vm_fault *fault)
{
	struct sefa_doorbell_trap *trap = container_of(faults, struct sefa_doorbell_trap, faults);
	vm_fault_t result = VM_FAULT_NOPAGE;
	bool needs_page = true;

	mutex_lock(&trap->lock);
	trap->space = fault->vma->vm_file->f_mapping;
	if (trap->qp && mapping == trap->ring)
		ring_touched(trap);
	else if (trap->qp)
		needs_page = doorbell_touched(trap, fault);
	/* Until the QP has been made, a page that was mapped would never be unmapped. */
	if (!trap->ring)
		result = VM_FAULT_SIGBUS;
	else if (needs_page)
		result = sefa_mapping_insert(mapping, fault);
	mutex_unlock(&trap->lock);
	return result;
}

static void stop_polling_work(struct work_struct *work)
{
	struct sefa_doorbell_trap *trap = container_of(work, struct sefa_doorbell_trap,
						       stop_polling_work);

	mutex_lock(&trap->lock);
	if (trap->qp && trap->polling) {
		trap->polling = false;
		unmap(trap, trap->doorbell, &trap->doorbell_mapped);
		sefa_doorbell_stop_polling(trap->qp, SEFA_IN_WORKER);
	}
	mutex_unlock(&trap->lock);
}

/* A process that spins on its CQ would keep an ordinary worker off the CPU for a time slice. */
void sefa_doorbell_trap_polling_idle(struct sefa_doorbell_trap *trap)
{
	queue_work(system_highpri_wq, &trap->stop_polling_work);
}

struct sefa_doorbell_trap *sefa_doorbell_trap_create(void)
{
	struct sefa_doorbell_trap *trap = kzalloc(sizeof(*trap), GFP_KERNEL_ACCOUNT);

	if (!trap)
		return NULL;
	kref_init(&trap->faults.refs);
	trap->faults.fault = take_fault;
	mutex_init(&trap->lock);
	INIT_WORK(&trap->stop_polling_work, stop_polling_work);
	return trap;
}

void sefa_doorbell_trap_attach(struct sefa_doorbell_trap *trap, struct sefa_qp *qp,
			       const struct sefa_mapping *ring, const struct sefa_mapping *doorbell)
{
	mutex_lock(&trap->lock);
	trap->qp = qp;
	trap->ring = ring;
	trap->doorbell = doorbell;
	mutex_unlock(&trap->lock);
}

/* A doorbell that found the QP's gate closed would go unheard, so it waits for the lock. */
void sefa_doorbell_trap_set_mode(struct sefa_doorbell_trap *trap, enum sefa_qp_mode mode)
{
	mutex_lock(&trap->lock);
	sefa_qp_set_mode(trap->qp, mode);
	mutex_unlock(&trap->lock);
}

void sefa_doorbell_trap_detach(struct sefa_doorbell_trap *trap)
{
	mutex_lock(&trap->lock);
	trap->qp = NULL;
	mutex_unlock(&trap->lock);
}

void sefa_doorbell_trap_destroy(struct sefa_doorbell_trap *trap)
{
	cancel_work_sync(&trap->stop_polling_work);
	sefa_trap_put(&trap->faults);
}

struct sefa_trap *sefa_doorbell_trap_faults(struct sefa_doorbell_trap *trap)
{
	return trap ? &trap->faults : NULL;
}
