// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "ah.h"
#include "pd.h"
#include "keys.h"

int sefa_pd_init(struct sefa_pd *pd, struct sefa_nic *nic, const struct sefa_link *link)
{
	int err;

	pd->nic = nic;
	pd->link = link;
	mutex_init(&pd->lock);
	INIT_LIST_HEAD(&pd->qps);
	err = sefa_keys_init(pd);
	if (err)
		return err;
	err = sefa_ahs_init(pd);
	if (err)
		sefa_keys_destroy(pd);
	return err;
}

void sefa_pd_destroy(struct sefa_pd *pd)
{
	WARN_ON(!list_empty(&pd->qps));
	sefa_ahs_destroy(pd);
	sefa_keys_destroy(pd);
	mutex_destroy(&pd->lock);
}
