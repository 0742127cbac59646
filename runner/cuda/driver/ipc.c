// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sharing an allocation with another process of the host, which opens the memfd through /proc. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "context.h"
#include "queue.h"

struct ipc_handle {
	CUuuid gpu;
	int32_t pid, fd;
	uint64_t inode; /* Shows that the pid and the descriptor have not been reused. */
	uint64_t block_offset, block_size; /* In the memfd. */
	uint32_t offset; /* In the block. */
	uint32_t buffer_id; /* So that a later allocation in the same place has another handle. */
	uint64_t size;
};

_Static_assert(sizeof(struct ipc_handle) == sizeof(CUipcMemHandle), "a handle has no spare bytes");

CUresult cuIpcGetMemHandle(CUipcMemHandle *result, CUdeviceptr pointer)
{
	const struct range *range;
	const struct block *block;
	struct ipc_handle handle;

	ENTER();
	range = range_find(pointer);
	REQUIRE(result && range && range->kind == RANGE_DEVICE);
	block = block_find(pointer);
	handle = (struct ipc_handle){
		.gpu = block->backing.owner->gpu->uuid,
		.pid = getpid(),
		.fd = block->backing.memfd->fd,
		.inode = block->backing.memfd->inode.base,
		.block_offset = block->backing.offset,
		.block_size = block->backing.size,
		.offset = range->span.base - block->span.base,
		.buffer_id = range->buffer_id,
		.size = range->span.size,
	};
	memcpy(result, &handle, sizeof(handle));
	return CUDA_SUCCESS;
}

static bool is_on_this_host(const CUuuid *gpu)
{
	for (int i = 0; i < driver.gpu_count; i++)
		if (!memcmp(&driver.gpus[i].uuid, gpu, sizeof(*gpu)))
			return true;
	return false;
}

static CUresult check_handle(const struct ipc_handle *handle)
{
	const struct span block = { 0, handle->block_size };

	if (!handle->size || (handle->block_offset | handle->block_size) % GPU_PAGE ||
	    !span_covers(&block, handle->offset, handle->size))
		return FAIL(CUDA_ERROR_INVALID_VALUE, "these bytes are not an IPC handle");
	if (!is_on_this_host(&handle->gpu))
		return FAIL(CUDA_ERROR_INVALID_HANDLE, "an IPC handle is from another host");
	if (handle->pid == getpid())
		return FAIL(CUDA_ERROR_INVALID_CONTEXT, "a process cannot open its own IPC handle");
	return CUDA_SUCCESS;
}

static struct range *already_open(const struct ipc_handle *handle, CUcontext context)
{
	for (size_t i = 0; i < ranges.count; i++) {
		struct range *range = ranges.items[i];
		const struct backing *backing;

		if (range->kind != RANGE_IMPORTED || range->context != context ||
		    range->span.size != handle->size)
			continue;
		backing = &block_find(range->span.base)->backing;
		if (backing->memfd->inode.base == handle->inode &&
		    backing->offset == handle->block_offset &&
		    range->bytes == backing->bytes + handle->offset)
			return range;
	}
	return NULL;
}

static bool is_exported_file(const struct stat *status, const struct ipc_handle *handle)
{
	const struct span file = { 0, status->st_size };

	return S_ISREG(status->st_mode) && status->st_ino == handle->inode &&
	       span_covers(&file, handle->block_offset, handle->block_size);
}

static CUresult import(const struct ipc_handle *handle, struct backing *backing)
{
	struct stat status;
	CUresult error;
	char path[64];
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", handle->pid, handle->fd);
	if (stat(path, &status) || !is_exported_file(&status, handle))
		return FAIL(
			CUDA_ERROR_INVALID_HANDLE,
			"an IPC handle is from process %d, which has ended or is another user's",
			handle->pid);
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return FAIL(CUDA_ERROR_INVALID_HANDLE, "cannot open an IPC handle: %s: %m", path);
	if (lseek(fd, handle->block_offset, SEEK_DATA) != (off_t)handle->block_offset)
		error = FAIL(CUDA_ERROR_INVALID_HANDLE,
			     "an IPC handle is for memory that process %d has freed", handle->pid);
	else
		error = backing_import(backing, fd, handle->block_offset, handle->block_size);
	close(fd);
	return error;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pointer, CUipcMemHandle bytes, unsigned int flags)
{
	const struct device *device;
	struct ipc_handle handle;
	struct backing backing;
	struct block *block;
	struct range *range;

	ENTER_CONTEXT();
	REQUIRE(pointer && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
	memcpy(&handle, &bytes, sizeof(handle));
	TRY(check_handle(&handle));
	range = already_open(&handle, context_handle(context));
	if (!range) {
		TRY(import(&handle, &backing));
		TRY(block_create(&backing, &block));
		device = device_by_uuid(&handle.gpu);
		range = range_add((struct range){
			.span = { block->span.base + handle.offset, handle.size },
			.kind = RANGE_IMPORTED,
			.context = context_handle(context),
			.device = (device ? device : context->device)->ordinal,
		});
		if (!range) {
			block_destroy(block);
			return CUDA_ERROR_OUT_OF_MEMORY;
		}
	}
	range->opens++;
	*pointer = range->span.base;
	return CUDA_SUCCESS;
}
ALSO(cuIpcOpenMemHandle, _v2);

CUresult cuIpcCloseMemHandle(CUdeviceptr pointer)
{
	struct range *range;

	ENTER();
	range = queue_idle_range(pointer);
	REQUIRE(range && range->kind == RANGE_IMPORTED && range->span.base == pointer);
	if (!--range->opens)
		range_free(range);
	return CUDA_SUCCESS;
}
