// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Memory that processes share, and fork. */
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "gpu.h"

#define SIZE 1000

/* Exports a small allocation on device 1, from inside it, and frees it when told to. */
static void export(int socket)
{
	cudaIpcMemHandle_t handle;
	char *neighbour, *memory, word;

	OK(cudaSetDevice(1));
	neighbour = gpu_memory(1);
	memory = gpu_memory(SIZE);
	gpu_fill(memory, SIZE, 1);
	OK(cudaIpcGetMemHandle(&handle, memory + 5));
	tell(socket, &handle, sizeof(handle));
	if (read(socket, &word, 1) != 1)
		return;
	CHECK(gpu_holds(memory, SIZE, word));
	OK(cudaFree(memory));
	OK(cudaFree(neighbour));
	tell(socket, &word, 1);
	EQUAL(read(socket, &word, 1), 0);
}

static struct child start_exporter(cudaIpcMemHandle_t *handle)
{
	struct child exporter = start_child(export);

	hear(exporter.socket, handle, sizeof(*handle));
	return exporter;
}

TEST(a_handle_shares_an_allocation_until_it_is_freed)
{
	cudaIpcMemHandle_t handle;
	struct child exporter = start_exporter(&handle);
	struct cudaPointerAttributes attributes;
	void *memory, *again;
	char seed = 2;

	OK(open_handle(&memory, handle));
	CHECK(gpu_holds(memory, SIZE, 1) && is_out_of_reach(memory));
	OK(cudaPointerGetAttributes(&attributes, memory));
	EQUAL(attributes.device, 1);
	INVALID(cudaMemset(memory, 0, SIZE + 1));
	INVALID(cudaFree(memory));
	OK(open_handle(&again, handle));
	CHECK(again == memory);
	OK(cudaIpcCloseMemHandle(memory));
	gpu_fill(memory, SIZE, seed);
	OK(cudaIpcCloseMemHandle(memory));
	INVALID(cudaIpcCloseMemHandle(memory));

	tell(exporter.socket, &seed, 1);
	hear(exporter.socket, &seed, 1);
	EQUAL(open_handle(&memory, handle), cudaErrorInvalidResourceHandle);
	finish_child(exporter);
}

TEST(open_memory_outlives_its_exporter_and_the_handle_does_not)
{
	cudaIpcMemHandle_t handle;
	struct child exporter = start_exporter(&handle);
	void *memory;

	OK(open_handle(&memory, handle));
	finish_child(exporter);
	CHECK(gpu_holds(memory, SIZE, 1));
	OK(cudaIpcCloseMemHandle(memory));
	EQUAL(open_handle(&memory, handle), cudaErrorInvalidResourceHandle);
}

TEST(bad_handles_fail)
{
	cudaIpcMemHandle_t handle = { { 0 } };
	void *memory;

	INVALID(open_handle(&memory, handle));
	fill(&handle, sizeof(handle), 1);
	INVALID(open_handle(&memory, handle));
	INVALID(cudaIpcGetMemHandle(&handle, pinned_memory(1)));
	INVALID(cudaIpcGetMemHandle(&handle, mapped_memory(1, true)));
	OK(cudaIpcGetMemHandle(&handle, gpu_memory(1)));
	EQUAL(open_handle(&memory, handle), cudaErrorDeviceUninitialized);
}

static char *map(CUmemGenericAllocationHandle handle)
{
	CUdeviceptr base;

	OK(cuMemAddressReserve(&base, GPU_PAGE, 0, 0, 0));
	OK(cuMemMap(base, GPU_PAGE, 0, handle, 0));
	allow((char *)base, GPU_PAGE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
	return (char *)base;
}

static void export_descriptor(int socket)
{
	CUmemAllocationProp properties = gpu_properties(true);
	CUmemGenericAllocationHandle handle;
	int fd;

	OK(cudaSetDevice(0));
	OK(cuMemCreate(&handle, GPU_PAGE, &properties, 0));
	INVALID(cuMemExportToShareableHandle(&fd, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
					     0));
	properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
	OK(cuMemCreate(&handle, GPU_PAGE, &properties, 0));
	gpu_fill(map(handle), GPU_PAGE, 1);
	OK(cuMemExportToShareableHandle(&fd, handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
	tell(socket, &fd, sizeof(fd));
	EQUAL(read(socket, &fd, 1), 0);
}

static CUresult import(CUmemGenericAllocationHandle *handle, intptr_t fd)
{
	return cuMemImportFromShareableHandle(handle, (void *)fd,
					      CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
}

TEST(a_descriptor_shares_memory_for_good)
{
	struct child exporter = start_child(export_descriptor);
	CUmemGenericAllocationHandle handle;
	CUmemAllocationProp properties;
	char path[64];
	int fd;

	hear(exporter.socket, &fd, sizeof(fd));
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", exporter.pid, fd);
	CHECK((fd = open(path, O_RDWR)) >= 0);
	OK(cudaSetDevice(0));
	INVALID(import(&handle, exporter.socket));
	finish_child(exporter);
	OK(import(&handle, fd));
	close(fd);
	OK(cuMemGetAllocationPropertiesFromHandle(&properties, handle));
	CHECK(properties.allocFlags.gpuDirectRDMACapable);
	CHECK(gpu_holds(map(handle), GPU_PAGE, 1));
}

static char *inherited;

static void use_after_fork(int socket)
{
	int count;

	EQUAL(cudaGetDeviceCount(&count), cudaErrorInitializationError);
	EQUAL(cudaFree(inherited), cudaErrorInitializationError);
	EQUAL(cuMemFree_v2(ADDRESS(inherited)), CUDA_ERROR_NOT_INITIALIZED);
	CHECK(is_out_of_reach(inherited));
}

TEST(a_forked_child_has_no_cuda)
{
	inherited = gpu_memory(SIZE);
	gpu_fill(inherited, SIZE, 1);
	finish_child(start_child(use_after_fork));
	CHECK(gpu_holds(inherited, SIZE, 1));
}
