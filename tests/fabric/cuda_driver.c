// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A libcuda.so.1 that counts the calls made to it. The CPU cannot touch its memory, and it copies
 * only with a context current. TEST_GPU says how else that memory can be reached: "dma-buf",
 * "address" (by the device alone), "managed" (so too, but it must not be), "none" (as on most real
 * GPUs), or "absent" for no GPU at all.
 */
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/udmabuf.h>
#include <sefa/abi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define PAGE ((size_t)getpagesize())
#define MOST_ALLOCATIONS 64
#define ATTRIBUTE_MEMORY_TYPE 2
#define ATTRIBUTE_IS_MANAGED 8
#define MEMORY_TYPE_DEVICE 2

enum {
	INVALID_VALUE = 1,
	NO_DEVICE = 100,
	INVALID_CONTEXT = 201,
	NOT_SUPPORTED = 801,
};

static struct allocation {
	uint64_t address;
	size_t length; /* 0 if unused */
	char *bytes;
	int memfd;
} allocations[MOST_ALLOCATIONS];

/* LeakSanitizer can crash on the thread storage that a dlopened library gets otherwise. */
static __thread int context_depth __attribute__((tls_model("initial-exec")));
/* The tests read these. */
long test_calls, test_copied_bytes, test_context_references;

static void add(long *counter, long change)
{
	__atomic_add_fetch(counter, change, __ATOMIC_RELAXED);
}

static bool gpu_is(const char *kind)
{
	const char *chosen = getenv("TEST_GPU");

	return chosen && !strcmp(chosen, kind);
}

static struct allocation *find(uint64_t address, size_t length)
{
	add(&test_calls, 1);
	for (struct allocation *one = allocations; one < allocations + MOST_ALLOCATIONS; one++)
		if (address >= one->address && address + length <= one->address + one->length)
			return one;
	return NULL;
}

static int make_dmabuf(const struct allocation *allocation, uint64_t offset, size_t length)
{
	struct udmabuf_create request = { allocation->memfd, 0, offset, length };
	int maker = open("/dev/udmabuf", O_RDWR), fd = ioctl(maker, UDMABUF_CREATE, &request);

	close(maker);
	if (fd < 0 || ioctl(fd, DMA_BUF_SET_NAME, SEFA_GPU_DMABUF_NAME))
		abort();
	return fd;
}

int cuInit(unsigned int flags)
{
	return gpu_is("absent") ? NO_DEVICE : 0;
}

int cuDeviceGet(int *device, int ordinal)
{
	*device = ordinal;
	return ordinal ? INVALID_VALUE : 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
	add(&test_context_references, 1);
	*context = allocations;
	return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
	add(&test_context_references, -1);
	return 0;
}

int cuCtxGetCurrent(void **context)
{
	*context = context_depth ? allocations : NULL;
	return 0;
}

int cuCtxPushCurrent_v2(void *context)
{
	context_depth += context == allocations;
	return context == allocations ? 0 : INVALID_CONTEXT;
}

int cuCtxPopCurrent_v2(void **context)
{
	cuCtxGetCurrent(context);
	context_depth--;
	return 0;
}

/* Like memory from a pool, ours has no context. What is 0 is left as it is. */
int cuPointerGetAttributes(unsigned int count, const int *attributes, void **values,
			   uint64_t address)
{
	bool is_ours = find(address, 1);

	for (unsigned int i = 0; i < count && is_ours; i++) {
		if (attributes[i] == ATTRIBUTE_MEMORY_TYPE)
			*(unsigned int *)values[i] = MEMORY_TYPE_DEVICE;
		else if (attributes[i] == ATTRIBUTE_IS_MANAGED)
			*(unsigned int *)values[i] = gpu_is("managed");
	}
	return 0;
}

int cuPointerSetAttribute(const void *value, int attribute, uint64_t address)
{
	return find(address, 1) ? 0 : INVALID_VALUE;
}

int cuMemAlloc_v2(uint64_t *address, size_t length)
{
	struct allocation *one = allocations;
	int fd;

	if (!context_depth)
		return INVALID_CONTEXT;
	while (one->length)
		if (++one == allocations + MOST_ALLOCATIONS)
			abort();
	one->length = roundup(length, PAGE);
	one->memfd = memfd_create("gpu", MFD_ALLOW_SEALING);
	if (ftruncate(one->memfd, (off_t)one->length) ||
	    fcntl(one->memfd, F_ADD_SEALS, F_SEAL_SHRINK))
		abort();
	one->bytes = mmap(NULL, one->length, PROT_READ | PROT_WRITE, MAP_SHARED, one->memfd, 0);
	fd = gpu_is("none") ? dup(one->memfd) : make_dmabuf(one, 0, one->length);
	*address = one->address = (uintptr_t)mmap(NULL, one->length, PROT_NONE, MAP_SHARED, fd, 0);
	close(fd);
	return 0;
}

/* The addresses stay reserved, so that a late access always faults. */
int cuMemFree_v2(uint64_t address)
{
	struct allocation *one = find(address, 1);

	if (!one || mmap((void *)address, one->length, PROT_NONE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == MAP_FAILED)
		return INVALID_VALUE;
	munmap(one->bytes, one->length);
	close(one->memfd);
	*one = (struct allocation){ 0 };
	return 0;
}

static char *bytes_at(uint64_t address, size_t length)
{
	const struct allocation *one = find(address, length);

	return one ? one->bytes + (address - one->address) : (char *)address;
}

int cuMemcpy(uint64_t to, uint64_t from, size_t length)
{
	if (!context_depth)
		return INVALID_CONTEXT;
	memcpy(bytes_at(to, length), bytes_at(from, length), length);
	add(&test_copied_bytes, (long)length);
	return 0;
}

int cuStreamSynchronize(void *stream)
{
	return context_depth ? 0 : INVALID_CONTEXT;
}

int cuMemGetHandleForAddressRange(int *fd, uint64_t address, size_t length, int type,
				  unsigned long long flags)
{
	const struct allocation *one = find(address, length);

	if (!gpu_is("dma-buf"))
		return NOT_SUPPORTED;
	if (!one || (address | length) % PAGE)
		return INVALID_VALUE;
	*fd = make_dmabuf(one, address - one->address, length);
	return 0;
}
