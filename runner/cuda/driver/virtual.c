// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Virtual memory management: addresses and memory that are made apart, and then mapped. */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "queue.h"

/* Follows the memory in a memfd that can be exported, for the process that imports it. */
struct trailer {
	CUuuid gpu;
	CUmemAllocationProp properties;
};

static struct table physicals;

static CUresult physical_get(CUmemGenericAllocationHandle handle, struct physical **physical)
{
	*physical = table_find(&physicals, handle);
	REQUIRE(*physical && (*physical)->handles);
	return CUDA_SUCCESS;
}

/* Takes over the backing, even if this fails. */
static CUresult physical_add(struct backing *backing, const CUmemAllocationProp *properties,
			     CUmemGenericAllocationHandle *handle)
{
	struct physical *physical = table_add_handle(&physicals, sizeof(*physical));

	if (!physical) {
		backing_destroy(backing);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	physical->backing = *backing;
	physical->properties = *properties;
	physical->handles = 1;
	*handle = physical->handle.base;
	return CUDA_SUCCESS;
}

static void destroy_if_unused(struct physical *physical)
{
	if (physical->handles || physical->mappings)
		return;
	backing_destroy(&physical->backing);
	table_delete(&physicals, physical);
}

static CUresult located_device(const CUmemLocation *location, struct device **device)
{
	REQUIRE(location->type);
	if (location->type != CU_MEM_LOCATION_TYPE_DEVICE)
		return CUDA_ERROR_NOT_SUPPORTED;
	return device_get(location->id, device);
}

static CUresult check_properties(const CUmemAllocationProp *properties, struct device **device)
{
	REQUIRE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
	return located_device(&properties->location, device);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
				       unsigned int option)
{
	struct device *device;

	ENTER();
	REQUIRE(granularity && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
	TRY(check_properties(properties, &device));
	*granularity = GPU_PAGE;
	return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
		     const CUmemAllocationProp *properties, unsigned long long flags)
{
	struct backing backing;
	struct trailer trailer;
	struct device *device;

	ENTER();
	REQUIRE(handle && size && size % GPU_PAGE == 0 && !flags);
	TRY(check_properties(properties, &device));
	if (properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
		return CUDA_ERROR_NOT_SUPPORTED;
	TRY(backing_create(&backing, device, size, properties->requestedHandleTypes));
	trailer = (struct trailer){ device->gpu->uuid, *properties };
	if (properties->requestedHandleTypes &&
	    pwrite(backing.memfd->fd, &trailer, sizeof(trailer), size) != sizeof(trailer)) {
		backing_destroy(&backing);
		return CUDA_ERROR_OUT_OF_MEMORY;
	}
	return physical_add(&backing, properties, handle);
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
	struct physical *physical;

	ENTER();
	TRY(physical_get(handle, &physical));
	physical->handles--;
	destroy_if_unused(physical);
	return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *pointer)
{
	const struct range *range;

	ENTER();
	range = range_find((uintptr_t)pointer);
	REQUIRE(handle && range && range->physical);
	range->physical->handles++;
	*handle = range->physical->handle.base;
	return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
						CUmemGenericAllocationHandle handle)
{
	struct physical *physical;

	ENTER();
	REQUIRE(properties);
	TRY(physical_get(handle, &physical));
	*properties = physical->properties;
	return CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void *result, CUmemGenericAllocationHandle handle,
				      unsigned int type, unsigned long long flags)
{
	struct physical *physical;
	int fd;

	ENTER();
	TRY(physical_get(handle, &physical));
	REQUIRE(result && !flags && type && type == physical->properties.requestedHandleTypes);
	fd = fcntl(physical->backing.memfd->fd, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return FAIL(CUDA_ERROR_OPERATING_SYSTEM, "cannot export device memory: %m");
	*(int *)result = fd;
	return CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *shared,
					unsigned int type)
{
	int fd = (int)(intptr_t)shared;
	const struct device *device;
	struct backing backing;
	struct trailer trailer;
	struct stat status;
	size_t size;

	ENTER();
	if (type != CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
		return CUDA_ERROR_NOT_SUPPORTED;
	REQUIRE(handle && !fstat(fd, &status) && status.st_size % GPU_PAGE == sizeof(trailer));
	size = status.st_size - sizeof(trailer);
	REQUIRE(size && pread(fd, &trailer, sizeof(trailer), size) == sizeof(trailer));
	device = device_by_uuid(&trailer.gpu);
	if (!device)
		return FAIL(CUDA_ERROR_INVALID_DEVICE,
			    "cannot import memory of a GPU that this process does not see");
	trailer.properties.location.id = device->ordinal;
	TRY(backing_import(&backing, fd, 0, size));
	return physical_add(&backing, &trailer.properties, handle);
}

CUresult cuMemAddressReserve(CUdeviceptr *pointer, size_t size, size_t alignment, CUdeviceptr hint,
			     unsigned long long flags)
{
	struct block *block;

	ENTER();
	REQUIRE(pointer && size && (size | hint) % getpagesize() == 0 &&
		!(alignment & (alignment - 1)) && !flags);
	TRY(block_reserve(size, alignment > GPU_PAGE ? alignment : GPU_PAGE, hint, &block));
	*pointer = block->span.base;
	return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr pointer, size_t size)
{
	struct block *block;

	ENTER();
	block = block_find(pointer);
	REQUIRE(block && !block->backing.memfd && block->span.base == pointer &&
		block->span.size == size);
	if (table_overlap(&ranges, pointer, size))
		return FAIL(CUDA_ERROR_INVALID_VALUE,
			    "cannot free the addresses at %#llx: memory is still mapped there",
			    pointer);
	block_destroy(block);
	return CUDA_SUCCESS;
}

HOOKABLE CUresult cuMemMap(CUdeviceptr pointer, size_t size, size_t offset,
			   CUmemGenericAllocationHandle handle, unsigned long long flags)
{
	struct physical *physical;
	const struct block *block;
	struct range *range;
	CUresult error;

	ENTER();
	TRY(physical_get(handle, &physical));
	REQUIRE(size && size <= physical->backing.size && (pointer | size) % GPU_PAGE == 0 &&
		!offset && !flags);
	block = block_find(pointer);
	REQUIRE(block && !block->backing.memfd && span_covers(&block->span, pointer, size));
	REQUIRE(!table_overlap(&ranges, pointer, size));
	range = range_add((struct range){
		.span = { pointer, size },
		.kind = RANGE_MAPPED,
		.device = physical->properties.location.id,
		.physical = physical,
	});
	if (!range)
		return CUDA_ERROR_OUT_OF_MEMORY;
	error = range_is_rdma_capable(range) ? backing_map(&physical->backing, pointer, size)
					     : CUDA_SUCCESS;
	if (error)
		range_delete(range);
	else
		physical->mappings++;
	return error;
}

/* The range at an address, if it is a mapping that starts there and ends by `end`. */
static struct range *whole_mapping(struct range *range, uintptr_t address, uintptr_t end)
{
	return range && range->physical && range->span.base == address &&
			       range->span.size <= end - address
		       ? range
		       : NULL;
}

static CUresult check_whole_mappings(uintptr_t address, size_t size)
{
	REQUIRE(size && size <= UINTPTR_MAX - address);
	for (uintptr_t end = address + size; address < end;) {
		const struct range *range = whole_mapping(range_find(address), address, end);

		REQUIRE(range);
		address += range->span.size;
	}
	return CUDA_SUCCESS;
}

HOOKABLE CUresult cuMemUnmap(CUdeviceptr pointer, size_t size)
{
	ENTER();
	TRY(check_whole_mappings(pointer, size));
	for (uintptr_t end = pointer + size; pointer < end;) {
		struct range *range = whole_mapping(queue_idle_range(pointer), pointer, end);
		struct physical *physical;

		REQUIRE(range);
		physical = range->physical;
		size = range->span.size;
		range_delete(range);
		block_clear(pointer, size);
		pointer += size;
		physical->mappings--;
		destroy_if_unused(physical);
	}
	return CUDA_SUCCESS;
}

static void set_access(struct range *range, const CUmemAccessDesc *access)
{
	uint64_t bit = 1ULL << access->location.id;

	range->readers &= ~bit;
	range->writers &= ~bit;
	if (access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
		range->writers |= bit;
	else if (access->flags == CU_MEM_ACCESS_FLAGS_PROT_READ)
		range->readers |= bit;
}

CUresult cuMemSetAccess(CUdeviceptr pointer, size_t size, const CUmemAccessDesc *accesses,
			size_t count)
{
	struct device *device;

	ENTER();
	REQUIRE(accesses && count);
	TRY(check_whole_mappings(pointer, size));
	for (size_t i = 0; i < count; i++) {
		TRY(located_device(&accesses[i].location, &device));
		REQUIRE(accesses[i].flags <= CU_MEM_ACCESS_FLAGS_PROT_READ ||
			accesses[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
	}
	for (uintptr_t end = pointer + size; pointer < end;) {
		struct range *range = range_find(pointer);

		for (size_t i = 0; i < count; i++)
			set_access(range, &accesses[i]);
		pointer += range->span.size;
	}
	return CUDA_SUCCESS;
}

CUresult cuMemGetAccess(unsigned long long *flags, const CUmemLocation *location,
			CUdeviceptr pointer)
{
	const struct range *range;
	struct device *device;

	ENTER();
	range = range_find(pointer);
	REQUIRE(flags && location && range && range->physical);
	TRY(located_device(location, &device));
	*flags = range_access(range, 1ULL << device->ordinal);
	return CUDA_SUCCESS;
}
