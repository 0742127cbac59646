// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls for GPUDirect RDMA: dma-bufs of device memory, and the flush. */
#include <stdlib.h>
#include <unistd.h>

#include "context.h"
#include "range.h"

/* Finds what is behind mappings that lie side by side. extents has room for them all. */
static CUresult gather(uintptr_t address, size_t size, struct extent *extents, size_t *count)
{
	for (*count = 0; size; ++*count) {
		const struct range *range = range_find(address);
		size_t part;

		if (!range || !range->physical)
			return FAIL(CUDA_ERROR_INVALID_VALUE,
				    "no dma-buf for %#lx: nothing is mapped there", address);
		if (!range_is_rdma_capable(range))
			return FAIL(CUDA_ERROR_INVALID_VALUE,
				    "no dma-buf for %#lx: cuMemCreate was not given "
				    "gpuDirectRDMACapable",
				    address);
		part = range_part(range, address, size);
		extents[*count] = (struct extent){ &range->physical->backing,
						   address - range->span.base, part };
		address += part;
		size -= part;
	}
	return CUDA_SUCCESS;
}

static CUresult export_mappings(uintptr_t address, size_t size, int *fd)
{
	struct extent *extents = calloc(size / GPU_PAGE + 2, sizeof(*extents));
	CUresult error;
	size_t count;

	if (!extents)
		return CUDA_ERROR_OUT_OF_MEMORY;
	error = gather(address, size, extents, &count);
	if (!error)
		error = backing_export(extents, count, fd);
	free(extents);
	return error;
}

CUresult cuMemGetHandleForAddressRange(void *fd, CUdeviceptr pointer, size_t size,
				       unsigned int type, unsigned long long flags)
{
	const struct block *block;

	ENTER();
	REQUIRE(fd && size && type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD &&
		flags <= CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE);
	if (driver.udmabuf < 0)
		return CUDA_ERROR_NOT_SUPPORTED;
	if ((pointer | size) % getpagesize())
		return FAIL(CUDA_ERROR_INVALID_VALUE,
			    "no dma-buf for %zu bytes at %#llx: both must be multiples of the page "
			    "size",
			    size, pointer);
	/* By block, since the pages around a small allocation hold more than that. */
	block = block_find(pointer);
	if (!block || !span_covers(&block->span, pointer, size))
		return FAIL(CUDA_ERROR_INVALID_VALUE,
			    "no dma-buf for %zu bytes at %#llx: they are not in one allocation of "
			    "device memory",
			    size, pointer);
	if (!block->backing.memfd)
		return export_mappings(pointer, size, fd);
	return backing_export(&(struct extent){ &block->backing, pointer - block->span.base, size },
			      1, fd);
}

/* A NIC's writes are a CPU's stores here, so a fence is all that it takes. */
CUresult cuFlushGPUDirectRDMAWrites(unsigned int target, unsigned int scope)
{
	ENTER_CONTEXT();
	REQUIRE(target == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX);
	REQUIRE(scope == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER ||
		scope == CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_ALL_DEVICES);
	atomic_thread_fence(memory_order_seq_cst);
	return CUDA_SUCCESS;
}
