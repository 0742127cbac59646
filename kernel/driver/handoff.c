// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A post writes the send ring and then the doorbell. At most one of the two is
 * mapped, so each post faults on the doorbell, with all of its WQEs whole and
 * the word not yet stored. If we can make that store for the process, both stay
 * as they are. If not they change places, and the next post faults twice.
 * During a watch both are mapped, and a timer reads the word.
 *
 * Lock order: mmap_lock, then handoff->lock, then i_mmap_rwsem and the NIC's.
 */
#include "../nic/nic.h"
#include "handoff.h"
#include "store.h"

struct sefa_handoff {
	struct sefa_trap trap;
	struct work_struct unwatch;

	struct mutex lock; /* for all below, and for mapping and unmapping */
	struct sefa_qp *qp; /* the next three are valid while it is set */
	const struct sefa_mapping *ring;
	const struct sefa_mapping *doorbell;
	struct address_space *space; /* from the first fault on */
	bool ring_mapped;
	bool doorbell_mapped;
	bool watching;
	u64 post_began_at; /* 0 unless the post has faulted on the ring */
};

static void unmap(struct sefa_handoff *handoff, const struct sefa_mapping *mapping, bool *mapped)
{
	lockdep_assert_held(&handoff->lock);
	if (*mapped)
		unmap_mapping_range(handoff->space, mapping->key, mapping->size, 1);
	*mapped = false;
}

static void ring_touched(struct sefa_handoff *handoff)
{
	if (!handoff->ring_mapped)
		handoff->post_began_at = ktime_get_ns();
	if (!handoff->watching)
		unmap(handoff, handoff->doorbell, &handoff->doorbell_mapped);
	handoff->ring_mapped = true;
}

/* Returns false if the process does not need the page. */
static bool doorbell_touched(struct sefa_handoff *handoff, const struct vm_fault *fault)
{
	struct sefa_turn turn = { .context = SEFA_IN_FAULT, .doorbell = SEFA_READ_MARKS };
	u64 began_at = handoff->post_began_at ?: ktime_get_ns();
	struct sefa_qp *qp = handoff->qp;
	bool stored;
	u32 word;

	stored = sefa_store_take(fault, &word);
	if (stored) {
		/* Stands for the process's release of its WQEs. */
		smp_store_release(&qp->config.sq_doorbell->producer, (__force __le32)word);
		turn.doorbell = SEFA_READ_WORD;
	}
	/* First, since a peer may be waiting. */
	sefa_sq_run(qp, &turn);
	handoff->post_began_at = 0;
	if (!handoff->watching)
		handoff->watching = sefa_watch_consider(qp, &turn, began_at);
	if (!handoff->watching) {
		if (stored)
			return false;
		unmap(handoff, handoff->ring, &handoff->ring_mapped);
	}
	handoff->doorbell_mapped = true;
	return true;
}

static vm_fault_t take_fault(struct sefa_trap *trap, const struct sefa_mapping *mapping,
			     struct vm_fault *fault)
{
	struct sefa_handoff *handoff = container_of(trap, struct sefa_handoff, trap);
	vm_fault_t result = VM_FAULT_NOPAGE;
	bool needs_page = true;

	mutex_lock(&handoff->lock);
	handoff->space = fault->vma->vm_file->f_mapping;
	if (handoff->qp && mapping == handoff->ring)
		ring_touched(handoff);
	else if (handoff->qp)
		needs_page = doorbell_touched(handoff, fault);
	/* Until the QP has been made, a page that was mapped would never be unmapped. */
	if (!handoff->ring)
		result = VM_FAULT_SIGBUS;
	else if (needs_page)
		result = sefa_mapping_insert(mapping, fault);
	mutex_unlock(&handoff->lock);
	return result;
}

static void unwatch(struct work_struct *work)
{
	struct sefa_handoff *handoff = container_of(work, struct sefa_handoff, unwatch);

	mutex_lock(&handoff->lock);
	if (handoff->qp && handoff->watching) {
		handoff->watching = false;
		unmap(handoff, handoff->doorbell, &handoff->doorbell_mapped);
		sefa_watch_stop(handoff->qp, SEFA_IN_WORKER);
	}
	mutex_unlock(&handoff->lock);
}

/* A process that spins on its CQ would keep an ordinary worker off the CPU for a time slice. */
void sefa_handoff_watch_is_idle(struct sefa_handoff *handoff)
{
	queue_work(system_highpri_wq, &handoff->unwatch);
}

struct sefa_handoff *sefa_handoff_create(void)
{
	struct sefa_handoff *handoff = kzalloc(sizeof(*handoff), GFP_KERNEL_ACCOUNT);

	if (!handoff)
		return NULL;
	kref_init(&handoff->trap.refs);
	handoff->trap.fault = take_fault;
	mutex_init(&handoff->lock);
	INIT_WORK(&handoff->unwatch, unwatch);
	return handoff;
}

void sefa_handoff_attach(struct sefa_handoff *handoff, struct sefa_qp *qp,
			 const struct sefa_mapping *ring, const struct sefa_mapping *doorbell)
{
	mutex_lock(&handoff->lock);
	handoff->qp = qp;
	handoff->ring = ring;
	handoff->doorbell = doorbell;
	mutex_unlock(&handoff->lock);
}

/* A doorbell that found the QP's gate closed would go unheard, so it waits for the lock. */
void sefa_handoff_set_mode(struct sefa_handoff *handoff, enum sefa_qp_mode mode)
{
	mutex_lock(&handoff->lock);
	sefa_qp_set_mode(handoff->qp, mode);
	mutex_unlock(&handoff->lock);
}

void sefa_handoff_detach(struct sefa_handoff *handoff)
{
	mutex_lock(&handoff->lock);
	handoff->qp = NULL;
	mutex_unlock(&handoff->lock);
}

void sefa_handoff_destroy(struct sefa_handoff *handoff)
{
	cancel_work_sync(&handoff->unwatch);
	sefa_trap_put(&handoff->trap);
}

struct sefa_trap *sefa_handoff_trap(struct sefa_handoff *handoff)
{
	return handoff ? &handoff->trap : NULL;
}
