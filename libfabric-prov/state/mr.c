// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "state/mr.h"
#include "base/buffer.h"
#include "base/wire.h"
#include "state/counter.h"

#include <sys/mman.h>
#include <unistd.h>

#define REMOTE_ACCESS (FI_REMOTE_READ | FI_REMOTE_WRITE)
/* NAKs come in bunches, some from before the last pinning, so not each causes another. */
#define PIN_AGAIN_MILLISECONDS 1000
#define WRITING_ACCESS (FI_RECV | FI_READ | FI_REMOTE_WRITE)

uint64_t sfi_mr_hash(const struct hash_node *node)
{
	return hash_mix(0, container_of(node, struct mr, node)->fid.key);
}

struct mr *sfi_mr_by_key(struct domain *domain, uint64_t key)
{
	hash_for_each (node, &domain->mrs_by_key, hash_mix(0, key)) {
		struct mr *mr = container_of(node, struct mr, node);

		if (mr->fid.key == key)
			return mr;
	}
	return NULL;
}

static bool covers(const struct mr *mr, uint64_t offset, uint64_t length)
{
	return offset <= mr->length && length <= mr->length - offset;
}

struct mr *sfi_mr_for_peer(struct domain *domain, uint64_t key, uint64_t address, uint64_t length,
			   uint64_t access, char **bytes)
{
	struct mr *mr = sfi_mr_by_key(domain, key);
	uint64_t offset = address;

	if (mr && domain->mr_mode & FI_MR_VIRT_ADDR)
		offset -= (uintptr_t)mr->start;
	if (mr && (mr->access & access) == access && covers(mr, offset, length)) {
		*bytes = (char *)((uintptr_t)mr->start + offset);
		return mr;
	}
	log_warn(MR, "refused a peer %llu bytes at address %#llx of key %#llx: %s",
		 (unsigned long long)length, (unsigned long long)address, (unsigned long long)key,
		 mr ? "out of range, or not allowed" : "no such region");
	return NULL;
}

bool sfi_mr_is_backed(const struct mr *mr, const char *bytes, size_t length, bool writes)
{
	if ((mr->pinned && !mr->is_stale) || is_hmem(&mr->hmem) ||
	    sfi_memory_allows(bytes, length, writes))
		return true;
	log_warn(MR, "refused a peer %zu bytes at %p: they are not mapped, or not %s", length,
		 (const void *)bytes, writes ? "writable" : "readable");
	return false;
}

bool sfi_mr_holds(const struct mr *mr, const struct iovec *range)
{
	return covers(mr, (uintptr_t)range->iov_base - (uintptr_t)mr->start, range->iov_len);
}

uint32_t sfi_mr_lkey(struct domain *domain, const void *descriptor, const struct iovec *range,
		     bool writes)
{
	const struct mr *mr = ids_find(&domain->mrs, (uintptr_t)descriptor);

	if (mr && mr->pinned && (!writes || mr->access & WRITING_ACCESS) && sfi_mr_holds(mr, range))
		return mr->pinned->lkey;
	return SEFADV_LKEY_UNREGISTERED;
}

/* The device takes offsets, so a peer that has only a virtual address needs the base in the key. */
static bool device_can_serve(const struct mr *mr)
{
	int mode = mr->domain->mr_mode;

	return mr->access & REMOTE_ACCESS &&
	       (!(mode & FI_MR_VIRT_ADDR) ||
		(mode & FI_MR_PROV_KEY && mr->length <= WIRE_BASE_MASK));
}

static void warn_of_unpinned(const struct mr *mr)
{
	if (mr->hmem.is_cuda && !mr->hmem.window)
		log_warn(MR,
			 "the device cannot reach %zu bytes of GPU memory at %p, so CUDA copies "
			 "them. RMA to them needs progress here",
			 mr->length, (void *)mr->start);
	else
		log_warn(MR,
			 "cannot pin %zu bytes at %p: %s. RMA to them is slower, and needs "
			 "progress here%s",
			 mr->length, (void *)mr->start, strerror(errno),
			 errno == ENOMEM || errno == EPERM ? "; " MEMLOCK_CURE : "");
}

