// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Devices, contexts, errors and looking calls up. These need the two GPUs of test_calls.py. */
#include <api/nvml.h>
#include <api/properties.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "gpu.h"

static int attribute(unsigned int which, int device)
{
	int value;

	OK(cudaDeviceGetAttribute(&value, which, device));
	return value;
}

TEST(a_device_is_what_the_list_says)
{
	size_t properties[PROPERTIES_SIZE / sizeof(size_t)];
	char text[32];
	int device;

	OK(cudaDeviceGetPCIBusId(text, sizeof(text), 1));
	CHECK(!strcmp(text, "EFA1:A4:02.0"));
	EQUAL(attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 1), 0xefa1);
	EQUAL(attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 1), 0xa4);
	EQUAL(attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 1), 2);
	EQUAL(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 1), 10);
	EQUAL(attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 1), 3);
	OK(cudaDeviceGetByPCIBusId(&device, "efa1:a4:02.0"));
	EQUAL(device, 1);
	OK(cudaDeviceGetByPCIBusId(&device, "53:00.0"));
	EQUAL(device, 0);
	EQUAL(cudaDeviceGetByPCIBusId(&device, "54:00.0"), cudaErrorInvalidDevice);
	INVALID(cudaDeviceGetByPCIBusId(&device, "gpu"));
	OK(cudaGetDeviceProperties((struct cudaDeviceProp *)properties, 1));
	CHECK(!strcmp((char *)properties, "Second GPU"));
	EQUAL(properties[PROPERTIES_MEMORY / sizeof(size_t)], 64 * MIB);
	EQUAL(cudaDeviceGetAttribute(&device, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 2),
	      cudaErrorInvalidDevice);
	INVALID(cudaDeviceGetAttribute(&device, 0, 0));
}

TEST(without_gpudirect_nothing_is_exported)
{
	char *memory = gpu_memory(GPU_PAGE);
	int fd;

	EQUAL(attribute(CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, 0), 0);
	EQUAL(attribute(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_SUPPORTED, 0), 0);
	EQUAL(cuMemGetHandleForAddressRange(&fd, ADDRESS(memory), GPU_PAGE,
					    CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0),
	      CUDA_ERROR_NOT_SUPPORTED);
}

TEST(the_driver_needs_cuinit_and_a_context)
{
	CUdeviceptr pointer;
	int count;

	EQUAL(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED);
	INVALID(cuInit(1));
	OK(cuInit(0));
	OK(cuDeviceGetCount(&count));
	EQUAL(count, 2);
	EQUAL(cuMemAlloc_v2(&pointer, 1), CUDA_ERROR_INVALID_CONTEXT);
	OK(cudaFree(NULL));
	OK(cuMemAlloc_v2(&pointer, 1));
}

static int current_device(void)
{
	int device;

	OK(cudaGetDevice(&device));
	return device;
}

TEST(contexts_stack_and_take_their_resources_along)
{
	CUcontext first, second, popped;
	CUdeviceptr pointer;
	CUstream stream;
	char *kept;

	OK(cuInit(0));
	OK(cuCtxCreate_v2(&first, 0, 0));
	kept = gpu_memory(1);
	OK(cuCtxCreate_v4(&second, NULL, 0, 1));
	EQUAL(current_device(), 1);
	OK(cuMemAlloc_v2(&pointer, 1));
	OK(cuStreamCreate(&stream, 0));
	OK(cuCtxPopCurrent_v2(&popped));
	CHECK(popped == second);
	EQUAL(current_device(), 0);
	OK(cuCtxPushCurrent_v2(second));
	OK(cuCtxPushCurrent_v2(second));
	OK(cuCtxDestroy_v2(second));
	EQUAL(cuMemAlloc_v2(&pointer, 1), CUDA_ERROR_CONTEXT_IS_DESTROYED);
	EQUAL(cuCtxSetCurrent(second), CUDA_ERROR_INVALID_CONTEXT);
	OK(cuCtxSetCurrent(first));
	EQUAL(memory_type((void *)pointer), cudaMemoryTypeUnregistered);
	EQUAL(cuStreamQuery(stream), CUDA_ERROR_INVALID_HANDLE);
	EQUAL(memory_type(kept), cudaMemoryTypeDevice);
}

