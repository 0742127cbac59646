// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "state/av.h"
#include "state/endpoint.h"
#include "state/peer.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

static struct av *to_av(struct fid_av *fid)
{
	return container_of(fid, struct av, fid);
}

static uint64_t hash_of_entry(const struct hash_node *node)
{
	return address_hash(&container_of(node, struct av_entry, node)->address);
}

struct av_entry *av_find(const struct av *av, const struct address *address)
{
	hash_for_each (node, &av->entries, address_hash(address)) {
		struct av_entry *entry = container_of(node, struct av_entry, node);

		if (address_equal(&entry->address, address))
			return entry;
	}
	return NULL;
}

static bool add_chunk(struct av *av)
{
	size_t count = av->size / AV_CHUNK;

	if (count == av->chunk_capacity) {
		size_t capacity = count ? 2 * count : 4;
		void *chunks = reallocarray(av->chunks, capacity, sizeof(struct av_entry *));

		if (!chunks)
			return false;
		av->chunks = chunks;
		av->chunk_capacity = capacity;
	}
	av->chunks[count] = malloc(AV_CHUNK * sizeof(struct av_entry));
	return av->chunks[count];
}

/* FI_AV_TABLE promises the lowest free index. */
static fi_addr_t take_index(struct av *av)
{
	if (av->holes) {
		while (av_entry(av, av->lowest_hole))
			av->lowest_hole++;
		av->holes--;
		return av->lowest_hole;
	}
	if (av->size == UINT32_MAX || (av->size % AV_CHUNK == 0 && !add_chunk(av)))
		return FI_ADDR_NOTAVAIL;
	return av->size++;
}

static int insert_one(struct av *av, const struct address *address, fi_addr_t *index)
{
	struct av_entry *entry = av_find(av, address);

	*index = FI_ADDR_NOTAVAIL;
	if (address->version != WIRE_VERSION || !address->qkey)
		return refuse(FI_EADDRNOTAVAIL, AV,
			      "not an address from fi_getname of this version of the provider");
	if (entry) {
		entry->insertions++;
		*index = entry->index;
		return 0;
	}
	*index = take_index(av);
	if (*index == FI_ADDR_NOTAVAIL)
		return -FI_ENOMEM;
	entry = av_slot(av, *index);
	*entry = (struct av_entry){ .address = *address, .index = *index, .insertions = 1 };
	hash_insert(&av->entries, &entry->node);
	/* It may have sent to us already, and its messages now have a source. */
	list_for_each (endpoint, &av->endpoints, struct endpoint, av_link) {
		struct peer *peer = peer_find(endpoint, address);

		if (peer)
			peer_attach(peer, entry);
	}
	return 0;
}

static int av_insert(struct fid_av *fid, const void *addresses, size_t count, fi_addr_t *indexes,
		     uint64_t flags, void *context)
{
	struct av *av = to_av(fid);
	int inserted = 0;

	if (flags & ~(FI_MORE | FI_SYNC_ERR))
		return refuse(FI_EBADFLAGS, AV, "the flags are FI_MORE and FI_SYNC_ERR");
	domain_lock(av->domain);
	for (size_t i = 0; i < count; i++) {
		struct address address;
		fi_addr_t index;
		int err;

		memcpy(&address, (const char *)addresses + i * sizeof(address), sizeof(address));
		err = insert_one(av, &address, &index);
		inserted += !err;
		if (indexes)
			indexes[i] = index;
		if (flags & FI_SYNC_ERR && context)
			((int *)context)[i] = -err;
	}
	domain_unlock(av->domain);
	return inserted;
}