/* By address, unless there is a dma-buf. */
static void pin(struct mr *mr, const struct dmabuf *dmabuf)
{
	struct domain *domain = mr->domain;
	struct sefadv_mr_attr attr = { .cookie = mr->id, .iova_offset = domain->iova_offset };
	unsigned int access = mr->access & WRITING_ACCESS ? IBV_ACCESS_LOCAL_WRITE : 0;

	if (!mr->length || (is_hmem(&mr->hmem) && !mr->hmem.is_direct))
		return;
	if (dmabuf && dmabuf->fd >= 0) {
		attr.flags = SEFADV_MR_DMABUF;
		attr.dmabuf_fd = dmabuf->fd;
		attr.dmabuf_offset = dmabuf->offset;
	} else if (!(domain->mr_mode & FI_MR_ALLOCATED)) {
		attr.flags = SEFADV_MR_UNTIL_UNMAPPED;
	}
	if (device_can_serve(mr)) {
		attr.flags |= SEFADV_MR_APP_KEY;
		attr.key_space = domain->key_space;
		attr.app_key = mr->fid.key ^ domain->secret;
		access |= (mr->access & FI_REMOTE_READ ? IBV_ACCESS_REMOTE_READ : 0) |
			  (mr->access & FI_REMOTE_WRITE ? IBV_ACCESS_REMOTE_WRITE : 0);
	}
	mr->pinned = sefadv_reg_mr(domain->device->pd, mr->start, mr->length, access, &attr,
				   sizeof(attr));
	if (!mr->pinned && !mr->next_pin)
		warn_of_unpinned(mr);
}

void sfi_mr_refresh(struct mr *mr)
{
	uint64_t now = sfi_now_milliseconds(CLOCK_MONOTONIC_COARSE);

	/* An MR of HMEM stands for one allocation, and does not follow its addresses. */
	if (is_hmem(&mr->hmem))
		return;
	mr->is_stale = now < mr->next_pin;
	if (mr->is_stale)
		return;
	mr->next_pin = now + PIN_AGAIN_MILLISECONDS;
	if (mr->pinned)
		ibv_dereg_mr(mr->pinned);
	pin(mr, NULL);
}

static int choose_key(struct mr *mr)
{
	struct domain *domain = mr->domain;
	uint64_t *key = &mr->fid.key;

	do {
		int err = sfi_fill_random(key, sizeof(*key));

		if (err)
			return err;
		if (domain->mr_mode & FI_MR_VIRT_ADDR)
			*key = (*key & ~WIRE_BASE_MASK) | ((uintptr_t)mr->start & WIRE_BASE_MASK);
	} while (*key == FI_KEY_NOTAVAIL || sfi_mr_by_key(domain, *key));
	return 0;
}

static bool is_mapped(const struct mr *mr)
{
	size_t skipped = (uintptr_t)mr->start % getpagesize();

	return !mr->length || is_hmem(&mr->hmem) ||
	       !msync(mr->start - skipped, mr->length + skipped, MS_ASYNC);
}

int sfi_mr_publish(struct mr *mr, const struct dmabuf *dmabuf)
{
	struct domain *domain = mr->domain;
	int err;

	GUARD(domain);
	err = domain->mr_mode & FI_MR_PROV_KEY ? choose_key(mr) : 0;
	if (err)
		return err;
	if (mr->access & REMOTE_ACCESS && sfi_mr_by_key(domain, mr->fid.key))
		return refuse(FI_ENOKEY, MR, "key %#llx is in use in this domain",
			      (unsigned long long)mr->fid.key);
	mr->id = sfi_ids_add(&domain->mrs, mr);
	if (!mr->id)
		return -FI_ENOMEM;
	pin(mr, dmabuf);
	if (!mr->pinned && domain->mr_mode & FI_MR_ALLOCATED && !is_mapped(mr)) {
		sfi_ids_remove(&domain->mrs, mr->id);
		return refuse(FI_EFAULT, MR,
			      "with FI_MR_ALLOCATED, all of a region must be mapped");
	}
	mr->fid.mem_desc = (void *)(uintptr_t)mr->id;
	if (mr->access & REMOTE_ACCESS)
		sfi_hash_insert(&domain->mrs_by_key, &mr->node);
	domain->objects++;
	return 0;
}

void sfi_mr_withdraw(struct mr *mr)
{
	struct domain *domain = mr->domain;

	GUARD(domain);
	if (mr->pinned)
		ibv_dereg_mr(mr->pinned);
	if (mr->access & REMOTE_ACCESS)
		sfi_hash_remove(&domain->mrs_by_key, &mr->node);
	sfi_ids_remove(&domain->mrs, mr->id);
	if (mr->counter)
		mr->counter->users--;
	domain->objects--;
}