TEST(a_primary_context_lives_while_retained)
{
	CUcontext context, again;
	CUdeviceptr pointer;
	unsigned int flags;
	int active;

	OK(cuInit(0));
	OK(cuDevicePrimaryCtxRetain(&context, 1));
	OK(cuDevicePrimaryCtxRetain(&again, 1));
	CHECK(context == again);
	OK(cuCtxSetCurrent(context));
	OK(cuMemAlloc_v2(&pointer, 1));
	EQUAL(cuCtxDestroy_v2(context), CUDA_ERROR_INVALID_CONTEXT);
	OK(cuDevicePrimaryCtxRelease(1));
	EQUAL(memory_type((void *)pointer), cudaMemoryTypeDevice);
	OK(cuDevicePrimaryCtxRelease(1));
	EQUAL(memory_type((void *)pointer), cudaMemoryTypeUnregistered);
	OK(cuDevicePrimaryCtxGetState(1, &flags, &active));
	CHECK(!active);
	EQUAL(cuDevicePrimaryCtxRelease(1), CUDA_ERROR_INVALID_CONTEXT);
}

TEST(a_reset_frees_one_device)
{
	char *first = gpu_memory(1), *second;

	OK(cudaSetDevice(1));
	second = gpu_memory(1);
	OK(cudaDeviceReset());
	EQUAL(memory_type(first), cudaMemoryTypeDevice);
	EQUAL(memory_type(second), cudaMemoryTypeUnregistered);
	gpu_fill(gpu_memory(8), 8, 1);
}

static void *start_afresh(void *unused)
{
	EQUAL(current_device(), 0);
	OK(cudaGetLastError());
	return NULL;
}

TEST(the_device_and_the_last_error_belong_to_a_thread)
{
	pthread_t thread;

	OK(cudaSetDevice(1));
	EQUAL(cudaSetDevice(2), cudaErrorInvalidDevice);
	OK(pthread_create(&thread, NULL, start_afresh, NULL));
	OK(pthread_join(thread, NULL));
	EQUAL(current_device(), 1);
	EQUAL(cudaPeekAtLastError(), cudaErrorInvalidDevice);
	EQUAL(cudaGetLastError(), cudaErrorInvalidDevice);
	OK(cudaGetLastError());
}

TEST(peer_access_is_enabled_once)
{
	int can;

	OK(cudaDeviceCanAccessPeer(&can, 0, 1));
	CHECK(can);
	OK(cudaDeviceCanAccessPeer(&can, 1, 1));
	CHECK(!can);
	EQUAL(cudaDeviceDisablePeerAccess(1), cudaErrorPeerAccessNotEnabled);
	OK(cudaDeviceEnablePeerAccess(1, 0));
	EQUAL(cudaDeviceEnablePeerAccess(1, 0), cudaErrorPeerAccessAlreadyEnabled);
	EQUAL(cudaDeviceEnablePeerAccess(0, 0), cudaErrorInvalidDevice);
	OK(cudaDeviceDisablePeerAccess(1));
}

TEST(errors_have_names)
{
	const char *text;

	CHECK(!strcmp(cudaGetErrorName(2), "cudaErrorMemoryAllocation"));
	CHECK(!strcmp(cudaGetErrorString(2), "out of memory"));
	CHECK(!strcmp(cudaGetErrorName(123456), "unrecognized error code"));
	OK(cuGetErrorName(2, &text));
	CHECK(!strcmp(text, "CUDA_ERROR_OUT_OF_MEMORY"));
	INVALID(cuGetErrorString(123456, &text));
	CHECK(!text);
}

