// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/vmalloc.h>

#include "mapping.h"
#include "verbs.h"

/* Leaves room above for the core to find a free range. */
#define PGOFF_MASK (BIT(30) - 1)

/* What the core looks up by offset. It lasts no longer than the context. */
struct sefa_entry {
	struct rdma_user_mmap_entry ib;
	struct sefa_mapping *mapping; /* counted */
};

static void free_trap(struct kref *refs)
{
	kfree(container_of(refs, struct sefa_trap, refs));
}

void sefa_trap_put(struct sefa_trap *trap)
{
	kref_put(&trap->refs, free_trap);
}

static void free_mapping(struct kref *refs)
{
	struct sefa_mapping *mapping = container_of(refs, struct sefa_mapping, refs);

	if (mapping->trap)
		sefa_trap_put(mapping->trap);
	vfree(mapping->memory);
	kfree(mapping);
}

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

struct sefa_mapping *sefa_mapping_create(struct ib_ucontext *context, size_t size, bool writable,
					 struct sefa_trap *trap)
{
	struct sefa_mapping *mapping = kzalloc(sizeof(*mapping), GFP_KERNEL_ACCOUNT);

	if (!mapping)
		return NULL;
	kref_init(&mapping->refs);
	mapping->size = PAGE_ALIGN(size);
	mapping->writable = writable;
	mapping->trap = trap;
	if (trap)
		kref_get(&trap->refs);
	mapping->memory = __vmalloc(mapping->size, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (mapping->memory && !add_entry(context, mapping))
		return mapping;
	kref_put(&mapping->refs, free_mapping);
	return NULL;
}

void sefa_mapping_remove(struct sefa_mapping *mapping)
{
	if (mapping)
		rdma_user_mmap_entry_remove(mapping->entry);
}

static void free_entry(struct rdma_user_mmap_entry *ib)
{
	struct sefa_entry *entry = container_of(ib, struct sefa_entry, ib);

	kref_put(&entry->mapping->refs, free_mapping);
	kfree(entry);
}

static vm_fault_t insert(const struct sefa_mapping *mapping, struct vm_area_struct *area,
			 unsigned long offset)
{
	if (WARN_ON_ONCE(offset >= mapping->size))
		return VM_FAULT_SIGBUS;
	return vmf_insert_pfn(area, area->vm_start + offset,
			      vmalloc_to_pfn(mapping->memory + offset));
}

vm_fault_t sefa_mapping_insert(const struct sefa_mapping *mapping, struct vm_fault *fault)
{
	return insert(mapping, fault->vma, (fault->address & PAGE_MASK) - fault->vma->vm_start);
}

static vm_fault_t area_fault(struct vm_fault *fault)
{
	struct sefa_mapping *mapping = fault->vma->vm_private_data;

	if (mapping->trap)
		return mapping->trap->fault(mapping->trap, mapping, fault);
	return sefa_mapping_insert(mapping, fault);
}

static void area_open(struct vm_area_struct *area)
{
	struct sefa_mapping *mapping = area->vm_private_data;

	kref_get(&mapping->refs);
	__module_get(THIS_MODULE);
}

static void area_close(struct vm_area_struct *area)
{
	struct sefa_mapping *mapping = area->vm_private_data;

	kref_put(&mapping->refs, free_mapping);
	module_put(THIS_MODULE);
}

static int area_may_split(struct vm_area_struct *area, unsigned long address)
{
	return -EINVAL;
}

static const struct vm_operations_struct area_ops = {
	.open = area_open,
	.close = area_close,
	.may_split = area_may_split,
	.fault = area_fault,
};

static int map(struct sefa_mapping *mapping, struct vm_area_struct *area)
{
	unsigned long offset;

	if (!mapping->writable && area->vm_flags & VM_WRITE)
		return -EPERM;
	/* Once unloading has begun, an area could outlive the code that it calls. */
	if (!try_module_get(THIS_MODULE))
		return -ENODEV;
	kref_get(&mapping->refs);
	vm_flags_set(area, VM_IO | VM_PFNMAP | VM_DONTCOPY | VM_DONTEXPAND | VM_DONTDUMP);
	if (!mapping->writable)
		vm_flags_clear(area, VM_MAYWRITE);
	area->vm_private_data = mapping;
	area->vm_ops = &area_ops;
	/* A page that cannot be mapped now faults in later. */
	for (offset = 0; !mapping->trap && offset < mapping->size; offset += PAGE_SIZE)
		insert(mapping, area, offset);
	return 0;
}

static int mmap(struct ib_ucontext *context, struct vm_area_struct *area)
{
	struct rdma_user_mmap_entry *entry = rdma_user_mmap_entry_get(context, area);
	struct sefa_device *device = sefa_device_of(context->device);
	int err;

	if (!entry)
		return sefa_refuse(device, SEFA_MMAP_ERR, -EINVAL,
				   "no ring has that offset and length, or the mapping is not shared");
	err = map(container_of(entry, struct sefa_entry, ib)->mapping, area);
	rdma_user_mmap_entry_put(entry);
	if (err == -EPERM)
		sefa_refuse(device, SEFA_MMAP_ERR, err, "a CQ's ring is read-only");
	return err;
}

const struct ib_device_ops sefa_mapping_ops = {
	.mmap = mmap,
	.mmap_free = free_entry,
};
