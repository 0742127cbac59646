// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "region.h"
#include "counter.h"

#include <stdlib.h>
#include <string.h>

#define REMOTE_ACCESS (FI_REMOTE_READ | FI_REMOTE_WRITE)
#define WRITING_ACCESS (FI_RECV | FI_READ | FI_REMOTE_WRITE)

uint64_t region_hash(const struct hash_node *node)
{
	return hash_mix(0, container_of(node, struct region, node)->fid.key);
}

struct region *region_by_key(struct domain *domain, uint64_t key)
{
	hash_for_each (node, &domain->regions_by_key, hash_mix(0, key)) {
		struct region *region = container_of(node, struct region, node);

		if (region->fid.key == key)
			return region;
	}
	return NULL;
}

static bool covers(const struct region *region, uint64_t offset, uint64_t length)
{
	return offset <= region->length && length <= region->length - offset;
}

struct region *region_for_peer(struct domain *domain, uint64_t key, uint64_t offset,
			       uint64_t length, uint64_t access)
{
	struct region *region = region_by_key(domain, key);

	if (region && (region->access & access) == access && covers(region, offset, length))
		return region;
	log_warn(MR, "refused a peer %llu bytes at offset %llu of key %#llx: %s",
		 (unsigned long long)length, (unsigned long long)offset, (unsigned long long)key,
		 region ? "out of range, or not allowed" : "no such region");
	return NULL;
}

uint32_t region_lkey(struct domain *domain, const void *descriptor, const struct iovec *range,
		     bool writes)
{
	const struct region *region = ids_find(&domain->regions, (uintptr_t)descriptor);

	if (region && region->mr && (!writes || region->access & WRITING_ACCESS) &&
	    covers(region, (uintptr_t)range->iov_base - (uintptr_t)region->start, range->iov_len))
		return region->mr->lkey;
	return SEFADV_LKEY_UNREGISTERED;
}

static int region_close(struct fid *fid)
{
	struct region *region = container_of(fid, struct region, fid.fid);
	struct domain *domain = region->domain;

	domain_lock(domain);
	if (region->mr)
		ibv_dereg_mr(region->mr);
	if (region->access & REMOTE_ACCESS)
		hash_remove(&domain->regions_by_key, &region->node);
	ids_remove(&domain->regions, region->id);
	if (region->counter)
		region->counter->users--;
	domain->objects--;
	domain_unlock(domain);
	free(region);
	return 0;
}

static int region_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct region *region = container_of(fid, struct region, fid.fid);
	struct counter *counter = container_of(other, struct counter, fid.fid);

	/* Every endpoint of the domain serves the region already. */
	if (other->fclass == FI_CLASS_EP)
		return 0;
	if (other->fclass != FI_CLASS_CNTR || flags != FI_REMOTE_WRITE || region->counter ||
	    counter->domain != region->domain)
		return refuse(FI_EINVAL, MR,
			      "a region binds one counter of its domain, for FI_REMOTE_WRITE");
	domain_lock(region->domain);
	region->counter = counter;
	counter->users++;
	domain_unlock(region->domain);
	return 0;
}

static int region_control(struct fid *fid, int command, void *argument)
{
	return command == FI_ENABLE ? 0 : -FI_ENOSYS;
}

static struct fi_ops fid_ops = FID_OPS(region_close, region_bind, region_control);

static int pin(struct region *region)
{
	const struct sefadv_mr_attr attr = {
		.flags = region->access & REMOTE_ACCESS ? SEFADV_MR_APP_KEY : 0,
		.key_space = region->access & REMOTE_ACCESS ? region->domain->key_space : 0,
		.app_key = region->access & REMOTE_ACCESS ? region->fid.key : 0,
		.cookie = region->id,
	};
	unsigned int access = (region->access & WRITING_ACCESS ? IBV_ACCESS_LOCAL_WRITE : 0) |
			      (region->access & FI_REMOTE_READ ? IBV_ACCESS_REMOTE_READ : 0) |
			      (region->access & FI_REMOTE_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0);

	if (!region->length)
		return 0;
	region->mr = sefadv_reg_mr(region->domain->device->pd, region->start, region->length,
				   access, &attr, sizeof(attr));
	if (region->mr)
		return 0;
	return refuse(errno, MR, "cannot pin %zu bytes at %p: %s; %s", region->length,
		      (void *)region->start, strerror(errno),
		      errno == ENOMEM || errno == EPERM
			      ? MEMLOCK_CURE
			      : "all of a region must be mapped, and writable if it is written to");
}

static int publish(struct region *region)
{
	struct domain *domain = region->domain;
	int err;

	if (region->access & REMOTE_ACCESS && region_by_key(domain, region->fid.key))
		return refuse(FI_ENOKEY, MR, "key %#llx is in use in this domain",
			      (unsigned long long)region->fid.key);
	region->id = ids_add(&domain->regions, region);
	if (!region->id)
		return -FI_ENOMEM;
	err = pin(region);
	if (err) {
		ids_remove(&domain->regions, region->id);
		return err;
	}
	region->fid.mem_desc = (void *)(uintptr_t)region->id;
	if (region->access & REMOTE_ACCESS)
		hash_insert(&domain->regions_by_key, &region->node);
	domain->objects++;
	return 0;
}

static int register_vector(struct fid *fid, const struct iovec *iov, size_t count, uint64_t access,
			   uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **result,
			   void *context)
{
	struct region *region;
	int err;

	if (count != 1 || offset)
		return refuse(FI_EINVAL, MR, "a region is one iov, at offset 0");
	if (flags & ~FI_RMA_EVENT)
		return refuse(FI_EBADFLAGS, MR, "the only flag for a region is FI_RMA_EVENT");
	region = malloc(sizeof(*region));
	if (!region)
		return -FI_ENOMEM;
	*region = (struct region){
		.fid = { .fid = { FI_CLASS_MR, context, &fid_ops }, .key = key },
		.domain = container_of(fid, struct domain, fid.fid),
		.start = iov->iov_base,
		.length = iov->iov_len,
		.access = access,
	};
	domain_lock(region->domain);
	err = publish(region);
	domain_unlock(region->domain);
	if (err)
		free(region);
	else
		*result = &region->fid;
	return err;
}

static int register_one(struct fid *fid, const void *start, size_t length, uint64_t access,
			uint64_t offset, uint64_t key, uint64_t flags, struct fid_mr **result,
			void *context)
{
	return register_vector(fid, &(struct iovec){ (void *)start, length }, 1, access, offset,
			       key, flags, result, context);
}

/* Without FI_HMEM the later fields of attr mean nothing, and an old caller has none. */
static int register_attr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
			 struct fid_mr **result)
{
	return register_vector(fid, attr->mr_iov, attr->iov_count, attr->access, attr->offset,
			       attr->requested_key, flags, result, attr->context);
}

struct fi_ops_mr region_ops = {
	.size = sizeof(region_ops),
	.reg = register_one,
	.regv = register_vector,
	.regattr = register_attr,
};
