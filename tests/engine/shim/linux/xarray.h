/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* For indices of 16 bits. */
#ifndef SHIM_LINUX_XARRAY_H
#define SHIM_LINUX_XARRAY_H

#include <linux/slab.h>

#define XA_FLAGS_ALLOC 0
#define XA_FLAGS_ACCOUNT 0
#define XA_LIMIT(low, high) ((struct xa_limit){ low, high })
#define SHIM_XA_SLOTS 256

struct xa_limit {
	u32 min, max;
};

struct xarray {
	struct shim_lock lock;
	u32 count;
	void **leaves[SHIM_XA_SLOTS];
};

#define xa_init_flags(array, flags) (*(array) = (struct xarray){})
#define xa_destroy(array) shim_assert(xa_empty(array))
#define xa_empty(array) (!READ_ONCE((array)->count))

void *xa_load(struct xarray *array, u16 index);
int xa_insert(struct xarray *array, u16 index, void *entry, gfp_t flags);
int xa_alloc_cyclic(struct xarray *array, u32 *index, void *entry, struct xa_limit limit, u32 *next,
		    gfp_t flags);
void xa_erase(struct xarray *array, u16 index);

#endif /* SHIM_LINUX_XARRAY_H */
