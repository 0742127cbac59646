// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Allocation, pointers and copies. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "gpu.h"

TEST(the_cpu_cannot_touch_device_memory)
{
	char *small = gpu_memory(100), *large = gpu_memory(3 * MIB);
	void *managed;

	gpu_fill(small, 100, 1);
	CHECK(is_out_of_reach(small));
	CHECK(is_out_of_reach(large + 3 * MIB - 1));
	CHECK(is_out_of_reach(mapped_memory(1, true)));
	CHECK(!is_out_of_reach(pinned_memory(1)));
	OK(cudaMallocManaged(&managed, 1, CU_MEM_ATTACH_GLOBAL));
	CHECK(!is_out_of_reach(managed));
}

TEST(copies_go_every_way)
{
	const size_t size = MIB + 3;
	char *first = gpu_memory(size + 1) + 1, *second, *pinned = pinned_memory(size),
	     *host = pages(size);

	OK(cudaSetDevice(1));
	second = gpu_memory(size);
	gpu_fill(first, size, 1);
	OK(cudaMemcpyPeer(second, 1, first, 0, size));
	OK(cudaMemcpy(pinned, second, size, cudaMemcpyDefault));
	OK(cudaMemcpy(host, pinned, size, cudaMemcpyHostToHost));
	CHECK(holds(host, size, 1));
	fill(host, size, 2);
	OK(cudaMemcpy(second, host, size, cudaMemcpyDefault));
	OK(cudaMemcpy(first, second, size, cudaMemcpyDeviceToDevice));
	CHECK(gpu_holds(first, size, 2));
}

TEST(memset_repeats_its_pattern)
{
	char *memory = gpu_memory(16), bytes[16];

	OK(cudaMemset(memory, 'a' + 256, 16));
	OK(cuMemsetD16_v2(ADDRESS(memory + 2), 'b' | 'c' << 8, 2));
	OK(cuMemsetD32_v2(ADDRESS(memory + 8), 'd' | 'e' << 8 | 'f' << 16 | 'g' << 24, 1));
	OK(cudaMemcpy(bytes, memory, 16, cudaMemcpyDefault));
	CHECK(!memcmp(bytes, "aabcbcaadefgaaaa", 16));
	INVALID(cuMemsetD32_v2(ADDRESS(memory + 2), 0, 1));
	INVALID(cuMemsetD32_v2(ADDRESS(memory), 0, SIZE_MAX / 4 + 2));
	INVALID(cudaMemset(memory, 0, 17));
	INVALID(cudaMemset(bytes, 0, 1));
}

TEST(a_bad_copy_fails_and_moves_nothing)
{
	char *memory = gpu_memory(512), *next = gpu_memory(512), *freed = gpu_memory(512),
	     host[1024] = "";

	gpu_fill(memory, 512, 1);
	gpu_fill(next, 512, 2);
	OK(cudaFree(freed));
	INVALID(cudaMemcpy(memory, host, 513, cudaMemcpyHostToDevice));
	INVALID(cudaMemcpy(host, memory + 1, 512, cudaMemcpyDefault));
	INVALID(cudaMemcpy(host, memory, SIZE_MAX, cudaMemcpyDefault));
	INVALID(cudaMemcpy(host, freed, 1, cudaMemcpyDefault));
	INVALID(cudaMemcpy(memory, NULL, 1, cudaMemcpyDefault));
	INVALID(cudaMemcpy(memory, host, 1, cudaMemcpyDeviceToHost));
	INVALID(cudaMemcpy(host, memory, 1, cudaMemcpyHostToDevice));
	INVALID(cudaMemcpy(memory, next, 1, cudaMemcpyHostToDevice));
	INVALID(cudaMemcpy(memory, host, 1, cudaMemcpyDeviceToDevice));
	INVALID(cudaMemcpy(memory, host, 1, cudaMemcpyHostToHost));
	EQUAL(cudaMemcpy(memory, host, 1, 5), cudaErrorInvalidMemcpyDirection);
	OK(cudaMemcpy(NULL, NULL, 0, cudaMemcpyDeviceToHost));
	CHECK(gpu_holds(memory, 512, 1) && gpu_holds(next, 512, 2) && is_zero(host, sizeof(host)));
}

