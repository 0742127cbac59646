// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "gpu.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

char *gpu_memory(size_t size)
{
	void *memory;

	OK(cudaMalloc(&memory, size));
	return memory;
}

char *pinned_memory(size_t size)
{
	void *memory;

	OK(cudaMallocHost(&memory, size));
	return memory;
}

void gpu_fill(void *memory, size_t size, uint64_t seed)
{
	void *bytes = malloc(size);

	fill(bytes, size, seed);
	OK(cudaMemcpy(memory, bytes, size, cudaMemcpyHostToDevice));
	free(bytes);
}

bool gpu_holds(const void *memory, size_t size, uint64_t seed)
{
	void *bytes = malloc(size);
	bool result;

	OK(cudaMemcpy(bytes, memory, size, cudaMemcpyDeviceToHost));
	result = holds(bytes, size, seed);
	free(bytes);
	return result;
}

unsigned int memory_type(const void *pointer)
{
	struct cudaPointerAttributes attributes;

	OK(cudaPointerGetAttributes(&attributes, pointer));
	return attributes.type;
}

unsigned long long buffer_id(const void *pointer)
{
	unsigned long long id;

	OK(cuPointerGetAttribute(&id, CU_POINTER_ATTRIBUTE_BUFFER_ID, ADDRESS(pointer)));
	return id;
}

static sigjmp_buf after_fault;

static void on_fault(int number)
{
	siglongjmp(after_fault, 1);
}

static bool load_faults(const char *pointer)
{
	struct sigaction before;
	volatile bool faulted = true;

	OK(sigaction(SIGSEGV, &(struct sigaction){ .sa_handler = on_fault }, &before));
	if (!sigsetjmp(after_fault, 1)) {
		(void)*(const volatile char *)pointer;
		faulted = false;
	}
	OK(sigaction(SIGSEGV, &before, NULL));
	return faulted;
}

bool is_out_of_reach(const char *pointer)
{
	bool refused;
	int ends[2];

	OK(pipe(ends));
	refused = write(ends[1], pointer, 1) < 0 && errno == EFAULT;
	close(ends[0]);
	close(ends[1]);
	EQUAL(load_faults(pointer), refused);
	return refused;
}

CUmemAllocationProp gpu_properties(bool rdma_capable)
{
	return (CUmemAllocationProp){ .type = CU_MEM_ALLOCATION_TYPE_PINNED,
				      .location = { CU_MEM_LOCATION_TYPE_DEVICE, 0 },
				      .allocFlags.gpuDirectRDMACapable = rdma_capable };
}

void allow(char *memory, size_t size, unsigned int access)
{
	CUmemAccessDesc description = { { CU_MEM_LOCATION_TYPE_DEVICE, 0 }, access };

	OK(cuMemSetAccess(ADDRESS(memory), size, &description, 1));
}

char *mapped_memory(size_t count, bool rdma_capable)
{
	CUmemAllocationProp properties = gpu_properties(rdma_capable);
	CUmemGenericAllocationHandle handle;
	CUdeviceptr base;

	OK(cudaSetDevice(0));
	OK(cuMemAddressReserve(&base, count * GPU_PAGE, 0, 0, 0));
	for (size_t i = count; i--;) {
		OK(cuMemCreate(&handle, GPU_PAGE, &properties, 0));
		OK(cuMemMap(base + i * GPU_PAGE, GPU_PAGE, 0, handle, 0));
		OK(cuMemRelease(handle));
	}
	allow((char *)base, count * GPU_PAGE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
	return (char *)base;
}

struct child start_child(void (*run)(int socket))
{
	int ends[2];
	pid_t pid;

	OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
	CHECK((pid = fork()) >= 0);
	close(ends[!pid]);
	if (!pid) {
		run(ends[0]);
		_exit(0);
	}
	return (struct child){ pid, ends[1] };
}

void finish_child(struct child child)
{
	int status;

	close(child.socket);
	EQUAL(waitpid(child.pid, &status, 0), child.pid);
	OK(status);
}

void tell(int socket, const void *bytes, size_t size)
{
	EQUAL(write(socket, bytes, size), size);
}

void hear(int socket, void *bytes, size_t size)
{
	EQUAL(read(socket, bytes, size), size);
}

CUresult export_range(int *fd, const char *memory, size_t size)
{
	return cuMemGetHandleForAddressRange(fd, ADDRESS(memory), size,
					     CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
}

cudaError_t open_handle(void **memory, cudaIpcMemHandle_t handle)
{
	return cudaIpcOpenMemHandle(memory, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
}

void export_and_wait(int socket)
{
	cudaIpcMemHandle_t handle;

	OK(cudaIpcGetMemHandle(&handle, gpu_memory(MIB)));
	tell(socket, &handle, sizeof(handle));
	EQUAL(read(socket, &handle, 1), 0);
}
