// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/sizes.h>
#include <linux/slab.h>

#include "../base/state.h"
#include "account.h"

/* As much as the transport asks for at once. */
#define ROOM SZ_32K

/* An allocation that may sleep reclaims the cgroup's page cache. */
static void reclaim_work(struct work_struct *work)
{
	struct sefa_account *account = container_of(work, struct sefa_account, reclaim_work);
	struct mem_cgroup *payer;
	void *room;

	spin_lock_bh(account->lock);
	payer = sefa_memcg_get(account->payer);
	spin_unlock_bh(account->lock);

	room = sefa_memcg_zalloc(payer, ROOM, GFP_KERNEL | __GFP_RETRY_MAYFAIL);
	/* As in TCP, a connection that is open makes progress even if its cgroup stays full. */
	spin_lock_bh(account->lock);
	if (!room && account->payer == payer)
		sefa_account_set_payer(account, NULL);
	spin_unlock_bh(account->lock);
	kfree(room);
	sefa_memcg_put(payer);
}

void sefa_account_init(struct sefa_account *account, spinlock_t *lock)
{
	*account = (struct sefa_account){ .lock = lock };
	INIT_WORK(&account->reclaim_work, reclaim_work);
}

void sefa_account_destroy(struct sefa_account *account)
{
	cancel_work_sync(&account->reclaim_work);
	sefa_memcg_put(account->payer);
}

/* A charge with GFP_ATOMIC would be forced past the limit. */
void *sefa_account_alloc(struct sefa_account *account, size_t size)
{
	struct mem_cgroup *payer = account->payer;
	void *memory = sefa_memcg_zalloc(payer, size, payer ? GFP_NOWAIT : GFP_ATOMIC);

	lockdep_assert_held(account->lock);
	if (!memory && payer)
		queue_work(sefa_wq, &account->reclaim_work);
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
	sefa_memcg_put(account->payer);
	account->payer = sefa_memcg_get(memcg);
}
