// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * GPU memory is a shared mapping, with any protection, of a dma-buf that has the name
 * SEFA_GPU_DMABUF_NAME. It must be one that mprotect() could make writable, so a process
 * gains nothing by the name.
 */
#include <linux/dma-buf.h>
#include <linux/magic.h>
#include <linux/mm.h>
#include <linux/uaccess.h>
#include <sefa/abi.h>

#include "dmabuf.h"
#include "gpu.h"

#define NEEDED_FLAGS (VM_SHARED | VM_MAYREAD | VM_MAYWRITE)

static struct dma_buf *gpu_buffer_of(const struct vm_area_struct *area)
{
	struct dma_buf *dmabuf;
	bool is_named;

	if (!area || !area->vm_file || (area->vm_flags & NEEDED_FLAGS) != NEEDED_FLAGS ||
	    file_inode(area->vm_file)->i_sb->s_magic != DMA_BUF_MAGIC)
		return NULL;
	dmabuf = area->vm_file->private_data;
	spin_lock(&dmabuf->name_lock);
	is_named = dmabuf->name && !strcmp(dmabuf->name, SEFA_GPU_DMABUF_NAME);
	spin_unlock(&dmabuf->name_lock);
	return is_named ? dmabuf : NULL;
}

static u64 offset_of(const struct vm_area_struct *area, u64 address)
{
	return PFN_PHYS(area->vm_pgoff) + address - area->vm_start;
}

/* madvise() and mprotect() split a mapping into several areas. */
static bool runs_on(const struct vm_area_struct *first, u64 start, u64 length)
{
	const struct vm_area_struct *area = first;

	while (area->vm_end - start < length) {
		area = vma_lookup(first->vm_mm, area->vm_end);
		if (!gpu_buffer_of(area) || area->vm_file != first->vm_file ||
		    offset_of(area, start) != offset_of(first, start))
			return false;
	}
	return true;
}

struct sefa_backing *sefa_gpu_get(u64 start, u64 length, const char **why)
{
	struct sefa_backing *backing = ERR_PTR(-EFAULT);
	struct vm_area_struct *area;
	struct dma_buf *dmabuf;
	bool is_whole = false;
	u64 offset = 0;

	start = untagged_addr(start);
	mmap_read_lock(current->mm);
	area = vma_lookup(current->mm, start);
	dmabuf = gpu_buffer_of(area);
	if (dmabuf) {
		get_dma_buf(dmabuf);
		offset = offset_of(area, start);
		is_whole = runs_on(area, start, length);
	}
	mmap_read_unlock(current->mm);
	if (!dmabuf)
		return NULL;

	*why = "the range passes the end of its allocation";
	if (is_whole)
		backing = sefa_dmabuf_import(dmabuf, offset, length, why);
	dma_buf_put(dmabuf);
	return backing;
}
