/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Address vectors. The AV owns the peers of all its endpoints, so an endpoint's
 * memory does not depend on it. A peer is found by (endpoint, address) in one
 * hash table, or, for the first endpoint to use an entry, straight from there.
 */
#ifndef SEFA_FI_AV_H
#define SEFA_FI_AV_H

#include "base/wire.h"
#include "state/domain.h"

#define AV_CHUNK 64

struct av_entry {
	struct hash_node node;
	struct address address;
	struct peer *first_peer;
	uint32_t index;
	uint32_t insertions; /* 0 if free */
};

struct av {
	struct fid_av fid;
	struct domain *domain;
	unsigned int users;
	struct list endpoints;
	struct av_entry **chunks; /* of AV_CHUNK entries, which never move */
	uint32_t size; /* entries ever used */
	uint32_t holes; /* free entries below size */
	uint32_t lowest_hole; /* there is none below this */
	struct hash entries;
	struct hash peers;
};

void sfi_av_init(struct av *av);
void sfi_av_free(struct av *av);
/* Gives the address the lowest free index, and no insertion yet. NULL without memory. */
struct av_entry *sfi_av_add(struct av *av, const struct address *address);
void sfi_av_delete(struct av *av, struct av_entry *entry);
struct av_entry *sfi_av_find(const struct av *av, const struct address *address);

static inline struct av_entry *av_entry_at(const struct av *av, fi_addr_t index)
{
	return &av->chunks[index / AV_CHUNK][index % AV_CHUNK];
}

static inline struct av_entry *av_entry(const struct av *av, fi_addr_t index)
{
	return index < av->size && av_entry_at(av, index)->insertions ? av_entry_at(av, index)
								      : NULL;
}

#endif /* SEFA_FI_AV_H */
