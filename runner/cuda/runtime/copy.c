// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Copying and setting memory. */
#include <stdbool.h>

#include "context.h"

static bool is_device_memory(const void *pointer)
{
	struct cudaPointerAttributes attributes;

	return !cudaPointerGetAttributes(&attributes, pointer) &&
	       attributes.type == cudaMemoryTypeDevice;
}

/* The driver checks the sides that a direction names, but has no call from host to host. */
static CUresult copy(void *to, const void *from, size_t size, unsigned int kind, CUstream stream)
{
	switch (kind) {
	case cudaMemcpyHostToDevice:
		return cuMemcpyHtoDAsync_v2((uintptr_t)to, from, size, stream);
	case cudaMemcpyDeviceToHost:
		return cuMemcpyDtoHAsync_v2(to, (uintptr_t)from, size, stream);
	case cudaMemcpyDeviceToDevice:
		return cuMemcpyDtoDAsync_v2((uintptr_t)to, (uintptr_t)from, size, stream);
	case cudaMemcpyHostToHost:
		if (size && (is_device_memory(to) || is_device_memory(from)))
			return FAIL(cudaErrorInvalidValue,
				    "a copy from host to host was given device memory");
		return cuMemcpyAsync((uintptr_t)to, (uintptr_t)from, size, stream);
	case cudaMemcpyDefault:
		return cuMemcpyAsync((uintptr_t)to, (uintptr_t)from, size, stream);
	default:
		return cudaErrorInvalidMemcpyDirection;
	}
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, unsigned int kind,
			    CUstream stream)
{
	return WITH_CONTEXT(copy(to, from, size, kind, stream));
}
ALSO(cudaMemcpyAsync, _ptsz);

static CUresult copy_at_once(void *to, const void *from, size_t size, unsigned int kind)
{
	switch (kind) {
	case cudaMemcpyHostToDevice:
		return cuMemcpyHtoD_v2((uintptr_t)to, from, size);
	case cudaMemcpyDeviceToHost:
		return cuMemcpyDtoH_v2(to, (uintptr_t)from, size);
	case cudaMemcpyDefault:
		return cuMemcpy((uintptr_t)to, (uintptr_t)from, size);
	default:
		return copy(to, from, size, kind, NULL) ?: cuStreamSynchronize(NULL);
	}
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, unsigned int kind)
{
	return WITH_CONTEXT(copy_at_once(to, from, size, kind));
}
ALSO(cudaMemcpy, _ptds);

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device,
				size_t size, CUstream stream)
{
	CUdevice device;

	return WITH_CONTEXT(cuDeviceGet(&device, to_device) ?: cuDeviceGet(&device, from_device) ?: copy(to, from, size, cudaMemcpyDeviceToDevice, stream));
}

cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t size)
{
	return cudaMemcpyPeerAsync(to, to_device, from, from_device, size, NULL)
		       ?: cudaStreamSynchronize(NULL);
}

#if CUDART_VERSION < 13000
cudaError_t cudaMemcpyBatchAsync(void **to, void **from, size_t *sizes, size_t count,
				 struct cudaMemcpyAttributes *attributes, size_t *firsts,
				 size_t attribute_count, size_t *failed, CUstream stream)
{
#else
cudaError_t cudaMemcpyBatchAsync(void *const *to, const void *const *from, const size_t *sizes,
				 size_t count, struct cudaMemcpyAttributes *attributes,
				 size_t *firsts, size_t attribute_count, CUstream stream)
{
	size_t *failed = NULL;

#endif
	return WITH_CONTEXT(cuMemcpyBatchAsync(
		(CUdeviceptr *)to, (CUdeviceptr *)from, (size_t *)sizes, count,
		(CUmemcpyAttributes *)attributes, firsts, attribute_count, failed, stream));
}
ALSO(cudaMemcpyBatchAsync, _ptsz);

cudaError_t cudaMemset(void *to, int value, size_t size)
{
	return WITH_CONTEXT(cuMemsetD8_v2((uintptr_t)to, value, size));
}
ALSO(cudaMemset, _ptds);

cudaError_t cudaMemsetAsync(void *to, int value, size_t size, CUstream stream)
{
	return WITH_CONTEXT(cuMemsetD8Async((uintptr_t)to, value, size, stream));
}
ALSO(cudaMemsetAsync, _ptsz);
