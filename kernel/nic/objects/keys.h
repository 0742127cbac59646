/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The keys of a PD's MRs, and the check of every access. */
#ifndef SEFA_NIC_OBJECTS_KEYS_H
#define SEFA_NIC_OBJECTS_KEYS_H

#include "buffer.h"
#include "pd.h"

/* Room for what sefa_access_describe() writes. */
#define SEFA_CAUSE_SIZE 160

enum sefa_denial {
	SEFA_ALLOWED,
	SEFA_DENIED_KEY,
	SEFA_DENIED_RIGHT,
	SEFA_DENIED_RANGE,
};

struct sefa_access {
	struct sefa_key_name key;
	u64 addr; /* with an application key, an offset */
	u32 length;
	u8 right; /* 0 for a local read */

	/* Filled by sefa_keys_resolve(). */
	enum sefa_denial denial;
	u64 cookie;
	u64 offset;
	u64 mr_length;
};

int sefa_keys_init(struct sefa_pd *pd);
void sefa_keys_destroy(struct sefa_pd *pd);

/* Gives the MR a random rkey, an lkey unless it is a fast MR, and app_key unless that is NULL. */
int sefa_keys_register(struct sefa_pd *pd, struct sefa_mr *mr,
		       const struct sefa_key_name *app_key);
void sefa_keys_deregister(struct sefa_pd *pd, struct sefa_mr *mr);

/* Under RCU, which keeps the result. NULL if no MR has that key. */
struct sefa_mr *sefa_keys_find(struct sefa_pd *pd, const struct sefa_key_name *name);
/* Under RCU. Checks the access and, if it is allowed and not empty, adds it to the buffer. */
bool sefa_keys_resolve(struct sefa_pd *pd, struct sefa_access *access,
		       struct sefa_buffer *buffer);
/* Says why it was denied. Returns cause. */
const char *sefa_access_describe(const struct sefa_access *access, char cause[SEFA_CAUSE_SIZE]);

#endif /* SEFA_NIC_OBJECTS_KEYS_H */
