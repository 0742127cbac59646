// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What CUDA says of an address. Libraries probe with these calls, so their errors are silent. */
#include <string.h>

#include "context.h"
#include "range.h"

static void leave_tables(const int *unused)
{
	pthread_mutex_unlock(&tables_lock);
}

/*
 * ENTER(), without the driver's lock. A registration cache asks about pointers under its own
 * lock, which its hook on munmap also takes, and the driver unmaps under the driver's.
 */
#define ENTER_TABLES()                                                                             \
	TRY(driver_status() ? CUDA_ERROR_NOT_INITIALIZED : CUDA_SUCCESS);                          \
	const int locked __attribute__((cleanup(leave_tables), unused)) =                          \
		pthread_mutex_lock(&tables_lock)

#define PUT(type, value) (memcpy(data, &(type){ value }, sizeof(type)), CUDA_SUCCESS)

/* The addresses that are mapped together with the range. */
static const struct span *mapping_of(const struct range *range)
{
	bool in_block = range->kind == RANGE_DEVICE || range->kind == RANGE_IMPORTED;

	return in_block ? &block_find(range->span.base)->span : &range->span;
}

/* The addresses that were allocated or reserved together with it. */
static const struct span *allocation_of(const struct range *range)
{
	return range->kind == RANGE_MAPPED ? &block_find(range->span.base)->span : &range->span;
}

/* Memory that CUDA does not know, which has no range, gets null values. */
static CUresult get_attribute(void *data, unsigned int attribute, const struct range *range,
			      uintptr_t address)
{
	REQUIRE(data);
	switch (attribute) {
	case CU_POINTER_ATTRIBUTE_CONTEXT:
		return PUT(CUcontext, range ? range->context : NULL);
	case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
		if (!range)
			return PUT(unsigned int, 0);
		return PUT(unsigned int,
			   range->kind >= RANGE_PINNED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
	case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
		return PUT(CUdeviceptr, range ? address : 0);
	case CU_POINTER_ATTRIBUTE_HOST_POINTER:
		return PUT(uintptr_t, range && !range_is_on_device(range) ? address : 0);
	case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
		return PUT(unsigned int, range && range->sync_memops);
	case CU_POINTER_ATTRIBUTE_BUFFER_ID:
		return PUT(unsigned long long, range ? range->buffer_id : 0);
	case CU_POINTER_ATTRIBUTE_IS_MANAGED:
		return PUT(unsigned int, range && range->kind == RANGE_MANAGED);
	case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
		return PUT(int, range ? range->device : cudaInvalidDeviceId);
	case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
		return PUT(unsigned int, range && range->kind == RANGE_DEVICE);
	case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
		return PUT(CUdeviceptr, range ? allocation_of(range)->base : 0);
	case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
		return PUT(size_t, range ? allocation_of(range)->size : 0);
	case CU_POINTER_ATTRIBUTE_MAPPED:
		return PUT(unsigned int, range != NULL);
	case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
		return PUT(unsigned long long,
			   range && range->physical
				   ? range->physical->properties.requestedHandleTypes
				   : 0);
	case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
		return PUT(unsigned int, range &&range_is_rdma_capable(range));
	case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
		return PUT(unsigned int, range ? range_access(range, UINT64_MAX) : 0);
	case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
		return PUT(void *, NULL);
	case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
		return PUT(size_t, range ? mapping_of(range)->size : 0);
	case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
		return PUT(CUdeviceptr, range ? mapping_of(range)->base : 0);
	default:
		return CUDA_ERROR_INVALID_VALUE;
	}
}

CUresult cuPointerGetAttribute(void *data, unsigned int attribute, CUdeviceptr pointer)
{
	const struct range *range;

	ENTER_TABLES();
	range = range_find(pointer);
	REQUIRE(range);
	REQUIRE(attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER || !range_is_on_device(range));
	return get_attribute(data, attribute, range, pointer);
}

CUresult cuPointerGetAttributes(unsigned int count, unsigned int *attributes, void **data,
				CUdeviceptr pointer)
{
	ENTER_TABLES();
	REQUIRE(count && attributes && data);
	for (unsigned int i = 0; i < count; i++)
		TRY(get_attribute(data[i], attributes[i], range_find(pointer), pointer));
	return CUDA_SUCCESS;
}

/* The flag is only remembered: here every call without "Async" has finished when it returns. */
CUresult cuPointerSetAttribute(const void *value, unsigned int attribute, CUdeviceptr pointer)
{
	struct range *range;

	ENTER_TABLES();
	range = range_find(pointer);
	REQUIRE(value && range && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
	range->sync_memops = *(const char *)value;
	return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr pointer)
{
	const struct range *range;

	ENTER_CONTEXT();
	range = range_find(pointer);
	if (!range)
		return CUDA_ERROR_NOT_FOUND;
	if (base)
		*base = range->span.base;
	if (size)
		*size = range->span.size;
	return CUDA_SUCCESS;
}
