// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The numbers and signatures are those of CUDA's driver API. Each call returns 0 on success. */
#include "base/cuda.h"

#include <dlfcn.h>
#include <unistd.h>

#define LIBRARY "libcuda.so.1"
#define HANDLE_TYPE_DMA_BUF 1
#define MEMORY_TYPE_HOST 1

enum pointer_attribute {
	ATTRIBUTE_CONTEXT = 1,
	ATTRIBUTE_MEMORY_TYPE = 2,
	ATTRIBUTE_SYNC_MEMOPS = 6,
	ATTRIBUTE_IS_MANAGED = 8,
	ATTRIBUTE_DEVICE_ORDINAL = 9,
};

static struct {
	int (*cuInit)(unsigned int flags);
	int (*cuDeviceGet)(int *device, int ordinal);
	int (*cuDevicePrimaryCtxRetain)(void **context, int device);
	int (*cuDevicePrimaryCtxRelease_v2)(int device);
	int (*cuCtxGetCurrent)(void **context);
	int (*cuCtxPushCurrent_v2)(void *context);
	int (*cuCtxPopCurrent_v2)(void **context);
	int (*cuPointerGetAttributes)(unsigned int count, enum pointer_attribute *attributes,
				      void **values, uint64_t address);
	int (*cuPointerSetAttribute)(const void *value, enum pointer_attribute attribute,
				     uint64_t address);
	int (*cuMemAlloc_v2)(uint64_t *address, size_t length);
	int (*cuMemFree_v2)(uint64_t address);
	int (*cuMemcpy)(uint64_t to, uint64_t from, size_t length);
	int (*cuStreamSynchronize)(void *stream);
	/* NULL before CUDA 11.7. */
	int (*cuMemGetHandleForAddressRange)(void *handle, uint64_t address, size_t length,
					     int type, unsigned long long flags);
} driver;

static bool is_usable;

/* What CUDA knows of an address. All zero if it knows nothing. */
struct allocation {
	void *context; /* NULL for memory from a pool, or from the virtual memory calls */
	unsigned int type, is_managed;
	int ordinal;
};

/* A context that has been made current, since the calling thread may have none, or another. */
struct visit {
	int device;
	bool is_primary;
};

#define FIND(name) (driver.name = dlsym(library, #name))

static bool find_calls(void *library)
{
	FIND(cuMemGetHandleForAddressRange);
	return FIND(cuInit) && FIND(cuDeviceGet) && FIND(cuDevicePrimaryCtxRetain) &&
	       FIND(cuDevicePrimaryCtxRelease_v2) && FIND(cuCtxGetCurrent) &&
	       FIND(cuCtxPushCurrent_v2) && FIND(cuCtxPopCurrent_v2) &&
	       FIND(cuPointerGetAttributes) && FIND(cuPointerSetAttribute) && FIND(cuMemAlloc_v2) &&
	       FIND(cuMemFree_v2) && FIND(cuMemcpy) && FIND(cuStreamSynchronize);
}

/* The library is never closed: a driver that has started has threads of its own. */
static void load_once(void)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);
	int device, result;

	if (!library || !find_calls(library)) {
		log_info(CORE, "no FI_HMEM without a CUDA driver: %s", dlerror());
		return;
	}
	result = driver.cuInit(0) ?: driver.cuDeviceGet(&device, 0);
	if (result)
		log_info(CORE, "no FI_HMEM: " LIBRARY " finds no GPU (CUDA error %d)", result);
	is_usable = !result;
}

bool sfi_cuda_load(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load_once);
	return is_usable;
}

static struct allocation allocation_at(const void *address)
{
	enum pointer_attribute attributes[] = { ATTRIBUTE_CONTEXT, ATTRIBUTE_MEMORY_TYPE,
						ATTRIBUTE_IS_MANAGED, ATTRIBUTE_DEVICE_ORDINAL };
	struct allocation found = { 0 };
	void *values[] = { &found.context, &found.type, &found.is_managed, &found.ordinal };

