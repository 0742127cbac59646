// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/rhashtable.h>
#include <linux/slab.h>
#include <linux/timekeeping.h>

#include "../base/state.h"
#include "ah.h"

static const struct rhashtable_params ah_table = {
	.head_offset = offsetof(struct sefa_ah, hash),
	.key_offset = offsetof(struct sefa_ah, gid),
	.key_len = sizeof(struct in6_addr),
	.nelem_hint = 3,
	.automatic_shrinking = true,
};

int sefa_ahs_init(struct sefa_pd *pd)
{
	xa_init_flags(&pd->ahs_by_number, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	return rhashtable_init(&pd->ahs_by_gid, &ah_table);
}

void sefa_ahs_destroy(struct sefa_pd *pd)
{
	WARN_ON(!xa_empty(&pd->ahs_by_number));
	xa_destroy(&pd->ahs_by_number);
	rhashtable_destroy(&pd->ahs_by_gid);
}

static struct sefa_ah *add_ah(struct sefa_pd *pd, const struct in6_addr *gid)
{
	struct sefa_ah *ah = kzalloc(sizeof(*ah), GFP_KERNEL_ACCOUNT);
	int err;

	if (!ah)
		return ERR_PTR(-ENOMEM);
	ah->gid = *gid;
	/* Cyclic, so that a stale number does not soon mean another host. */
	err = xa_alloc_cyclic(&pd->ahs_by_number, &ah->number, ah,
			      XA_LIMIT(0, SEFA_AH_NONE - 1), &pd->next_ah, GFP_KERNEL);
	if (err < 0)
		goto err_free;
	err = rhashtable_insert_fast(&pd->ahs_by_gid, &ah->hash, ah_table);
	if (err)
		goto err_erase;
	atomic_inc(&pd->nic->nr_ahs);
	return ah;

err_erase:
	xa_erase(&pd->ahs_by_number, ah->number);
err_free:
	kfree_rcu(ah, rcu);
	return ERR_PTR(err);
}

struct sefa_ah *sefa_ah_get(struct sefa_pd *pd, const struct in6_addr *gid)
{
	struct sefa_ah *ah = rhashtable_lookup_fast(&pd->ahs_by_gid, gid, ah_table) ?:
			     add_ah(pd, gid);

	lockdep_assert_held(&pd->lock);
	if (!IS_ERR(ah)) {
		ah->handles++;
		atomic64_set(&ah->known_at, ktime_get_ns());
	}
	return ah;
}

bool sefa_ah_put(struct sefa_pd *pd, struct sefa_ah *ah)
{
	lockdep_assert_held(&pd->lock);
	if (--ah->handles)
		return false;
	rhashtable_remove_fast(&pd->ahs_by_gid, &ah->hash, ah_table);
	xa_erase(&pd->ahs_by_number, ah->number);
	kfree_rcu(ah, rcu);
	if (atomic_dec_and_test(&pd->nic->nr_ahs))
		sefa_port_less_used(pd->nic->port);
	return true;
}

u16 sefa_ah_number(struct sefa_pd *pd, const struct in6_addr *gid)
{
	struct sefa_ah *ah = rhashtable_lookup(&pd->ahs_by_gid, gid, ah_table);

	return ah ? ah->number : SEFA_AH_NONE;
}
