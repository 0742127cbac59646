// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Allocation, pointers and IPC. */
#include <string.h>

#include "context.h"

/* Unlike the driver, the runtime allocates 0 bytes, at NULL. */
static CUresult allocate_nothing(void **pointer)
{
	REQUIRE(pointer);
	*pointer = NULL;
	return CUDA_SUCCESS;
}

cudaError_t cudaMalloc(void **pointer, size_t size)
{
	return WITH_CONTEXT(size ? cuMemAlloc_v2((CUdeviceptr *)pointer, size)
				 : allocate_nothing(pointer));
}

cudaError_t cudaMallocAsync(void **pointer, size_t size, CUstream stream)
{
	return WITH_CONTEXT(size ? cuMemAllocAsync((CUdeviceptr *)pointer, size, stream)
				 : allocate_nothing(pointer));
}
ALSO(cudaMallocAsync, _ptsz);

cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned int flags)
{
	return WITH_CONTEXT(cuMemAllocManaged((CUdeviceptr *)pointer, size, flags));
}

cudaError_t cudaFree(void *pointer)
{
	return WITH_CONTEXT(cuMemFree_v2((uintptr_t)pointer));
}

cudaError_t cudaFreeAsync(void *pointer, CUstream stream)
{
	return WITH_CONTEXT(cuMemFreeAsync((uintptr_t)pointer, stream));
}
ALSO(cudaFreeAsync, _ptsz);

cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned int flags)
{
	return WITH_CONTEXT(cuMemHostAlloc(pointer, size, flags));
}

cudaError_t cudaMallocHost(void **pointer, size_t size)
{
	return cudaHostAlloc(pointer, size, 0);
}

cudaError_t cudaFreeHost(void *pointer)
{
	return WITH_CONTEXT(cuMemFreeHost(pointer));
}

cudaError_t cudaHostRegister(void *pointer, size_t size, unsigned int flags)
{
	return WITH_CONTEXT(cuMemHostRegister_v2(pointer, size, flags));
}

cudaError_t cudaHostUnregister(void *pointer)
{
	return WITH_CONTEXT(cuMemHostUnregister(pointer));
}

cudaError_t cudaHostGetDevicePointer(void **result, void *pointer, unsigned int flags)
{
	return WITH_CONTEXT(cuMemHostGetDevicePointer_v2((CUdeviceptr *)result, pointer, flags));
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total)
{
	return WITH_CONTEXT(cuMemGetInfo_v2(available, total));
}

static CUresult get_attributes(struct cudaPointerAttributes *result, const void *pointer)
{
	unsigned int attributes[] = {
		CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
		CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_HOST_POINTER,
		CU_POINTER_ATTRIBUTE_IS_MANAGED,
	};
	unsigned int managed;
	void *data[] = { &result->type, &result->device, &result->devicePointer,
			 &result->hostPointer, &managed };

	/* The driver numbers unknown, host and device memory as the runtime does. */
	TRY(cuPointerGetAttributes(ARRAY_SIZE(attributes), attributes, data, (uintptr_t)pointer));
	if (managed)
		result->type = cudaMemoryTypeManaged;
	return CUDA_SUCCESS;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *result, const void *pointer)
{
	return WITH_DRIVER(result ? get_attributes(result, pointer) : cudaErrorInvalidValue);
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *pointer)
{
	return WITH_CONTEXT(cuIpcGetMemHandle((CUipcMemHandle *)handle, (uintptr_t)pointer));
}

cudaError_t cudaIpcOpenMemHandle(void **pointer, cudaIpcMemHandle_t handle, unsigned int flags)
{
	CUipcMemHandle same;

	memcpy(&same, &handle, sizeof(same));
	return WITH_CONTEXT(cuIpcOpenMemHandle((CUdeviceptr *)pointer, same, flags));
}

cudaError_t cudaIpcCloseMemHandle(void *pointer)
{
	return WITH_CONTEXT(cuIpcCloseMemHandle((uintptr_t)pointer));
}
