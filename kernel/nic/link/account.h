/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Charging a connection's memory to a cgroup. Processes share a connection, so the
 * last one that sent pays for what it needs next. At the cgroup's limit an allocation
 * fails, a work item makes room, and the transport tries again. If there is no room
 * to be made, nobody pays until the next send.
 */
#ifndef SEFA_NIC_LINK_ACCOUNT_H
#define SEFA_NIC_LINK_ACCOUNT_H

#include <linux/spinlock.h>
#include <linux/workqueue.h>

#include "../../host.h"

struct sefa_account {
	spinlock_t *lock; /* its owner's, for payer and bytes */
	struct mem_cgroup *payer; /* counted; NULL for nobody */
	u32 bytes;
	struct work_struct reclaim_work;
};

void sefa_account_init(struct sefa_account *account, spinlock_t *lock);
/* May sleep. */
void sefa_account_destroy(struct sefa_account *account);

/* The rest need the lock. */
void *sefa_account_alloc(struct sefa_account *account, size_t size);
void sefa_account_free(struct sefa_account *account, void *memory);
void sefa_account_set_payer(struct sefa_account *account, struct mem_cgroup *memcg);

static inline void sefa_account_bill_to(struct sefa_account *account, struct mem_cgroup *memcg)
{
	if (unlikely(account->payer != memcg))
		sefa_account_set_payer(account, memcg);
}

#endif /* SEFA_NIC_LINK_ACCOUNT_H */
