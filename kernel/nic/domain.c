// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "address.h"
#include "domain.h"
#include "keys.h"

int sefa_domain_init(struct sefa_domain *domain, struct sefa_nic *nic, const struct sefa_link *link)
{
	int err;

	domain->nic = nic;
	domain->link = link;
	mutex_init(&domain->lock);
	INIT_LIST_HEAD(&domain->qps);
	err = sefa_keys_init(domain);
	if (err)
		return err;
	err = sefa_addresses_init(domain);
	if (err)
		sefa_keys_destroy(domain);
	return err;
}

void sefa_domain_destroy(struct sefa_domain *domain)
{
	WARN_ON(!list_empty(&domain->qps));
	sefa_addresses_destroy(domain);
	sefa_keys_destroy(domain);
	mutex_destroy(&domain->lock);
}
