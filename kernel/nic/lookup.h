/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SEFA_NIC_LOOKUP_H
#define SEFA_NIC_LOOKUP_H

#include <linux/xarray.h>

/* As xa_load(), for a caller that is in an RCU section already. */
static inline void *sefa_lookup_rcu(struct xarray *array, unsigned long index)
{
	XA_STATE(state, array, index);
	void *entry;

	do
		entry = xas_load(&state);
	while (unlikely(xa_is_retry(entry)) && xas_retry(&state, entry));
	return xa_is_zero(entry) ? NULL : entry;
}

#endif /* SEFA_NIC_LOOKUP_H */
