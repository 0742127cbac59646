// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * libnvidia-ml, which libfabric and UCX link to. It lists the host's GPUs, whatever
 * CUDA_VISIBLE_DEVICES says, and does not start CUDA, so a process may still fork.
 */
#include "api/nvml.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "common/gpus.h"
#include "common/util.h"

#define NVIDIA_VENDOR_ID 0x10de

static struct gpu gpus[MAX_GPUS];
static unsigned int gpu_count;
static atomic_int users;

static void read_gpus(void)
{
	gpu_count = gpus_read(gpus);
}

nvmlReturn_t nvmlInit_v2(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_gpus);
	if (!gpu_count)
		return NVML_ERROR_DRIVER_NOT_LOADED;
	users++;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlInitWithFlags(unsigned int flags)
{
	return nvmlInit_v2();
}

nvmlReturn_t nvmlShutdown(void)
{
	for (int seen = users; seen;)
		if (atomic_compare_exchange_weak(&users, &seen, seen - 1))
			return NVML_SUCCESS;
	return NVML_ERROR_UNINITIALIZED;
}

const char *nvmlErrorString(nvmlReturn_t error)
{
	static const char *const texts[] = {
		[NVML_SUCCESS] = "Success",
		[NVML_ERROR_UNINITIALIZED] = "Uninitialized",
		[NVML_ERROR_INVALID_ARGUMENT] = "Invalid Argument",
		[NVML_ERROR_NOT_SUPPORTED] = "Not Supported",
		[NVML_ERROR_INSUFFICIENT_SIZE] = "Insufficient Size",
		[NVML_ERROR_DRIVER_NOT_LOADED] = "Driver Not Loaded",
	};

	return error < ARRAY_SIZE(texts) && texts[error] ? texts[error] : "Unknown Error";
}

/* For a call that writes a fact about a GPU to result. */
static nvmlReturn_t check(size_t index, const void *result)
{
	if (!users)
		return NVML_ERROR_UNINITIALIZED;
	return index < gpu_count && result ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

/* A handle is the index plus 1. */
static size_t index_of(nvmlDevice_t device)
{
	return (uintptr_t)device - 1;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned int *count)
{
	TRY(check(0, count));
	*count = gpu_count;
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned int index, nvmlDevice_t *device)
{
	TRY(check(index, device));
	*device = (nvmlDevice_t)((uintptr_t)index + 1);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *info)
{
	const struct pci_address *pci;

	TRY(check(index_of(device), info));
	pci = &gpus[index_of(device)].pci;
	*info = (nvmlPciInfo_t){ .domain = pci->domain,
				 .bus = pci->bus,
				 .device = pci->slot,
				 .pciDeviceId = NVIDIA_VENDOR_ID };
	snprintf(info->busIdLegacy, sizeof(info->busIdLegacy), "%04X:%02X:%02X.%X", pci->domain,
		 pci->bus, pci->slot, pci->function);
	snprintf(info->busId, sizeof(info->busId), "%08X:%02X:%02X.%X", pci->domain, pci->bus,
		 pci->slot, pci->function);
	return NVML_SUCCESS;
}

static nvmlReturn_t put_text(char *result, unsigned int length, const char *text)
{
	if (strlen(text) >= length)
		return NVML_ERROR_INSUFFICIENT_SIZE;
	memcpy(result, text, strlen(text) + 1);
	return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned int length)
{
	TRY(check(index_of(device), name));
	return put_text(name, length, gpus[index_of(device)].name);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned int length)
{
	char text[UUID_TEXT_SIZE];

	TRY(check(index_of(device), uuid));
	uuid_format(&gpus[index_of(device)].uuid, text);
	return put_text(uuid, length, text);
}

/* UCX asks about NVLink, and goes on without it. */
#define NO_NVLINK(name)                                                                            \
	nvmlReturn_t name(void)                                                                    \
	{                                                                                          \
		return NVML_ERROR_NOT_SUPPORTED;                                                   \
	}

NO_NVLINK(nvmlDeviceGetFieldValues)
NO_NVLINK(nvmlDeviceGetNvLinkRemotePciInfo)
NO_NVLINK(nvmlDeviceGetNvLinkRemotePciInfo_v2)
NO_NVLINK(nvmlDeviceGetNvLinkRemoteDeviceType)
NO_NVLINK(nvmlDeviceGetGpuFabricInfo)
NO_NVLINK(nvmlDeviceGetGpuFabricInfoV)
