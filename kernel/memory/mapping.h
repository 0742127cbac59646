/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Zeroed pages that the NIC shares with one process. */
#ifndef SEFA_MEMORY_MAPPING_H
#define SEFA_MEMORY_MAPPING_H

#include <linux/kref.h>
#include <linux/mm.h>

struct rdma_user_mmap_entry;
struct sefa_mapping;

/* Takes the faults of mappings that start out unmapped. It begins a kmalloc'ed object. */
struct sefa_trap {
	struct kref refs;
	vm_fault_t (*fault)(struct sefa_trap *trap, const struct sefa_mapping *mapping,
			    struct vm_fault *fault);
};

void sefa_trap_put(struct sefa_trap *trap);

/* The object holds a reference, and so does each of the process's areas. */
struct sefa_mapping {
	struct kref refs;
	void *memory;
	size_t size; /* whole pages */
	u64 key; /* the offset to map */
	bool writable;
	struct sefa_trap *trap; /* counted; may be NULL */
	struct rdma_user_mmap_entry *entry; /* until it is removed */
};

/* NULL for lack of memory. */
struct sefa_mapping *sefa_mapping_create(size_t size, bool writable, struct sefa_trap *trap);
void sefa_mapping_put(struct sefa_mapping *mapping);
/* For mmap(). -EPERM if the area is writable and the mapping is not. */
int sefa_mapping_map(struct sefa_mapping *mapping, struct vm_area_struct *area);
/* Maps the page that has faulted. */
vm_fault_t sefa_mapping_insert(const struct sefa_mapping *mapping, struct vm_fault *fault);

#endif /* SEFA_MEMORY_MAPPING_H */
