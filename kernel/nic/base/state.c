// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/slab.h>

#include "state.h"

struct workqueue_struct *sefa_wq;

void sefa_nic_put(struct sefa_nic *nic)
{
	if (!refcount_dec_and_test(&nic->refs))
		return;
	free_percpu(nic->counters);
	kfree(nic);
}
