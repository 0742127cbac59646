// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "gpu.h"

#include <dlfcn.h>
#include <sys/param.h>

/* So that neither a region nor its window starts at a page or at the start of its dma-buf. */
#define SKIPPED (PAGE + 64)
#define MR_DMABUF (1ull << 40)

static long calls_seen, bytes_seen;
static uint64_t last_key;

static void *symbol(const char *name)
{
	static void *library;

	library = library ?: dlopen("libcuda.so.1", RTLD_NOW);
	CHECK(library);
	return dlsym(library, name);
}

/* Every argument is an integer or a pointer, and those that a call does not take do no harm. */
static void call(const char *name, const uintptr_t *words)
{
	int (*function)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t) = symbol(name);

	CHECK(function);
	OK(function(words[0], words[1], words[2], words[3], words[4]));
}

#define CALL(name, ...) call(#name, (uintptr_t[5]){ __VA_ARGS__ })
#define WORD(pointer) ((uintptr_t)(pointer))

static long read_count(const char *name)
{
	const long *counter = symbol(name);

	return counter ? __atomic_load_n(counter, __ATOMIC_RELAXED) : 0;
}

/* A context is current only during our own calls, so that the provider has to find its own. */
static void begin(void)
{
	static void *context;

	calls_seen -= read_count("test_calls");
	bytes_seen -= read_count("test_copied_bytes");
	if (!context) {
		CALL(cuInit, 0);
		CALL(cuDevicePrimaryCtxRetain, WORD(&context), 0);
	}
	CALL(cuCtxPushCurrent_v2, WORD(context));
}

static void end(void)
{
	void *context;

	CALL(cuCtxPopCurrent_v2, WORD(&context));
	calls_seen += read_count("test_calls");
	bytes_seen += read_count("test_copied_bytes");
}

static void register_by_address(struct gpu *gpu, struct side *side)
{
	struct fi_mr_attr attr = { .mr_iov = &(struct iovec){ gpu->start, gpu->size },
				   .iov_count = 1,
				   .access = ANY_ACCESS,
				   .requested_key = ++last_key,
				   .iface = FI_HMEM_CUDA };

	OK(fi_mr_regattr(side->domain, &attr, FI_HMEM_DEVICE_ONLY, &gpu->mr));
	gpu->desc = fi_mr_desc(gpu->mr);
	gpu->key = fi_mr_key(gpu->mr);
}

struct gpu gpu_open(struct side *side, size_t size)
{
	struct gpu gpu = { .size = size };
	char *zeros = calloc(1, size);

	CHECK(zeros);
	begin();
	CALL(cuMemAlloc_v2, WORD(&gpu.allocation), roundup(SKIPPED + size, PAGE));
	gpu.start = gpu.allocation + SKIPPED;
	CALL(cuMemcpy, WORD(gpu.start), WORD(zeros), size);
	if (side)
		register_by_address(&gpu, side);
	end();
	free(zeros);
	return gpu;
}

void gpu_free(const struct gpu *gpu)
{
	begin();
	CALL(cuMemFree_v2, WORD(gpu->allocation));
	end();
}

int gpu_export(const struct gpu *gpu)
{
	int fd = -1;

	begin();
	CALL(cuMemGetHandleForAddressRange, WORD(&fd), WORD(gpu->allocation),
	     roundup(SKIPPED + gpu->size, PAGE), 1, 0);
	end();
	return fd;
}

void gpu_write(char *to, const void *from, size_t size)
{
	begin();
	CALL(cuMemcpy, WORD(to), WORD(from), size);
	end();
}

void gpu_read(const char *from, void *to, size_t size)
{
	gpu_write(to, from, size);
}

void gpu_fill(char *to, size_t size, uint64_t seed)
{
	char *bytes = malloc(size);

	CHECK(bytes);
	fill(bytes, size, seed);
	gpu_write(to, bytes, size);
	free(bytes);
}

bool gpu_holds(const char *from, size_t size, uint64_t seed)
{
	char *bytes = malloc(size);
	bool result;

	CHECK(bytes);
	gpu_read(from, bytes, size);
	result = holds(bytes, size, seed);
	free(bytes);
	return result;
}

static long take_count(const char *name, long *seen)
{
	long more = read_count(name) - *seen;

	*seen += more;
	return more;
}

long cuda_calls(void)
{
	return take_count("test_calls", &calls_seen);
}

long cuda_copied_bytes(void)
{
	return take_count("test_copied_bytes", &bytes_seen);
}

bool cuda_counts(void)
{
	return symbol("test_calls");
}

void cuda_is_as_it_was(void)
{
	void *context = &context;

	CALL(cuCtxGetCurrent, WORD(&context));
	CHECK(!context);
	EQUAL(read_count("test_context_references"), cuda_counts());
}

int register_dmabuf(struct side *side, int fd, uint64_t offset, size_t length, void *base,
		    enum fi_hmem_iface iface, struct fid_mr **mr)
{
	/* struct fi_mr_dmabuf, which older headers lack. */
	struct {
		int fd;
		uint64_t offset;
		size_t len;
		void *base_addr;
	} dmabuf = { fd, offset, length, base };
	struct fi_mr_attr attr = { .mr_iov = (void *)&dmabuf,
				   .iov_count = 1,
				   .access = ANY_ACCESS,
				   .requested_key = ++last_key,
				   .iface = iface };

	return fi_mr_regattr(side->domain, &attr, MR_DMABUF, mr);
}