TEST(a_bad_free_fails)
{
	char *memory = gpu_memory(1024), *pinned = pinned_memory(1);

	INVALID(cudaFree(memory + 512));
	INVALID(cudaFree(pinned));
	INVALID(cudaFreeHost(memory));
	OK(cudaFree(memory));
	INVALID(cudaFree(memory));
	OK(cudaFreeHost(pinned));
	INVALID(cudaFreeHost(pinned));
	CHECK(!gpu_memory(0));
}

TEST(an_impossible_allocation_fails)
{
	size_t available, total;
	void *memory;

	OK(cudaMemGetInfo(&available, &total));
	CHECK(available && available <= total);
	EQUAL(cudaMalloc(&memory, total + 1), cudaErrorMemoryAllocation);
	EQUAL(cudaMalloc(&memory, SIZE_MAX), cudaErrorMemoryAllocation);
	EQUAL(cudaMalloc(&memory, SIZE_MAX - GPU_PAGE), cudaErrorMemoryAllocation);
	/* The GPU has that much, but the host does not. */
	EQUAL(cudaMalloc(&memory, total / 2), cudaErrorMemoryAllocation);
	EQUAL(cudaMallocHost(&memory, SIZE_MAX), cudaErrorMemoryAllocation);
	gpu_fill(gpu_memory(8), 8, 1);
}

TEST(pointers_are_told_apart)
{
	char *host = pages(4 * KIB), *memory, *pinned = pinned_memory(1);
	struct cudaPointerAttributes attributes;
	unsigned int flag;
	CUdeviceptr base;
	void *managed;
	size_t size;

	OK(cudaSetDevice(1));
	memory = gpu_memory(1000);
	OK(cudaPointerGetAttributes(&attributes, memory + 999));
	CHECK(attributes.type == cudaMemoryTypeDevice && attributes.device == 1);
	CHECK(attributes.devicePointer == memory + 999 && !attributes.hostPointer);
	OK(cuMemGetAddressRange_v2(&base, &size, ADDRESS(memory + 999)));
	CHECK(base == ADDRESS(memory) && size == 1000 && base % 256 == 0);
	EQUAL(cuMemGetAddressRange_v2(&base, &size, ADDRESS(memory + 1000)), CUDA_ERROR_NOT_FOUND);
	EQUAL(memory_type(pinned), cudaMemoryTypeHost);
	OK(cudaMallocManaged(&managed, 1, CU_MEM_ATTACH_GLOBAL));
	EQUAL(memory_type(managed), cudaMemoryTypeManaged);
	EQUAL(memory_type(host), cudaMemoryTypeUnregistered);
	INVALID(cuPointerGetAttribute(&flag, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, ADDRESS(host)));

	OK(cuPointerGetAttribute(&flag, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, base));
	CHECK(!flag);
	OK(cuPointerSetAttribute(&(int){ 1 }, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, base + 1));
	OK(cuPointerGetAttribute(&flag, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, base));
	CHECK(flag);
}

TEST(a_reused_address_has_a_new_buffer_id)
{
	char *neighbour = gpu_memory(1), *memory = gpu_memory(1);
	unsigned long long id = buffer_id(memory);

	OK(cudaFree(memory));
	CHECK(gpu_memory(1) == memory);
	CHECK(buffer_id(memory) != id && buffer_id(neighbour) != id);
}

TEST(host_memory_is_registered_once)
{
	char *host = pages(16 * KIB);
	void *same;

	INVALID(cudaHostGetDevicePointer(&same, host, 0));
	OK(cudaHostRegister(host + 8, 8 * KIB, CU_MEMHOSTREGISTER_DEVICEMAP));
	EQUAL(memory_type(host + 8), cudaMemoryTypeHost);
	OK(cudaHostGetDevicePointer(&same, host + 9, 0));
	CHECK(same == host + 9);
	EQUAL(cudaHostRegister(host, 9, 0), cudaErrorHostMemoryAlreadyRegistered);
	INVALID(cudaHostRegister(gpu_memory(1), 1, 0));
	EQUAL(cudaHostUnregister(host), cudaErrorHostMemoryNotRegistered);
	OK(cudaHostUnregister(host + 8));
	EQUAL(memory_type(host + 8), cudaMemoryTypeUnregistered);
	OK(munmap(host, 16 * KIB));
	INVALID(cudaHostRegister(host, 1, 0));
}