static int remove_one(struct av *av, fi_addr_t index)
{
	struct av_entry *entry = av_entry(av, index);

	if (!entry)
		return refuse(FI_EINVAL, AV, "%llu is not in the AV", (unsigned long long)index);
	if (entry->insertions > 1) {
		entry->insertions--;
		return 0;
	}
	list_for_each (endpoint, &av->endpoints, struct endpoint, av_link) {
		struct peer *peer = peer_find(endpoint, &entry->address);

		if (peer)
			peer_detach(peer);
	}
	entry->insertions = 0;
	hash_remove(&av->entries, &entry->node);
	av->lowest_hole = av->holes++ ? MIN(av->lowest_hole, entry->index) : entry->index;
	return 0;
}

static int av_remove(struct fid_av *fid, fi_addr_t *indexes, size_t count, uint64_t flags)
{
	struct av *av = to_av(fid);
	int err = 0;

	if (flags)
		return refuse(FI_EBADFLAGS, AV, "fi_av_remove takes no flags");
	domain_lock(av->domain);
	for (size_t i = 0; i < count; i++)
		err = remove_one(av, indexes[i]) ?: err;
	domain_unlock(av->domain);
	return err;
}

static int av_lookup(struct fid_av *fid, fi_addr_t index, void *address, size_t *size)
{
	struct av *av = to_av(fid);
	const struct av_entry *entry;

	domain_lock(av->domain);
	entry = av_entry(av, index);
	if (entry && *size)
		memcpy(address, &entry->address, MIN(*size, sizeof(entry->address)));
	domain_unlock(av->domain);
	*size = sizeof(struct address);
	return entry ? 0 : -FI_EINVAL;
}

static const char *av_text(struct fid_av *fid, const void *bytes, char *buffer, size_t *size)
{
	char host[INET6_ADDRSTRLEN];
	struct address address;

	memcpy(&address, bytes, sizeof(address));
	inet_ntop(AF_INET6, address.gid, host, sizeof(host));
	*size = 1 + snprintf(buffer, *size, "fi_addr_sefa://[%s]:%u:%u", host, address.qp_number,
			     address.qkey);
	return buffer;
}

static void destroy(struct av *av)
{
	for (size_t i = 0; i * AV_CHUNK < av->size; i++)
		free(av->chunks[i]);
	free(av->chunks);
	hash_free(&av->entries);
	hash_free(&av->peers);
	free(av);
}

static int av_close(struct fid *fid)
{
	struct av *av = container_of(fid, struct av, fid.fid);
	int err = domain_remove_object(av->domain, &av->users);

	if (!err)
		destroy(av);
	return err;
}

static UNSUPPORTED(int, no_insertsvc, struct fid_av *av, const char *node, const char *service,
		   fi_addr_t *index, uint64_t flags, void *context);
static UNSUPPORTED(int, no_insertsym, struct fid_av *av, const char *node, size_t nodes,
		   const char *service, size_t services, fi_addr_t *indexes, uint64_t flags,
		   void *context);

static struct fi_ops fid_ops = FID_OPS(av_close, no_bind, no_control);

static struct fi_ops_av av_ops = {
	.size = sizeof(av_ops),
	.insert = av_insert,
	.insertsvc = no_insertsvc,
	.insertsym = no_insertsym,
	.remove = av_remove,
	.lookup = av_lookup,
	.straddr = av_text,
};

int av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **fid, void *context)
{
	struct av *av;

	if (attr->name || attr->rx_ctx_bits || attr->flags & ~FI_SYMMETRIC) {
		log_info(AV, "AVs are not named, shared or asynchronous, and have no contexts");
		return -FI_ENOSYS;
	}
	av = calloc(1, sizeof(*av));
	if (!av)
		return -FI_ENOMEM;
	if (hash_init(&av->entries, hash_of_entry) || hash_init(&av->peers, peer_hash)) {
		destroy(av);
		return -FI_ENOMEM;
	}
	if (attr->type == FI_AV_UNSPEC)
		attr->type = FI_AV_TABLE;
	av->fid = (struct fid_av){ { FI_CLASS_AV, context, &fid_ops }, &av_ops };
	av->domain = to_domain(domain);
	domain_add_object(av->domain);
	*fid = &av->fid;
	return 0;
}
