// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Fast MRs, each of which lets a peer write one message in place. Both registering and invalidating
 * lie on that message's way. So the RDMA core has no object for one, which belongs to a QP instead,
 * and its pages are unpinned later.
 */
#include <linux/random.h>

#include "requester/request.h"
#include "nic.h"

int sefa_fast_mr_register(struct sefa_qp *qp, struct sefa_mr *mr, u32 *rkey, u64 *iova)
{
	struct sefa_pd *pd = qp->config.pd;
	int err;

	mr->owner = qp;
	/* The 32 bits of an rkey could be guessed. Without the top bit, no range wraps. */
	mr->iova = get_random_u64() >> 1;
	*iova = mr->iova;
	mutex_lock(&pd->lock);
	err = qp->nr_fast_mrs < SEFA_MAX_FAST_MRS ? sefa_keys_register(pd, mr, NULL) : -ENOSPC;
	if (!err) {
		list_add(&mr->sibling, &qp->fast_mrs);
		qp->nr_fast_mrs++;
	}
	*rkey = mr->keys[SEFA_RKEY].name.value;
	mutex_unlock(&pd->lock);
	if (err) {
		sefa_mr_uncharge(mr);
		sefa_mr_destroy(mr);
	}
	return err;
}

/* Returns whether it was used. A write that is admitted too late for that finds the gate closed. */
static bool invalidate(struct sefa_qp *qp, struct sefa_mr *mr)
{
	bool used;

	lockdep_assert_held(&qp->config.pd->lock);
	list_del(&mr->sibling);
	qp->nr_fast_mrs--;
	sefa_keys_deregister(qp->config.pd, mr);
	sefa_gate_close(&mr->gate);
	used = READ_ONCE(mr->used);
	sefa_unpin_later(qp->sq, mr);
	return used;
}

int sefa_fast_mr_invalidate(struct sefa_qp *qp, u32 rkey)
{
	struct sefa_key_name name = { .value = rkey, .kind = SEFA_RKEY };
	struct sefa_pd *pd = qp->config.pd;
	struct sefa_mr *mr;
	bool found;
	int result;

	/* These no longer count against the memlock limit, so they must not pile up. */
	if (!llist_empty(&qp->sq->spent))
		sefa_unpin_spent(llist_del_all(&qp->sq->spent));
	mutex_lock(&pd->lock);
	rcu_read_lock();
	mr = sefa_keys_find(pd, &name);
	found = mr && mr->owner == qp;
	rcu_read_unlock();
	result = found ? invalidate(qp, mr) : -ENOENT;
	mutex_unlock(&pd->lock);
	return result;
}

void sefa_fast_mrs_invalidate(struct sefa_qp *qp)
{
	struct sefa_mr *mr, *next;

	list_for_each_entry_safe(mr, next, &qp->fast_mrs, sibling) {
		invalidate(qp, mr);
		cond_resched();
	}
}