TEST(allocations_cost_no_descriptors)
{
	static char *memory[4000];

	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 16, 16 }));
	for (size_t i = 0; i < ARRAY_SIZE(memory); i++) {
		memory[i] = gpu_memory(i % 200 ? 8 + i % 2000 : MIB + 1);
		OK(cudaMemcpy(memory[i], &i, sizeof(i), cudaMemcpyDefault));
	}
	for (size_t i = 0, found; i < ARRAY_SIZE(memory); i++) {
		OK(cudaMemcpy(&found, memory[i], sizeof(found), cudaMemcpyDefault));
		EQUAL(found, i);
		OK(cudaFree(memory[i]));
	}
}

static void *churn(void *argument)
{
	uintptr_t number = (uintptr_t)argument;
	CUstream stream;

	OK(cudaSetDevice(number % 2));
	OK(cudaStreamCreateWithFlags(&stream, number / 2 % 2));
	for (size_t round = 0; round < 200; round++) {
		size_t size = 1 + round * 37;
		char *memory = gpu_memory(size), *pinned = pinned_memory(size);

		fill(pinned, size, number + round);
		OK(cudaMemcpyAsync(memory, pinned, size, cudaMemcpyDefault, stream));
		OK(cudaLaunchHostFunc(stream, (CUhostFn)(void (*)(void))sched_yield, NULL));
		OK(cudaStreamSynchronize(stream));
		CHECK(gpu_holds(memory, size, number + round));
		/* Freeing waits for this. */
		OK(cudaMemcpyAsync(pinned, memory, size, cudaMemcpyDefault, stream));
		OK(cudaFreeHost(pinned));
		OK(cudaFree(memory));
	}
	return NULL;
}

TEST(threads_allocate_and_copy_at_once)
{
	char *keeper = gpu_memory(1);
	pthread_t threads[4];

	/* So that the rounds do not each make a block. */
	OK(cudaSetDevice(1));
	CHECK(gpu_memory(1) != keeper);
	for (uintptr_t i = 0; i < ARRAY_SIZE(threads); i++)
		OK(pthread_create(&threads[i], NULL, churn, (void *)i));
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		OK(pthread_join(threads[i], NULL));
}

TEST(mapped_memory_needs_access)
{
	char *memory = mapped_memory(2, true), byte;
	CUmemGenericAllocationHandle handle;

	gpu_fill(memory + MIB, GPU_PAGE, 1);
	allow(memory + GPU_PAGE, GPU_PAGE, CU_MEM_ACCESS_FLAGS_PROT_READ);
	CHECK(gpu_holds(memory + MIB, GPU_PAGE, 1));
	INVALID(cudaMemset(memory + MIB, 0, GPU_PAGE));

	/* The memory outlives its mapping while it has a handle, and access does not. */
	OK(cuMemRetainAllocationHandle(&handle, memory + 1));
	INVALID(cuMemUnmap(ADDRESS(memory), MIB));
	INVALID(cuMemMap(ADDRESS(memory), GPU_PAGE, 0, handle, 0));
	INVALID(cuMemAddressFree(ADDRESS(memory), 2 * GPU_PAGE));
	OK(cuMemUnmap(ADDRESS(memory), 2 * GPU_PAGE));
	OK(cuMemMap(ADDRESS(memory + GPU_PAGE), GPU_PAGE, 0, handle, 0));
	OK(cuMemRelease(handle));
	INVALID(cuMemRelease(handle));
	INVALID(cudaMemcpy(&byte, memory + GPU_PAGE, 1, cudaMemcpyDefault));
	allow(memory + GPU_PAGE, GPU_PAGE, CU_MEM_ACCESS_FLAGS_PROT_READ);
	CHECK(gpu_holds(memory + GPU_PAGE + MIB, MIB, 1));
	INVALID(cudaMemcpy(&byte, memory, 1, cudaMemcpyDefault));
	INVALID(cudaFree(memory + GPU_PAGE));
	OK(cuMemUnmap(ADDRESS(memory + GPU_PAGE), GPU_PAGE));
	OK(cuMemAddressFree(ADDRESS(memory), 2 * GPU_PAGE));
}
