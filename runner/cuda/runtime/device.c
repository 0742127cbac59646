// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Versions, devices, and the way to the driver's calls. */
#include <string.h>

#include "api/properties.h"
#include "context.h"

cudaError_t cudaRuntimeGetVersion(int *version)
{
	if (!version)
		return note(cudaErrorInvalidValue);
	*version = CUDART_VERSION;
	return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
	return note(cuDriverGetVersion(version));
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **address, unsigned int version,
					     unsigned long long flags, unsigned int *status)
{
	/* Callers go on to use the driver without cuInit. */
	return WITH_DRIVER(cuGetProcAddress_v2(name, address, version, flags, status));
}
ALSO(cudaGetDriverEntryPointByVersion, _ptsz);

cudaError_t cudaGetDriverEntryPoint(const char *name, void **address, unsigned long long flags,
				    unsigned int *status)
{
	return cudaGetDriverEntryPointByVersion(name, address, CUDART_VERSION, flags, status);
}
ALSO(cudaGetDriverEntryPoint, _ptsz);

cudaError_t cudaGetDeviceCount(int *count)
{
	if (count)
		*count = 0;
	return WITH_DRIVER(cuDeviceGetCount(count));
}

cudaError_t cudaDeviceGetAttribute(int *value, unsigned int attribute, int device)
{
	return WITH_DRIVER(cuDeviceGetAttribute(value, attribute, device));
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int length, int device)
{
	return WITH_DRIVER(cuDeviceGetPCIBusId(text, length, device));
}

cudaError_t cudaDeviceGetByPCIBusId(int *device, const char *text)
{
	return WITH_DRIVER(cuDeviceGetByPCIBusId(device, text));
}

#define FIELD(name, offset, attribute) { offset, CU_DEVICE_ATTRIBUTE_##attribute },

static CUresult get_properties(char *properties, int device)
{
	static const struct {
		unsigned int offset, attribute;
	} fields[] = { PROPERTIES(FIELD) };

	REQUIRE(properties);
	memset(properties, 0, PROPERTIES_SIZE);
	TRY(cuDeviceGetName(properties, PROPERTIES_UUID, device));
	TRY(cuDeviceGetUuid((CUuuid *)(properties + PROPERTIES_UUID), device));
	TRY(cuDeviceTotalMem_v2((size_t *)(properties + PROPERTIES_MEMORY), device));
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		TRY(cuDeviceGetAttribute((int *)(properties + fields[i].offset),
					 fields[i].attribute, device));
	return CUDA_SUCCESS;
}

#if CUDART_VERSION < 13000
cudaError_t cudaGetDeviceProperties_v2(struct cudaDeviceProp *properties, int device)
#else
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
#endif
{
	return WITH_DRIVER(get_properties((char *)properties, device));
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer)
{
	return WITH_DRIVER(cuDeviceCanAccessPeer(can, device, peer));
}

static CUresult peer_context(int peer, CUcontext *context)
{
	int device;

	TRY(cuCtxGetDevice(&device));
	return peer == device ? CUDA_ERROR_INVALID_DEVICE : primary_context(peer, context);
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned int flags)
{
	CUcontext context;

	return WITH_CONTEXT(peer_context(peer, &context) ?: cuCtxEnablePeerAccess(context, flags));
}

cudaError_t cudaDeviceDisablePeerAccess(int peer)
{
	CUcontext context;

	return WITH_CONTEXT(peer_context(peer, &context) ?: cuCtxDisablePeerAccess(context));
}

cudaError_t cudaDeviceFlushGPUDirectRDMAWrites(unsigned int target, unsigned int scope)
{
	return WITH_CONTEXT(cuFlushGPUDirectRDMAWrites(target, scope));
}
