// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "claim.h"

#define LONGEST_WAIT (30 * HZ)

/* Ordered, so that a slot is given back only after it has been taken. */
static struct workqueue_struct *claims;
static atomic_t nr_ending;
static DECLARE_WAIT_QUEUE_HEAD(ended);

static void take_work(struct work_struct *work)
{
	struct sefa_pci_claim *claim = container_of(work, struct sefa_pci_claim, take);

	claim->slot = sefa_pci_take_declared(claim->name);
	claim->is_new = !claim->slot && claim->is_needed;
	if (claim->is_new)
		claim->slot = sefa_pci_take_new(claim->node);
	complete(&claim->taken);
}

static void give_back_work(struct work_struct *work)
{
	struct sefa_pci_claim *claim = container_of(work, struct sefa_pci_claim, give_back);

	if (!IS_ERR_OR_NULL(claim->slot))
		sefa_pci_give_back(claim->slot);
	kfree(claim);
	atomic_dec(&nr_ending);
	wake_up_all(&ended);
}

static void end_later(struct sefa_pci_claim *claim)
{
	atomic_inc(&nr_ending);
	queue_work(claims, &claim->give_back);
}

struct sefa_pci_claim *sefa_pci_claim(const char *name, bool is_needed, int node)
{
	struct sefa_pci_claim *claim = kzalloc(sizeof(*claim), GFP_KERNEL);
	int err = -EBUSY;

	if (!claim)
		return ERR_PTR(-ENOMEM);
	strscpy(claim->name, name, sizeof(claim->name));
	claim->is_needed = is_needed;
	claim->node = node;
	init_completion(&claim->taken);
	INIT_WORK(&claim->take, take_work);
	INIT_WORK(&claim->give_back, give_back_work);
	queue_work(claims, &claim->take);
	if (wait_for_completion_timeout(&claim->taken, LONGEST_WAIT))
		err = PTR_ERR_OR_ZERO(claim->slot);
	else
		pr_warn("sefa: cannot add %s while a PCI device is being added or removed\n", name);
	if (!err)
		return claim;
	end_later(claim);
	return ERR_PTR(err);
}

void sefa_pci_unclaim(struct sefa_pci_claim *claim)
{
	end_later(claim);
	wait_event_timeout(ended, !atomic_read(&nr_ending), LONGEST_WAIT);
}

int __init sefa_pci_claims_init(void)
{
	claims = alloc_ordered_workqueue("sefa-pci", 0);
	return claims ? 0 : -ENOMEM;
}

void sefa_pci_claims_exit(void)
{
	destroy_workqueue(claims);
}
