/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Pinned pages of a process. */
#ifndef SEFA_NIC_MR_H
#define SEFA_NIC_MR_H

#include <linux/llist.h>
#include <linux/refcount.h>
#include <linux/rhashtable-types.h>

#include "gate.h"

enum sefa_right {
	SEFA_MAY_LOCAL_WRITE = BIT(0),
	SEFA_MAY_REMOTE_READ = BIT(1),
	SEFA_MAY_REMOTE_WRITE = BIT(2),
};

enum sefa_key_kind {
	SEFA_LKEY,
	SEFA_RKEY,
	SEFA_APP_KEY,
	SEFA_NR_KEY_KINDS
};

/* Hashed whole, so it has no padding. */
struct sefa_key_name {
	u64 value;
	u32 space; /* 0 but for application keys */
	u32 kind;
};

struct sefa_key {
	struct rhash_head hash;
	struct sefa_key_name name;
};

struct sefa_mr {
	refcount_t refs; /* keeps the structure */
	struct sefa_gate gate; /* keeps the pages */
	struct page **pages;
	u64 length;
	u64 iova;
	u32 first_offset; /* of byte 0, in pages[0] */
	u8 rights;
	bool for_one_request; /* an unregistered buffer; fixed before anyone can find it */
	bool stale; /* its address has been unmapped, and its keys name nothing */
	u8 nr_keys;
	u64 cookie;
	struct sefa_key keys[SEFA_NR_KEY_KINDS];

	unsigned long nr_pages;
	struct mm_struct *mm;
	struct sefa_unmap_notifier *notifier; /* or NULL */
	union {
		struct llist_node spent;
		struct rcu_head rcu;
	};
};

/* Pins memory of the caller. -EDQUOT if that would pass its RLIMIT_MEMLOCK. */
struct sefa_mr *sefa_mr_pin(u64 start, u64 length, u8 rights, bool for_one_request);
/* Gives the memlock charge back, in any context. */
void sefa_mr_uncharge(struct sefa_mr *mr);
/* Waits for the pages' users, unpins, and drops the reference that pinning gave. */
void sefa_mr_unpin(struct sefa_mr *mr);

static inline void sefa_mr_put(struct sefa_mr *mr)
{
	if (!refcount_dec_and_test(&mr->refs))
		return;
	/* Only a key lets a reader find it. */
	if (mr->for_one_request)
		kfree(mr);
	else
		kfree_rcu(mr, rcu);
}

#endif /* SEFA_NIC_MR_H */