static void *look_up(const char *name, unsigned int version)
{
	unsigned int status;
	void *address;

	OK(cudaGetDriverEntryPointByVersion(name, &address, version, 0, &status));
	EQUAL(status, address ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
	return address;
}

TEST(a_call_is_found_in_the_form_of_its_version)
{
	void *address;

	CHECK(look_up("cuMemAlloc", 3020) == cuMemAlloc_v2);
	CHECK(look_up("cuMemcpy", 13000) == cuMemcpy);
	CHECK(look_up("cuCtxCreate", 3020) == cuCtxCreate_v2);
	CHECK(look_up("cuCtxCreate", 12000) == cuCtxCreate_v3);
	CHECK(look_up("cuCtxCreate", 13000) == cuCtxCreate_v4);
	CHECK(look_up("cuCtxGetDevice", 12090) == cuCtxGetDevice);
	CHECK(look_up("cuCtxGetDevice", 13000) == cuCtxGetDevice_v2);
	CHECK(!look_up("cuNothing", 13000));
	CHECK(!look_up("cuserid", 13000));
	EQUAL(cuGetProcAddress("cuNothing", &address, 11030, 0), CUDA_ERROR_NOT_FOUND);
}

TEST(nvml_sees_hidden_gpus_too)
{
	char uuid[96], name[16];
	nvmlDevice_t device;
	nvmlPciInfo_t pci;
	unsigned int count;

	EQUAL(nvmlDeviceGetCount_v2(&count), NVML_ERROR_UNINITIALIZED);
	OK(setenv("CUDA_VISIBLE_DEVICES", "", 1));
	OK(nvmlInit_v2());
	OK(nvmlDeviceGetCount_v2(&count));
	EQUAL(count, 2);
	EQUAL(nvmlDeviceGetHandleByIndex_v2(2, &device), NVML_ERROR_INVALID_ARGUMENT);
	OK(nvmlDeviceGetHandleByIndex_v2(1, &device));
	OK(nvmlDeviceGetPciInfo_v3(device, &pci));
	CHECK(!strcmp(pci.busId, "0000EFA1:A4:02.0"));
	EQUAL(nvmlDeviceGetName(device, name, 4), NVML_ERROR_INSUFFICIENT_SIZE);
	OK(nvmlDeviceGetUUID(device, uuid, sizeof(uuid)));
	OK(nvmlShutdown());
	EQUAL(nvmlShutdown(), NVML_ERROR_UNINITIALIZED);

	/* And CUDA knows the GPU by that UUID. */
	OK(setenv("CUDA_VISIBLE_DEVICES", uuid, 1));
	EQUAL(attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 0), 0xa4);
}

TEST(a_full_gpu_has_room_after_a_free)
{
	size_t available, total;
	char *most;
	void *more;

	OK(cudaSetDevice(1));
	most = gpu_memory(61 * MIB);
	OK(cudaMemGetInfo(&available, &total));
	CHECK(available == 2 * MIB && total == 64 * MIB);
	EQUAL(cudaMalloc(&more, 2 * MIB + 1), cudaErrorMemoryAllocation);
	OK(cudaFree(most));
	OK(cudaMalloc(&more, 64 * MIB));
}

static void *ask_about(void *pointer)
{
	CHECK(buffer_id(pointer));
	return NULL;
}

static void *cached;
static int hooked_calls;

/* As a registration cache's hook does, this waits for a thread that asks about a pointer. */
int munmap(void *address, size_t size)
{
	struct timespec limit = { time(NULL) + PATIENCE, 0 };
	void *pointer = cached;
	pthread_t thread;

	if (pointer) {
		cached = NULL;
		OK(pthread_create(&thread, NULL, ask_about, pointer));
		OK(pthread_timedjoin_np(thread, NULL, &limit));
		hooked_calls++;
	}
	return syscall(SYS_munmap, address, size);
}

TEST(a_pointer_query_does_not_wait_for_a_free)
{
	char *memory = gpu_memory(GPU_PAGE);

	cached = gpu_memory(1);
	OK(cudaFree(memory));
	EQUAL(hooked_calls, 1);
}
