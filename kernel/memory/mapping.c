// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "../compat.h"
#include "mapping.h"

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

void sefa_mapping_put(struct sefa_mapping *mapping)
{
	kref_put(&mapping->refs, free_mapping);
}

struct sefa_mapping *sefa_mapping_create(size_t size, bool writable, struct sefa_trap *trap)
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
	if (mapping->memory)
		return mapping;
	sefa_mapping_put(mapping);
	return NULL;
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

	sefa_mapping_put(mapping);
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

int sefa_mapping_map(struct sefa_mapping *mapping, struct vm_area_struct *area)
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
