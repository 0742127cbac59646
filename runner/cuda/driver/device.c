// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a device says of itself. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "state.h"

/* Above every attribute that CUDA has defined, with room for its next releases. */
#define ATTRIBUTE_LIMIT 256

CUresult cuDeviceGetCount(int *count)
{
	ENTER();
	REQUIRE(count);
	*count = driver.device_count;
	return CUDA_SUCCESS;
}

/* For a call that writes a fact about a GPU to result. GPUs do not change, so it needs no lock. */
static CUresult query(CUdevice ordinal, const void *result, const struct gpu **gpu)
{
	struct device *device;

	ENTER();
	REQUIRE(result);
	TRY(device_get(ordinal, &device));
	*gpu = device->gpu;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
	const struct gpu *gpu;

	TRY(query(ordinal, device, &gpu));
	*device = ordinal;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
	const struct gpu *gpu;

	TRY(query(device, name, &gpu));
	REQUIRE(length > 0);
	snprintf(name, length, "%s", gpu->name);
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
	const struct gpu *gpu;

	TRY(query(device, uuid, &gpu));
	*uuid = gpu->uuid;
	return CUDA_SUCCESS;
}
ALSO(cuDeviceGetUuid, _v2);

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
	const struct gpu *gpu;

	TRY(query(device, bytes, &gpu));
	*bytes = gpu->memory;
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *text, int length, CUdevice device)
{
	const struct gpu *gpu;

	TRY(query(device, text, &gpu));
	REQUIRE(length > 0);
	/* CUDA writes capitals, unlike sysfs. */
	snprintf(text, length, "%04X:%02X:%02X.%X", gpu->pci.domain, gpu->pci.bus, gpu->pci.slot,
		 gpu->pci.function);
	return CUDA_SUCCESS;
}

CUresult cuDeviceGetByPCIBusId(CUdevice *device, const char *text)
{
	struct pci_address pci;

	ENTER();
	REQUIRE(device && text && pci_parse(text, &pci));
	for (int i = 0; i < driver.device_count; i++) {
		if (!memcmp(&driver.devices[i].gpu->pci, &pci, sizeof(pci))) {
			*device = i;
			return CUDA_SUCCESS;
		}
	}
	return CUDA_ERROR_INVALID_DEVICE;
}

static int numa_node(const struct pci_address *pci)
{
	char path[96], text[16];
	int node = -1;
	FILE *file;

	snprintf(path, sizeof(path), "/sys/bus/pci/devices/%04x:%02x:%02x.%x/numa_node",
		 pci->domain, pci->bus, pci->slot, pci->function);
	file = fopen(path, "re");
	if (!file)
		return node;
	if (fgets(text, sizeof(text), file))
		node = strtol(text, NULL, 10);
	fclose(file);
	return node;
}

static int attribute_of(const struct gpu *gpu, unsigned int attribute)
{
	switch (attribute) {
	case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID:
		return gpu->pci.domain;
	case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
		return gpu->pci.bus;
	case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID:
		return gpu->pci.slot;
	case CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID:
		return numa_node(&gpu->pci);
	case CU_DEVICE_ATTRIBUTE_NUMA_ID:
		return -1;
	case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
		return gpu->major;
	case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
		return gpu->minor;
	case CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED:
	case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED:
	case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED:
		return driver.udmabuf >= 0;
	case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS:
		return CU_FLUSH_GPU_DIRECT_RDMA_WRITES_OPTION_HOST;
	case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING:
		return CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER;
	/* Programs divide by the next three, long before they launch a kernel. */
	case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
		return 1024;
	case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
		return 32;
	case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
	case CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT:
	case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
	case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
	case CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED:
	case CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM:
	case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
	case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
	case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
	case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
		return 1;
	default:
		return 0;
	}
}

CUresult cuDeviceGetAttribute(int *value, unsigned int attribute, CUdevice device)
{
	const struct gpu *gpu;

	TRY(query(device, value, &gpu));
	REQUIRE(attribute && attribute < ATTRIBUTE_LIMIT);
	*value = attribute_of(gpu, attribute);
	return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
	const struct gpu *gpu, *peer_gpu;

	TRY(query(device, can, &gpu));
	TRY(query(peer, can, &peer_gpu));
	*can = gpu != peer_gpu;
	return CUDA_SUCCESS;
}
