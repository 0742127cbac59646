// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Allocating, registering and freeing memory. */
#include <sys/mman.h>
#include <unistd.h>

#include "stream.h"

#define KIND(kind) (1U << (kind))

static struct range *add(enum range_kind kind, uintptr_t base, size_t size,
			 const struct context *context)
{
	return range_add((struct range){ .span = { base, size },
					 .kind = kind,
					 .context = context_handle(context),
					 .device = context->device->ordinal });
}

HOOKABLE CUresult cuMemAlloc_v2(CUdeviceptr *pointer, size_t size)
{
	uintptr_t address;

	ENTER_CONTEXT();
	REQUIRE(pointer && size);
	TRY(block_allocate(context_handle(context), context->device, size, &address));
	if (!add(RANGE_DEVICE, address, size, context)) {
		block_free(address, size);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	*pointer = address;
	return CUDA_SUCCESS;
}

static CUresult allocate_on_host(enum range_kind kind, void **pointer, size_t size)
{
	void *bytes;

	ENTER_CONTEXT();
	*pointer = NULL;
	if (!size)
		return CUDA_SUCCESS;
	bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (bytes == MAP_FAILED)
		return CUDA_ERROR_OUT_OF_MEMORY;
	if (!add(kind, (uintptr_t)bytes, size, context)) {
		munmap(bytes, size);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	*pointer = bytes;
	return CUDA_SUCCESS;
}

HOOKABLE CUresult cuMemAllocManaged(CUdeviceptr *pointer, size_t size, unsigned int flags)
{
	void *bytes;

	REQUIRE(pointer && size && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
	TRY(allocate_on_host(RANGE_MANAGED, &bytes, size));
	*pointer = (uintptr_t)bytes;
	return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned int flags)
{
	REQUIRE(pointer && !(flags & ~(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP |
				       CU_MEMHOSTALLOC_WRITECOMBINED)));
	return allocate_on_host(RANGE_PINNED, pointer, size);
}

CUresult cuMemAllocHost_v2(void **pointer, size_t size)
{
	return cuMemHostAlloc(pointer, size, 0);
}

static bool starts(const struct range *range, uintptr_t address, unsigned int kinds)
{
	return range && range->span.base == address && KIND(range->kind) & kinds;
}

/* Frees the range of one of these kinds that starts at the address. False if there is none. */
static bool release(uintptr_t address, unsigned int kinds, bool synchronise)
{
	struct range *range = range_find(address);

	if (!starts(range, address, kinds))
		return false;
	if (synchronise)
		queue_finish_context(range->context);
	range = queue_idle_range(address);
	if (!starts(range, address, kinds))
		return false;
	range_free(range);
	return true;
}

static CUresult free_on_device(uintptr_t address, bool synchronise)
{
	ENTER();
	if (address && !release(address, KIND(RANGE_DEVICE) | KIND(RANGE_MANAGED), synchronise))
		return FAIL(CUDA_ERROR_INVALID_VALUE,
			    "cannot free %#lx: no allocation of device memory starts there",
			    address);
	return CUDA_SUCCESS;
}

HOOKABLE CUresult cuMemFree_v2(CUdeviceptr pointer)
{
	return free_on_device(pointer, true);
}

HOOKABLE CUresult cuMemFreeHost(void *pointer)
{
	ENTER();
	if (pointer && !release((uintptr_t)pointer, KIND(RANGE_PINNED), true))
		return FAIL(CUDA_ERROR_INVALID_VALUE,
			    "cannot free %p: no allocation of pinned memory starts there", pointer);
	return CUDA_SUCCESS;
}

/* There are no pools: the next two allocate at once, and free when the stream has got there. */
HOOKABLE CUresult cuMemAllocAsync(CUdeviceptr *pointer, size_t size, CUstream stream)
{
	CUcontext context;
	CUresult error;

	TRY(cuStreamGetCtx(stream, &context));
	TRY(cuCtxPushCurrent_v2(context));
	error = cuMemAlloc_v2(pointer, size);
	cuCtxPopCurrent_v2(NULL);
	return error;
}
ALSO(cuMemAllocAsync, _ptsz);

HOOKABLE CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream)
{
	TRY(cuStreamSynchronize(stream));
	return free_on_device(pointer, false);
}
ALSO(cuMemFreeAsync, _ptsz);

static bool is_mapped(uintptr_t address, size_t size)
{
	size_t offset = address % getpagesize();

	return size <= UINTPTR_MAX - address &&
	       !msync((void *)(address - offset), offset + size, MS_ASYNC);
}

CUresult cuMemHostRegister_v2(void *pointer, size_t size, unsigned int flags)
{
	uintptr_t address = (uintptr_t)pointer;
	const struct range *other;

	ENTER_CONTEXT();
	if (flags & CU_MEMHOSTREGISTER_IOMEMORY)
		return UNSUPPORTED("the stand-in GPU cannot drive a device's registers");
	REQUIRE(!(flags & ~(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP |
			    CU_MEMHOSTREGISTER_READ_ONLY)));
	/* As on any device whose READ_ONLY_HOST_REGISTER_SUPPORTED is 0. */
	if (flags & CU_MEMHOSTREGISTER_READ_ONLY)
		return CUDA_ERROR_NOT_SUPPORTED;
	REQUIRE(pointer && size && is_mapped(address, size) && !block_find(address));
	other = table_overlap(&ranges, address, size);
	if (other)
		return other->kind == RANGE_REGISTERED ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED
						       : CUDA_ERROR_INVALID_VALUE;
	return add(RANGE_REGISTERED, address, size, context) ? CUDA_SUCCESS
							     : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemHostUnregister(void *pointer)
{
	ENTER();
	REQUIRE(pointer);
	return release((uintptr_t)pointer, KIND(RANGE_REGISTERED), false)
		       ? CUDA_SUCCESS
		       : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *result, void *pointer, unsigned int flags)
{
	const struct range *range;

	ENTER_CONTEXT();
	range = range_find((uintptr_t)pointer);
	REQUIRE(result && !flags && range && !range_is_on_device(range));
	*result = (uintptr_t)pointer;
	return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total)
{
	ENTER_CONTEXT();
	if (available)
		*available = backing_available(context->device);
	if (total)
		*total = context->device->gpu->memory;
	return CUDA_SUCCESS;
}
