// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Copying and setting memory. */
#include <stdlib.h>
#include <string.h>

#include "stream.h"

/* Where a call says that an address is. */
enum side {
	EITHER,
	HOST,
	DEVICE
};

/* Where the stand-in reaches an address. Cuts *size at the end of a mapping. */
static char *reach(uintptr_t address, size_t *size)
{
	const struct range *range = range_find(address);

	if (!range || !range_is_on_device(range))
		return (char *)address;
	*size = range_part(range, address, *size);
	return range->bytes + (address - range->span.base);
}

static void run_copy(const struct work *work)
{
	uintptr_t source = work->staged ? (uintptr_t)work->staged : work->from;

	for (size_t done = 0, size; done < work->size; done += size) {
		char *to, *from;

		size = work->size - done;
		to = reach(work->to + done, &size);
		from = reach(source + done, &size);
		memmove(to, from, size);
	}
}

static void run_set(const struct work *work)
{
	for (size_t done = 0, size; done < work->size; done += size) {
		char *to;

		size = work->size - done;
		to = reach(work->to + done, &size);
		if (work->pattern_size == 1)
			memset(to, (int)work->pattern, size);
		else
			for (size_t i = 0; i < size; i += work->pattern_size)
				memcpy(to + i, &work->pattern, work->pattern_size);
	}
}

/* Only mappings that cuMemMap has put side by side can be crossed in one call. */
static CUresult check_extent(const struct range *range, uintptr_t address, size_t size,
			     unsigned int access)
{
	for (size_t done = 0;;) {
		const struct range *next;

		if ((range_access(range, UINT64_MAX) & access) != access)
			return FAIL(CUDA_ERROR_INVALID_VALUE,
				    "cuMemSetAccess has not allowed this access to %#lx",
				    address + done);
		done += range_part(range, address + done, size - done);
		if (done == size)
			return CUDA_SUCCESS;
		next = range_find(address + done);
		if (range->kind != RANGE_MAPPED || !next || next->kind != RANGE_MAPPED)
			return FAIL(CUDA_ERROR_INVALID_VALUE,
				    "%zu bytes at %#lx pass the end of the %zu bytes at %#lx", size,
				    address, range->span.size, range->span.base);
		range = next;
	}
}

static CUresult check_memory(uintptr_t address, size_t size, enum side side, unsigned int access)
{
	const struct range *range = range_find(address);

	REQUIRE(address);
	if (!range && (side == DEVICE || block_find(address)))
		return FAIL(CUDA_ERROR_INVALID_VALUE,
			    "%#lx is not in any allocation of device memory", address);
	if (!range)
		return CUDA_SUCCESS;
	if (side == HOST && range_is_on_device(range))
		return FAIL(CUDA_ERROR_INVALID_VALUE,
			    "%#lx is device memory, but the copy's direction says host", address);
	return check_extent(range, address, size, access);
}

static bool is_on_host(uintptr_t address)
{
	const struct range *range = range_find(address);

	return !range || range->kind >= RANGE_PINNED;
}

static CUresult check_copy(uintptr_t to, enum side to_side, uintptr_t from, enum side from_side,
			   size_t size)
{
	if (!size)
		return CUDA_SUCCESS;
	TRY(check_memory(to, size, to_side, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
	return check_memory(from, size, from_side, CU_MEM_ACCESS_FLAGS_PROT_READ);
}

/* As in CUDA, a copy has finished with pageable memory when its call returns. */
static CUresult submit_copy(struct work *work)
{
	work->run = run_copy;
	if (!range_find(work->to) || (is_on_host(work->to) && is_on_host(work->from)))
		work->at_once = true;
	if (work->size && !work->at_once && !range_find(work->from)) {
		work->staged = malloc(work->size);
		if (!work->staged)
			return CUDA_ERROR_OUT_OF_MEMORY;
		memcpy(work->staged, (void *)work->from, work->size);
		work->from = 0;
	}
	return queue_submit(work);
}

static CUresult copy(uintptr_t to, enum side to_side, uintptr_t from, enum side from_side,
		     size_t size, CUstream stream, bool at_once)
{
	struct work work = { .to = to, .from = from, .size = size, .at_once = at_once };

	ENTER();
	TRY(stream_lane(stream, &work.lane));
	TRY(check_copy(to, to_side, from, from_side, size));
	return size ? submit_copy(&work) : CUDA_SUCCESS;
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size)
{
	return copy(to, EITHER, from, EITHER, size, NULL, true);
}
ALSO(cuMemcpy, _ptds);

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
	return copy(to, EITHER, from, EITHER, size, stream, false);
}
ALSO(cuMemcpyAsync, _ptsz);

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t size)
{
	return copy(to, DEVICE, (uintptr_t)from, HOST, size, NULL, true);
}
ALSO(cuMemcpyHtoD_v2, _ptds);

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream stream)
{
	return copy(to, DEVICE, (uintptr_t)from, HOST, size, stream, false);
}
ALSO(cuMemcpyHtoDAsync_v2, _ptsz);

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size)
{
	return copy((uintptr_t)to, HOST, from, DEVICE, size, NULL, true);
}
ALSO(cuMemcpyDtoH_v2, _ptds);

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream stream)
{
	return copy((uintptr_t)to, HOST, from, DEVICE, size, stream, false);
}
ALSO(cuMemcpyDtoHAsync_v2, _ptsz);

CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t size)
{
	return copy(to, DEVICE, from, DEVICE, size, NULL, true);
}
ALSO(cuMemcpyDtoD_v2, _ptds);

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
	return copy(to, DEVICE, from, DEVICE, size, stream, false);
}
ALSO(cuMemcpyDtoDAsync_v2, _ptsz);

CUresult cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
			    CUmemcpyAttributes *attributes, size_t *firsts, size_t attribute_count,
			    size_t *failed, CUstream stream)
{
	struct work work = { 0 };

	ENTER();
	if (failed)
		*failed = SIZE_MAX;
	REQUIRE(to && from && sizes && count && stream && stream != CU_STREAM_LEGACY);
	REQUIRE(attributes && firsts && attribute_count && attribute_count <= count && !firsts[0]);
	TRY(stream_lane(stream, &work.lane));
	for (size_t i = 0; i < attribute_count; i++) {
		unsigned int order = attributes[i].srcAccessOrder;

		REQUIRE(order >= CU_MEMCPY_SRC_ACCESS_ORDER_STREAM &&
			order <= CU_MEMCPY_SRC_ACCESS_ORDER_ANY);
		REQUIRE(firsts[i] < count && (!i || firsts[i] > firsts[i - 1]));
	}
	for (size_t i = 0; i < count; i++) {
		CUresult error = check_copy(to[i], EITHER, from[i], EITHER, sizes[i]);

		if (error && failed)
			*failed = i;
		TRY(error);
	}
	for (size_t i = 0, attribute = 0; i < count; i++) {
		if (attribute + 1 < attribute_count && firsts[attribute + 1] == i)
			attribute++;
		work = (struct work){ .lane = work.lane,
				      .run = run_copy,
				      .to = to[i],
				      .from = from[i],
				      .size = sizes[i] };
		work.at_once = attributes[attribute].srcAccessOrder ==
			       CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
		TRY(queue_submit(&work));
	}
	return CUDA_SUCCESS;
}
ALSO(cuMemcpyBatchAsync, _ptsz);

CUresult cuMemcpyBatchAsync_v2(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
			       CUmemcpyAttributes *attributes, size_t *firsts,
			       size_t attribute_count, CUstream stream)
{
	return cuMemcpyBatchAsync(to, from, sizes, count, attributes, firsts, attribute_count, NULL,
				  stream);
}
ALSO(cuMemcpyBatchAsync_v2, _ptsz);

static CUresult set(uintptr_t to, uint32_t pattern, size_t pattern_size, size_t count,
		    CUstream stream, bool at_once)
{
	struct work work = { .run = run_set,
			     .to = to,
			     .pattern = pattern,
			     .pattern_size = pattern_size,
			     .at_once = at_once };

	ENTER();
	TRY(stream_lane(stream, &work.lane));
	if (!count)
		return CUDA_SUCCESS;
	REQUIRE(to % pattern_size == 0 && !__builtin_mul_overflow(count, pattern_size, &work.size));
	TRY(check_memory(to, work.size, DEVICE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE));
	return queue_submit(&work);
}

#define DEFINE_SET(bits, type)                                                                     \
	CUresult cuMemsetD##bits##_v2(CUdeviceptr to, type value, size_t count)                    \
	{                                                                                          \
		return set(to, value, sizeof(value), count, NULL, true);                           \
	}                                                                                          \
	CUresult cuMemsetD##bits##Async(CUdeviceptr to, type value, size_t count, CUstream stream) \
	{                                                                                          \
		return set(to, value, sizeof(value), count, stream, false);                        \
	}                                                                                          \
	ALSO(cuMemsetD##bits##_v2, _ptds);                                                         \
	ALSO(cuMemsetD##bits##Async, _ptsz)

DEFINE_SET(8, unsigned char);
DEFINE_SET(16, unsigned short);
DEFINE_SET(32, unsigned int);
