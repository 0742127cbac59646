// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The life of a PD, and of its AHs. */
#include "link/peer.h"
#include "requester/control.h"
#include "nic.h"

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

struct sefa_ah *sefa_pd_get_ah(struct sefa_pd *pd, const struct in6_addr *gid)
{
	struct sefa_ah *ah;

	mutex_lock(&pd->lock);
	ah = sefa_ah_get(pd, gid);
	mutex_unlock(&pd->lock);
	return ah;
}

void sefa_pd_put_ah(struct sefa_pd *pd, struct sefa_ah *ah)
{
	struct in6_addr gid = ah->gid;
	u16 number = ah->number;
	struct sefa_qp *qp;

	mutex_lock(&pd->lock);
	/* Cancelling scans every send queue, so it is skipped if there is no connection. */
	if (sefa_ah_put(pd, ah) && sefa_peer_exists_on_any_stripe(pd->nic, &gid))
		list_for_each_entry(qp, &pd->qps, node)
			sefa_sq_cancel(qp, number);
	mutex_unlock(&pd->lock);
}
