/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A memory region: a backing, with its rights and keys. */
#ifndef SEFA_NIC_OBJECTS_MR_H
#define SEFA_NIC_OBJECTS_MR_H

#include <linux/llist.h>
#include <linux/refcount.h>
#include <linux/rhashtable-types.h>

#include "../../host.h"
#include "../base/gate.h"

struct sefa_qp;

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
	struct sefa_gate gate; /* keeps the backing */
	struct sefa_backing *backing;
	u64 length;
	u64 iova;
	u32 page_offset; /* the backing's, for use outside the gate */
	u8 rights;
	bool for_one_request; /* an unregistered buffer; fixed before anyone can find it */
	bool stale; /* its address has been unmapped, and its keys name nothing */
	bool used; /* a fast MR: a write has been admitted */
	u8 key_kinds; /* a bit for each that it has */
	u64 cookie;
	const struct sefa_qp *owner; /* of a fast MR; fixed before anyone can find it */
	struct sefa_key keys[SEFA_NR_KEY_KINDS];
	union {
		struct list_head sibling; /* in its owner's fast_mrs */
		struct llist_node spent;
		struct rcu_head rcu;
	};
};

/* Takes the backing over, even on failure, and passes its error on if it is one. */
struct sefa_mr *sefa_mr_create(struct sefa_backing *backing, u64 length, u8 rights);
/* Gives the memlock charge back, in any context. It must come before sefa_mr_destroy(). */
void sefa_mr_uncharge(struct sefa_mr *mr);
/* Waits for the backing's users, releases it, and drops the creator's reference. */
void sefa_mr_destroy(struct sefa_mr *mr);
void sefa_mr_put(struct sefa_mr *mr);

#endif /* SEFA_NIC_OBJECTS_MR_H */
