// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/slab.h>

#include "mr.h"

struct sefa_mr *sefa_mr_create(struct sefa_backing *backing, u64 length, u8 rights)
{
	struct sefa_mr *mr;

	if (IS_ERR(backing))
		return ERR_CAST(backing);
	mr = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	if (!mr) {
		backing->ops->uncharge(backing);
		backing->ops->release(backing);
		return ERR_PTR(-ENOMEM);
	}
	refcount_set(&mr->refs, 1);
	mr->backing = backing;
	mr->length = length;
	mr->page_offset = backing->page_offset;
	mr->rights = rights;
	return mr;
}

void sefa_mr_uncharge(struct sefa_mr *mr)
{
	mr->backing->ops->uncharge(mr->backing);
}

void sefa_mr_destroy(struct sefa_mr *mr)
{
	sefa_gate_close(&mr->gate);
	mr->backing->ops->release(mr->backing);
	sefa_mr_put(mr);
}

void sefa_mr_put(struct sefa_mr *mr)
{
	if (!refcount_dec_and_test(&mr->refs))
		return;
	/* Only a key lets a reader find it. */
	if (mr->for_one_request)
		kfree(mr);
	else
		kfree_rcu(mr, rcu);
}