	if (driver.cuPointerGetAttributes(ARRAY_SIZE(values), attributes, values,
					  (uintptr_t)address))
		return (struct allocation){ 0 };
	return found;
}

enum cuda_memory sfi_cuda_memory_at(const void *address)
{
	struct allocation allocation = allocation_at(address);

	if (allocation.is_managed)
		return CUDA_MANAGED;
	if (!allocation.type)
		return CUDA_UNKNOWN;
	return allocation.type == MEMORY_TYPE_HOST ? CUDA_HOST : CUDA_GPU;
}

/* Makes the context current or, if it is NULL, the primary one of the GPU with that ordinal. */
static int enter(struct visit *visit, void *context, int ordinal)
{
	int result = 0;

	visit->is_primary = !context;
	if (visit->is_primary)
		result = driver.cuDeviceGet(&visit->device, ordinal)
				 ?: driver.cuDevicePrimaryCtxRetain(&context, visit->device);
	if (result)
		return result;
	result = driver.cuCtxPushCurrent_v2(context);
	if (result && visit->is_primary)
		driver.cuDevicePrimaryCtxRelease_v2(visit->device);
	return result;
}

static void leave(const struct visit *visit)
{
	void *context;

	driver.cuCtxPopCurrent_v2(&context);
	if (visit->is_primary)
		driver.cuDevicePrimaryCtxRelease_v2(visit->device);
}

static int copy(void *to, const void *from, size_t length, const void *gpu)
{
	struct allocation allocation = allocation_at(gpu);
	struct visit visit;
	int result;

	/* cuMemcpy would take an address that it does not know for the host's, and follow it. */
	if (!allocation.type)
		return refuse(FI_EFAULT, EP_DATA, "the GPU memory at %p has been freed", gpu);
	result = enter(&visit, allocation.context, allocation.ordinal);
	if (!result) {
		/* A copy from pageable memory may return before its bytes have reached the GPU. */
		result = driver.cuMemcpy((uintptr_t)to, (uintptr_t)from, length)
				 ?: driver.cuStreamSynchronize(NULL);
		leave(&visit);
	}
	if (result)
		return refuse(FI_EFAULT, EP_DATA, "cannot copy %zu bytes at %p: CUDA error %d",
			      length, gpu, result);
	return 0;
}

int sfi_cuda_write(void *gpu, const void *from, size_t length)
{
	return copy(gpu, from, length, gpu);
}

int sfi_cuda_read(const void *gpu, void *to, size_t length)
{
	return copy(to, gpu, length, gpu);
}

static int export_pages(uint64_t address, size_t length)
{
	size_t page = getpagesize(), skipped = address % page;
	int fd;

	if (!driver.cuMemGetHandleForAddressRange ||
	    driver.cuMemGetHandleForAddressRange(&fd, address - skipped,
						 roundup(skipped + length, page),
						 HANDLE_TYPE_DMA_BUF, 0))
		return -1;
	return fd;
}

int sfi_cuda_export(const void *gpu, size_t length)
{
	struct allocation allocation = allocation_at(gpu);
	struct visit visit;
	int fd;

	if (enter(&visit, allocation.context, allocation.ordinal))
		return -1;
	/* So that the application's own copies have ended when they return, and we see them. */
	driver.cuPointerSetAttribute(&(unsigned int){ true }, ATTRIBUTE_SYNC_MEMOPS,
				     (uintptr_t)gpu);
	fd = export_pages((uintptr_t)gpu, length);
	leave(&visit);
	return fd;
}

int sfi_cuda_export_sample(void)
{
	struct visit visit;
	uint64_t address;
	void *context;
	int fd = -1;

	if (driver.cuCtxGetCurrent(&context) || enter(&visit, context, 0))
		return -1;
	if (!driver.cuMemAlloc_v2(&address, getpagesize())) {
		fd = export_pages(address, getpagesize());
		driver.cuMemFree_v2(address);
	}
	leave(&visit);
	return fd;
}
