// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "state/mr.h"
#include "base/buffer.h"
#include "base/wire.h"
#include "state/counter.h"
#include "state/fabric.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define REMOTE_ACCESS (FI_REMOTE_READ | FI_REMOTE_WRITE)
/* Refusals come in bunches, and some are of requests from before the last pinning. */
#define PIN_AGAIN_MILLISECONDS 1000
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

struct region *region_for_peer(struct domain *domain, uint64_t key, uint64_t address,
			       uint64_t length, uint64_t access, char **bytes)
{
	struct region *region = region_by_key(domain, key);
	uint64_t offset = address;

	if (region && domain->mr_mode & FI_MR_VIRT_ADDR)
		offset -= (uintptr_t)region->start;
	if (region && (region->access & access) == access && covers(region, offset, length)) {
		*bytes = (char *)((uintptr_t)region->start + offset);
		return region;
	}
	log_warn(MR, "refused a peer %llu bytes at address %#llx of key %#llx: %s",
		 (unsigned long long)length, (unsigned long long)address, (unsigned long long)key,
		 region ? "out of range, or not allowed" : "no such region");
	return NULL;
}

bool region_is_backed(const struct region *region, const char *bytes, size_t length, bool writes)
{
	if ((region->mr && !region->is_stale) || memory_allows(bytes, length, writes))
		return true;
	log_warn(MR, "refused a peer %zu bytes at %p: they are not mapped, or not %s", length,
		 (const void *)bytes, writes ? "writable" : "readable");
	return false;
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

/* The device takes offsets, so a peer that has only a virtual address needs the base in the key. */
static bool device_can_serve(const struct region *region)
{
	int mode = region->domain->mr_mode;

	return region->access & REMOTE_ACCESS &&
	       (!(mode & FI_MR_VIRT_ADDR) ||
		(mode & FI_MR_PROV_KEY && region->length <= WIRE_BASE_MASK));
}

static void pin(struct region *region)
{
	struct domain *domain = region->domain;
	struct sefadv_mr_attr attr = { .cookie = region->id, .iova_offset = domain->iova_offset };
	unsigned int access = region->access & WRITING_ACCESS ? IBV_ACCESS_LOCAL_WRITE : 0;

	if (!region->length)
		return;
	if (!(domain->mr_mode & FI_MR_ALLOCATED))
		attr.flags = SEFADV_MR_UNTIL_UNMAPPED;
	if (device_can_serve(region)) {
		attr.flags |= SEFADV_MR_APP_KEY;
		attr.key_space = domain->key_space;
		attr.app_key = region->fid.key ^ domain->secret;
		access |= (region->access & FI_REMOTE_READ ? IBV_ACCESS_REMOTE_READ : 0) |
			  (region->access & FI_REMOTE_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0);
	}
	region->mr = sefadv_reg_mr(domain->device->pd, region->start, region->length, access, &attr,
				   sizeof(attr));
	if (!region->mr && !region->next_pin)
		log_warn(MR,
			 "cannot pin %zu bytes at %p: %s. RMA to them is slower, and needs "
			 "progress here%s",
			 region->length, (void *)region->start, strerror(errno),
			 errno == ENOMEM || errno == EPERM ? "; " MEMLOCK_CURE : "");
}

void region_refresh(struct region *region)
{
	uint64_t now = now_milliseconds(CLOCK_MONOTONIC_COARSE);

	region->is_stale = now < region->next_pin;
	if (region->is_stale)
		return;
	region->next_pin = now + PIN_AGAIN_MILLISECONDS;
	if (region->mr)
		ibv_dereg_mr(region->mr);
	pin(region);
}

static int choose_key(struct region *region)
{
	struct domain *domain = region->domain;
	uint64_t *key = &region->fid.key;

	do {
		int err = fill_random(key, sizeof(*key));

		if (err)
			return err;
		if (domain->mr_mode & FI_MR_VIRT_ADDR)
			*key = (*key & ~WIRE_BASE_MASK) |
			       ((uintptr_t)region->start & WIRE_BASE_MASK);
	} while (*key == FI_KEY_NOTAVAIL || region_by_key(domain, *key));
	return 0;
}

static bool is_mapped(const struct region *region)
{
	size_t skipped = (uintptr_t)region->start % getpagesize();

	return !region->length ||
	       !msync(region->start - skipped, region->length + skipped, MS_ASYNC);
}

static int publish(struct region *region)
{
	struct domain *domain = region->domain;
	int err = domain->mr_mode & FI_MR_PROV_KEY ? choose_key(region) : 0;

	if (err)
		return err;
	if (region->access & REMOTE_ACCESS && region_by_key(domain, region->fid.key))
		return refuse(FI_ENOKEY, MR, "key %#llx is in use in this domain",
			      (unsigned long long)region->fid.key);
	region->id = ids_add(&domain->regions, region);
	if (!region->id)
		return -FI_ENOMEM;
	pin(region);
	if (!region->mr && domain->mr_mode & FI_MR_ALLOCATED && !is_mapped(region)) {
		ids_remove(&domain->regions, region->id);
		return refuse(FI_EFAULT, MR,
			      "with FI_MR_ALLOCATED, all of a region must be mapped");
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
	if (iov->iov_len > UINTPTR_MAX - (uintptr_t)iov->iov_base)
		return refuse(FI_EINVAL, MR, "the region runs past the last address");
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

/* An old caller's attr ends before the later fields. */
static int register_attr(struct fid *fid, const struct fi_mr_attr *attr, uint64_t flags,
			 struct fid_mr **result)
{
	uint32_t version = container_of(fid, struct domain, fid.fid)->fabric->fid.api_version;

	if (version >= FI_VERSION(1, 5) && attr->auth_key_size)
		return refuse(FI_EINVAL, MR, "sefa has no authorisation keys");
	if (version >= FI_VERSION(1, 10) && attr->iface != FI_HMEM_SYSTEM)
		return refuse(FI_ENOSYS, MR,
			      "sefa moves only host memory: iface is FI_HMEM_SYSTEM");
	return register_vector(fid, attr->mr_iov, attr->iov_count, attr->access, attr->offset,
			       attr->requested_key, flags, result, attr->context);
}

struct fi_ops_mr region_ops = {
	.size = sizeof(region_ops),
	.reg = register_one,
	.regv = register_vector,
	.regattr = register_attr,
};
