/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_RHASHTABLE_TYPES_H
#define SHIM_LINUX_RHASHTABLE_TYPES_H

#include <linux/atomic.h>

#define SHIM_BUCKETS 16

struct rhash_head {
	struct rhash_head *next;
};

struct rhashtable_compare_arg {
	const void *key;
};

struct rhashtable_params {
	u16 key_len;
	u16 key_offset;
	u16 head_offset;
	int (*obj_cmpfn)(struct rhashtable_compare_arg *argument, const void *object);
	/* Ignored, since a table never changes its size. */
	u16 nelem_hint;
	u16 min_size;
	bool automatic_shrinking;
};

struct rhashtable {
	struct shim_lock lock;
	atomic_t nelems;
	struct rhash_head *buckets[SHIM_BUCKETS];
};

#endif /* SHIM_LINUX_RHASHTABLE_TYPES_H */
