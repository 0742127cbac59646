// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls of fi_av(3). */
#include "api/api.h"

#include <arpa/inet.h>
#include <stdio.h>

static int insert_one(struct av *av, const struct address *address, fi_addr_t *index)
{
	struct av_entry *entry;

	if (address->version != WIRE_VERSION || !address->qkey)
		return refuse(FI_EADDRNOTAVAIL, AV,
			      "not an address from fi_getname of this version of the provider");
	entry = sfi_av_find(av, address) ?: sfi_av_add(av, address);
	if (!entry)
		return -FI_ENOMEM;
	*index = entry->index;
	if (entry->insertions++)
		return 0;
	/* It may have sent to us already, and its messages now have a source. */
	list_for_each (endpoint, &av->endpoints, struct endpoint, av_link) {
		struct peer *peer = sfi_peer_find(endpoint, address);

		if (peer)
			sfi_peer_attach(peer, entry);
	}
	return 0;
}

static int sfi_av_insert(struct fid_av *fid, const void *addresses, size_t count,
			 fi_addr_t *indexes, uint64_t flags, void *context)
{
	struct av *av = OBJECT(fid, av);
	int inserted = 0;

	if (flags & ~(FI_MORE | FI_SYNC_ERR))
		return refuse(FI_EBADFLAGS, AV, "the flags are FI_MORE and FI_SYNC_ERR");
	GUARD(av->domain);
	for (size_t i = 0; i < count; i++) {
		struct address address;
		fi_addr_t index = FI_ADDR_NOTAVAIL;
		int err;

		memcpy(&address, (const char *)addresses + i * sizeof(address), sizeof(address));
		err = insert_one(av, &address, &index);
		inserted += !err;
		if (indexes)
			indexes[i] = index;
		if (flags & FI_SYNC_ERR && context)
			((int *)context)[i] = -err;
	}
	return inserted;
}

static int remove_one(struct av *av, fi_addr_t index)
{
	struct av_entry *entry = av_entry(av, index);

	if (!entry)
		return refuse(FI_EINVAL, AV, "%llu is not in the AV", (unsigned long long)index);
	if (--entry->insertions)
		return 0;
	list_for_each (endpoint, &av->endpoints, struct endpoint, av_link) {
		struct peer *peer = sfi_peer_find(endpoint, &entry->address);

		if (peer)
			sfi_peer_detach(peer);
	}
	sfi_av_delete(av, entry);
	return 0;
}

static int sfi_av_remove(struct fid_av *fid, fi_addr_t *indexes, size_t count, uint64_t flags)
{
	struct av *av = OBJECT(fid, av);
	int err = 0;

	if (flags)
		return refuse(FI_EBADFLAGS, AV, "fi_av_remove takes no flags");
	GUARD(av->domain);
	for (size_t i = 0; i < count; i++)
		err = remove_one(av, indexes[i]) ?: err;
	return err;
}

static int sfi_av_lookup(struct fid_av *fid, fi_addr_t index, void *address, size_t *size)
{
	struct av *av = OBJECT(fid, av);
	const struct av_entry *entry;

	GUARD(av->domain);
	entry = av_entry(av, index);
	if (entry && *size)
		memcpy(address, &entry->address, MIN(*size, sizeof(entry->address)));
	*size = sizeof(struct address);
	return entry ? 0 : -FI_EINVAL;
}

static const char *sfi_av_text(struct fid_av *fid, const void *bytes, char *buffer, size_t *size)
{
	char host[INET6_ADDRSTRLEN];
	struct address address;

	memcpy(&address, bytes, sizeof(address));
	inet_ntop(AF_INET6, address.gid, host, sizeof(host));
	*size = 1 + snprintf(buffer, *size, "fi_addr_sefa://[%s]:%u:%u", host, address.qp_number,
			     address.qkey);
	return buffer;
}

static int sfi_av_close(struct fid *fid)
{
	struct av *av = OBJECT(fid, av);
	int err = sfi_domain_remove_object(av->domain, &av->users);

	if (!err)
		sfi_av_free(av);
	return err;
}

static UNSUPPORTED(int, no_insertsvc, struct fid_av *av, const char *node, const char *service,
		   fi_addr_t *index, uint64_t flags, void *context);
static UNSUPPORTED(int, no_insertsym, struct fid_av *av, const char *node, size_t nodes,
		   const char *service, size_t services, fi_addr_t *indexes, uint64_t flags,
		   void *context);

static struct fi_ops fid_ops = FID_OPS(sfi_av_close, sfi_no_bind, sfi_no_control);

static struct fi_ops_av av_ops = {
	.size = sizeof(av_ops),
	.insert = sfi_av_insert,
	.insertsvc = no_insertsvc,
	.insertsym = no_insertsym,
	.remove = sfi_av_remove,
	.lookup = sfi_av_lookup,
	.straddr = sfi_av_text,
};

int sfi_av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **fid,
		void *context)
{
	struct av *av;

	if (attr->name || attr->rx_ctx_bits || attr->flags & ~FI_SYMMETRIC) {
		log_info(AV, "AVs are not named, shared or asynchronous, and have no contexts");
		return -FI_ENOSYS;
	}
	av = calloc(1, sizeof(*av));
	if (!av)
		return -FI_ENOMEM;
	sfi_av_init(av);
	sfi_hash_init(&av->peers, sfi_peer_hash);
	if (attr->type == FI_AV_UNSPEC)
		attr->type = FI_AV_TABLE;
	av->fid = (struct fid_av){ { FI_CLASS_AV, context, &fid_ops }, &av_ops };
	av->domain = OBJECT(domain, domain);
	sfi_domain_add_object(av->domain);
	*fid = &av->fid;
	return 0;
}
