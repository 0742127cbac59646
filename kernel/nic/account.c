// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/sched/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "../compat.h"
#include "account.h"
#include "nic.h"

/* As much as the transport asks for at once, and small enough for the OOM killer to act on. */
#define ROOM SZ_32K

void *sefa_zalloc_for(struct mem_cgroup *memcg, size_t size, gfp_t flags)
{
	struct mem_cgroup *other = set_active_memcg(memcg);
	void *memory = kzalloc(size, flags | __GFP_NOWARN | (memcg ? __GFP_ACCOUNT : 0));

	set_active_memcg(other);
	return memory;
}

/* Allocating as the payer's process would have done reclaims its cache, or ends the process. */
static void reclaim(struct work_struct *work)
{
	struct sefa_account *account = container_of(work, struct sefa_account, reclaim);
	struct mem_cgroup *payer;
	void *room;

	spin_lock_bh(account->lock);
	payer = sefa_memcg_get(account->payer);
	spin_unlock_bh(account->lock);

	room = sefa_zalloc_for(payer, ROOM, GFP_KERNEL);
	/* A cgroup that stays full must not stop the connection's other users. */
	spin_lock_bh(account->lock);
	if (!room && account->payer == payer)
		sefa_account_set_payer(account, NULL);
	spin_unlock_bh(account->lock);
	kfree(room);
	mem_cgroup_put(payer);
}

void sefa_account_init(struct sefa_account *account, spinlock_t *lock)
{
	*account = (struct sefa_account){ .lock = lock };
	INIT_WORK(&account->reclaim, reclaim);
}

void sefa_account_destroy(struct sefa_account *account)
{
	cancel_work_sync(&account->reclaim);
	mem_cgroup_put(account->payer);
}

/* A charge with GFP_ATOMIC would be forced past the limit. */
void *sefa_account_alloc(struct sefa_account *account, size_t size)
{
	struct mem_cgroup *payer = account->payer;
	void *memory = sefa_zalloc_for(payer, size, payer ? GFP_NOWAIT : GFP_ATOMIC);

	lockdep_assert_held(account->lock);
	if (!memory && payer)
		queue_work(sefa_wq, &account->reclaim);
	account->bytes += ksize(memory);
	return memory;
}

void sefa_account_free(struct sefa_account *account, void *memory)
{
	lockdep_assert_held(account->lock);
	account->bytes -= ksize(memory);
	kfree(memory);
}

void sefa_account_set_payer(struct sefa_account *account, struct mem_cgroup *memcg)
{
	lockdep_assert_held(account->lock);
	mem_cgroup_put(account->payer);
	account->payer = sefa_memcg_get(memcg);
}
