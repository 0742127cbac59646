/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A protection domain: the keys and addresses that its QPs may use. */
#ifndef SEFA_NIC_DOMAIN_H
#define SEFA_NIC_DOMAIN_H

#include <linux/mutex.h>
#include <linux/rhashtable-types.h>
#include <linux/xarray.h>

struct sefa_link;
struct sefa_nic;

struct sefa_domain {
	struct sefa_nic *nic;
	const struct sefa_link *link;
	struct rhashtable keys;

	struct mutex lock; /* for changes to all below; the tables are read under RCU */
	struct rhashtable addresses; /* by GID */
	struct xarray numbered_addresses;
	u32 next_address;
	struct list_head qps;
};

int sefa_domain_init(struct sefa_domain *domain, struct sefa_nic *nic,
		     const struct sefa_link *link);
void sefa_domain_destroy(struct sefa_domain *domain);

#endif /* SEFA_NIC_DOMAIN_H */
