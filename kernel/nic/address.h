/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Address handles: one number for each GID in a domain. */
#ifndef SEFA_NIC_ADDRESS_H
#define SEFA_NIC_ADDRESS_H

#include <linux/in6.h>

#include "domain.h"

struct sefa_address {
	struct rhash_head hash;
	struct in6_addr gid;
	u32 number;
	u32 handles; /* under the domain's lock */
	atomic64_t known_at; /* when its latest handle was made */
	struct rcu_head rcu;
};

int sefa_addresses_init(struct sefa_domain *domain);
void sefa_addresses_destroy(struct sefa_domain *domain);

struct sefa_address *sefa_address_get(struct sefa_domain *domain, const struct in6_addr *gid);
/* The last handle takes the requests that use the address with it. */
void sefa_address_put(struct sefa_domain *domain, struct sefa_address *address);

/* Valid until the caller's RCU section ends. */
static inline const struct sefa_address *sefa_address_find(struct sefa_domain *domain, u16 number)
{
	return xa_load(&domain->numbered_addresses, number);
}

/* Under RCU. SEFA_AH_NONE if the domain has no handle for the GID. */
u16 sefa_address_number(struct sefa_domain *domain, const struct in6_addr *gid);

#endif /* SEFA_NIC_ADDRESS_H */
