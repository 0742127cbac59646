// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "command.h"
#include "mmap.h"
#include "watch.h"

/* Leaves room above for the core to find a free range. */
#define PGOFF_MASK (BIT(30) - 1)

/* What the core looks up by offset. It lasts no longer than the context. */
struct sefa_entry {
	struct rdma_user_mmap_entry ib;
	struct sefa_mapping *mapping; /* counted */
};

/* All contexts share one address space, so a shared offset would be unmapped in all of them. */
static int add_entry(struct ib_ucontext *context, struct sefa_mapping *mapping)
{
	struct sefa_device *device = sefa_device_of(context->device);
	u32 pgoff = atomic_fetch_add(mapping->size >> PAGE_SHIFT, &device->next_pgoff) & PGOFF_MASK;
	struct sefa_entry *entry = kzalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT);
	int err;

	if (!entry)
		return -ENOMEM;
	entry->mapping = mapping;
	mapping->entry = &entry->ib;
	err = rdma_user_mmap_entry_insert_range(context, &entry->ib, mapping->size, pgoff, U32_MAX);
	if (err)
		kfree(entry);
	else
		mapping->key = rdma_user_mmap_get_offset(&entry->ib);
	return err;
}

struct sefa_mapping *sefa_mmap_create(struct ib_ucontext *context, size_t size, bool writable,
				      struct sefa_trap *trap)
{
	struct sefa_mapping *mapping = sefa_mapping_create(size, writable, trap);

	if (!mapping || !add_entry(context, mapping))
		return mapping;
	sefa_mapping_put(mapping);
	return NULL;
}

void sefa_mmap_remove(struct sefa_mapping *mapping)
{
	if (mapping)
		rdma_user_mmap_entry_remove(mapping->entry);
}

static void free_entry(struct rdma_user_mmap_entry *ib)
{
	struct sefa_entry *entry = container_of(ib, struct sefa_entry, ib);

	sefa_mapping_put(entry->mapping);
	kfree(entry);
}

static int mmap(struct ib_ucontext *context, struct vm_area_struct *area)
{
	struct sefa_device *device = sefa_device_of(context->device);
	struct rdma_user_mmap_entry *entry;
	int err;

	if (device->type->native && (u64)area->vm_pgoff << PAGE_SHIFT == SEFA_WATCH_KEY) {
		err = sefa_watch_map(device, area);
		return err ? sefa_refuse(device, SEFA_MMAP_ERR, err,
					 "the watch words are one shared, read-only page") : 0;
	}
	entry = rdma_user_mmap_entry_get(context, area);
	if (!entry)
		return sefa_refuse(device, SEFA_MMAP_ERR, -EINVAL,
				   "no ring has that offset and length, or the mapping is not shared");
	err = sefa_mapping_map(container_of(entry, struct sefa_entry, ib)->mapping, area);
	rdma_user_mmap_entry_put(entry);
	if (err == -EPERM)
		sefa_refuse(device, SEFA_MMAP_ERR, err, "a CQ's ring is read-only");
	return err;
}

const struct ib_device_ops sefa_mmap_ops = {
	.mmap = mmap,
	.mmap_free = free_entry,
};
