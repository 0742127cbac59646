/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A keyed hash, but not a strong one. */
#ifndef SHIM_LINUX_SIPHASH_H
#define SHIM_LINUX_SIPHASH_H

#include <shim.h>

typedef struct {
	u64 key;
} siphash_key_t;

#define siphash(data, size, secret) shim_hash(data, size, (secret)->key)

#endif /* SHIM_LINUX_SIPHASH_H */
