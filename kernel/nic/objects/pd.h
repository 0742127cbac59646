/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A protection domain: the keys and AHs that its QPs may use. */
#ifndef SEFA_NIC_OBJECTS_PD_H
#define SEFA_NIC_OBJECTS_PD_H

#include <linux/mutex.h>
#include <linux/rhashtable-types.h>
#include <linux/xarray.h>

struct sefa_link;
struct sefa_nic;

struct sefa_pd {
	struct sefa_nic *nic;
	const struct sefa_link *link;
	struct rhashtable keys;

	struct mutex lock; /* for changes to all below; the tables are read under RCU */
	struct rhashtable ahs_by_gid;
	struct xarray ahs_by_number;
	u32 next_ah;
	struct list_head qps;
};

#endif /* SEFA_NIC_OBJECTS_PD_H */
