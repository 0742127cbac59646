// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/random.h>
#include <linux/rhashtable.h>
#include <linux/sizes.h>

#include "keys.h"

static const struct rhashtable_params key_table = {
	.head_offset = offsetof(struct sefa_key, hash),
	.key_offset = offsetof(struct sefa_key, name),
	.key_len = sizeof(struct sefa_key_name),
	.nelem_hint = 12,
	.min_size = 16,
	.automatic_shrinking = true,
};

int sefa_keys_init(struct sefa_pd *pd)
{
	return rhashtable_init(&pd->keys, &key_table);
}

void sefa_keys_destroy(struct sefa_pd *pd)
{
	WARN_ON(atomic_read(&pd->keys.nelems));
	rhashtable_destroy(&pd->keys);
}

static int add_key(struct sefa_pd *pd, struct sefa_mr *mr,
		   const struct sefa_key_name *name)
{
	struct sefa_key *key = &mr->keys[name->kind];
	int err;

	key->name = *name;
	err = rhashtable_lookup_insert_fast(&pd->keys, &key->hash, key_table);
	if (!err)
		mr->key_kinds |= BIT(name->kind);
	return err;
}

/* Never 0 or all ones, which programs use for "no key", nor SEFA_LKEY_COPIED. */
static int add_random_key(struct sefa_pd *pd, struct sefa_mr *mr,
			  enum sefa_key_kind kind, u32 mask)
{
	struct sefa_key_name name = { .kind = kind };
	int err;

	do {
		name.value = get_random_u32() & mask;
		err = name.value && name.value < mask - 1 ? add_key(pd, mr, &name) : -EEXIST;
	} while (err == -EEXIST);
	return err;
}

int sefa_keys_register(struct sefa_pd *pd, struct sefa_mr *mr,
		       const struct sefa_key_name *app_key)
{
	int err = mr->owner ? 0 : add_random_key(pd, mr, SEFA_LKEY, SEFA_LKEY_MASK);

	if (!err)
		err = add_random_key(pd, mr, SEFA_RKEY, U32_MAX);
	if (!err && app_key)
		err = add_key(pd, mr, app_key);
	if (err)
		sefa_keys_deregister(pd, mr);
	return err;
}

void sefa_keys_deregister(struct sefa_pd *pd, struct sefa_mr *mr)
{
	int kind;

	for (kind = 0; kind < SEFA_NR_KEY_KINDS; kind++)
		if (mr->key_kinds & BIT(kind))
			rhashtable_remove_fast(&pd->keys, &mr->keys[kind].hash, key_table);
	mr->key_kinds = 0;
}

struct sefa_mr *sefa_keys_find(struct sefa_pd *pd, const struct sefa_key_name *name)
{
	struct sefa_key *key = rhashtable_lookup(&pd->keys, name, key_table);

	return likely(key) ? container_of(key - key->name.kind, struct sefa_mr, keys[0]) : NULL;
}

static enum sefa_denial check(struct sefa_mr *mr, struct sefa_access *access)
{
	access->offset = access->addr - (access->key.kind == SEFA_APP_KEY ? 0 : mr->iova);
	access->mr_length = mr->length;
	if (unlikely(READ_ONCE(mr->stale)))
		return SEFA_DENIED_KEY;
	if (access->right & ~mr->rights)
		return SEFA_DENIED_RIGHT;
	/* An address below the MR has wrapped to a huge offset. */
	if (access->offset > mr->length || access->length > mr->length - access->offset)
		return SEFA_DENIED_RANGE;
	if (access->length && !refcount_inc_not_zero(&mr->refs))
		return SEFA_DENIED_KEY;
	if (mr->owner)
		WRITE_ONCE(mr->used, true);
	access->cookie = mr->cookie;
	return SEFA_ALLOWED;
}

noinline __flatten bool sefa_keys_resolve(struct sefa_pd *pd, struct sefa_access *access,
					  struct sefa_buffer *buffer)
{
	struct sefa_mr *mr = sefa_keys_find(pd, &access->key);

	access->denial = likely(mr) ? check(mr, access) : SEFA_DENIED_KEY;
	if (!access->denial && access->length)
		sefa_buffer_add(buffer, mr, access->offset, access->length);
	return !access->denial;
}

static const char *right_name(u8 right)
{
	if (right == SEFA_MAY_LOCAL_WRITE)
		return "LOCAL_WRITE";
	return right == SEFA_MAY_REMOTE_READ ? "REMOTE_READ" : "REMOTE_WRITE";
}

noinline const char *sefa_access_describe(const struct sefa_access *access,
					  char cause[SEFA_CAUSE_SIZE])
{
	static const char *const kinds[] = { "lkey", "rkey", "application key" };
	/* One byte is enough to tell keys apart, and too little to use one. */
	int used = scnprintf(cause, SEFA_CAUSE_SIZE, "the %s ending in %02x ",
			     kinds[access->key.kind], (u8)access->key.value);
	size_t room = SEFA_CAUSE_SIZE - used;

	if (access->denial == SEFA_DENIED_RIGHT)
		scnprintf(cause + used, room, "names a region without %s access",
			  right_name(access->right));
	else if (access->denial == SEFA_DENIED_RANGE && abs((s64)access->offset) < SZ_1G * 64LL)
		scnprintf(cause + used, room, "covers %llu bytes, not %u bytes at offset %lld",
			  access->mr_length, access->length, (s64)access->offset);
	else if (access->denial == SEFA_DENIED_RANGE)
		/* The offset would give the MR's address away. */
		scnprintf(cause + used, room, "covers %llu bytes, far from the address given",
			  access->mr_length);
	else
		scnprintf(cause + used, room, "names no region in the QP's PD");
	return cause;
}
