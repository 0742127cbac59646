/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Address handles: one number for each GID in a PD. */
#ifndef SEFA_NIC_OBJECTS_AH_H
#define SEFA_NIC_OBJECTS_AH_H

#include <linux/in6.h>
#include <sefa/rings.h>

#include "pd.h"

struct sefa_ah {
	struct rhash_head hash;
	struct in6_addr gid;
	u32 number;
	u32 handles; /* under the PD's lock */
	bool striped; /* for good; see requester/stripe.c */
	atomic64_t known_at; /* when its latest handle was made */
	struct rcu_head rcu;
};

int sefa_ahs_init(struct sefa_pd *pd);
void sefa_ahs_destroy(struct sefa_pd *pd);

/* These two need the PD's lock. The second returns true if that was the last handle. */
struct sefa_ah *sefa_ah_get(struct sefa_pd *pd, const struct in6_addr *gid);
bool sefa_ah_put(struct sefa_pd *pd, struct sefa_ah *ah);

/* Valid until the caller's RCU section ends. */
static inline struct sefa_ah *sefa_ah_find(struct sefa_pd *pd, u16 number)
{
	return xa_load(&pd->ahs_by_number, number);
}

/* Under RCU. SEFA_AH_NONE if the PD has no handle for the GID. */
u16 sefa_ah_number(struct sefa_pd *pd, const struct in6_addr *gid);

#endif /* SEFA_NIC_OBJECTS_AH_H */
