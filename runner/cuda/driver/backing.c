// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "backing.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <linux/udmabuf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The module registers by address only the mappings of dma-bufs that have this name. */
#define DMA_BUF_NAME "sefa-gpu"
/* What allocations leave of the host's memory, so that they fail before the OOM killer acts. */
#define HOST_RESERVE ((size_t)64 << 20)

static struct table memfds;
static struct memfd *common;
/* Offsets in the common memfd are used once, so a stale IPC handle finds a hole. */
static size_t common_size;

static CUresult system_failure(const char *what)
{
	CUresult error = errno == ENOMEM ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_OPERATING_SYSTEM;

	return FAIL(error, "%s: %m", what);
}

static size_t host_available(void)
{
	static const char field[] = "MemAvailable:";
	FILE *file = fopen("/proc/meminfo", "re");
	size_t bytes = SIZE_MAX;
	char line[128];

	if (!file)
		return bytes;
	while (bytes == SIZE_MAX && fgets(line, sizeof(line), file))
		if (!strncmp(line, field, strlen(field)))
			bytes = strtoull(line + strlen(field), NULL, 10) << 10;
	fclose(file);
	return bytes > HOST_RESERVE ? bytes - HOST_RESERVE : 0;
}

size_t backing_available(const struct device *device)
{
	size_t on_gpu = device->gpu->memory - device->used, on_host = host_available();

	return on_gpu < on_host ? on_gpu : on_host;
}

/* Takes a reference to the file, with one descriptor for all who use it. */
static CUresult memfd_get(int fd, struct memfd **result)
{
	struct memfd *memfd;
	struct stat status;

	if (fstat(fd, &status))
		return system_failure("fstat");
	memfd = table_find(&memfds, status.st_ino);
	if (!memfd) {
		fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		if (fd < 0)
			return system_failure("no descriptor for device memory");
		memfd = table_add(&memfds, sizeof(*memfd), status.st_ino, 1);
		if (!memfd) {
			close(fd);
			return CUDA_ERROR_OUT_OF_MEMORY;
		}
		memfd->fd = fd;
	}
	memfd->users++;
	*result = memfd;
	return CUDA_SUCCESS;
}

static void memfd_put(struct memfd *memfd)
{
	if (--memfd->users)
		return;
	close(memfd->fd);
	table_delete(&memfds, memfd);
}

static CUresult memfd_new(struct memfd **memfd)
{
	int fd = memfd_create(DMA_BUF_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	CUresult error;

	if (fd < 0)
		return system_failure("memfd_create");
	/* udmabuf demands this seal. */
	if (fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK))
		error = system_failure("cannot seal a memfd");
	else
		error = memfd_get(fd, memfd);
	close(fd);
	return error;
}

/* Completes a backing that has its reference to a memfd, or drops that. */
static CUresult map_bytes(struct backing *backing)
{
	backing->bytes = mmap(NULL, backing->size, PROT_READ | PROT_WRITE, MAP_SHARED,
			      backing->memfd->fd, backing->offset);
	if (backing->bytes == MAP_FAILED) {
		CUresult error = system_failure("cannot map device memory");

		memfd_put(backing->memfd);
		return error;
	}
	madvise(backing->bytes, backing->size, MADV_DONTFORK);
	return CUDA_SUCCESS;
}

static CUresult check_room(const struct device *device, size_t size)
{
	size_t left = device->gpu->memory - device->used;

	if (size > left)
		return FAIL(CUDA_ERROR_OUT_OF_MEMORY, "GPU %d has %zu MiB left, and %zu are needed",
			    device->ordinal, left >> 20, size >> 20);
	left = host_available();
	if (size > left)
		return FAIL(CUDA_ERROR_OUT_OF_MEMORY,
			    "GPU memory comes from the host, which has %zu MiB left, and %zu are "
			    "needed; see sefa-run's --memory",
			    left >> 20, size >> 20);
	return CUDA_SUCCESS;
}

CUresult backing_create(struct backing *backing, struct device *device, size_t size, bool alone)
{
	TRY(check_room(device, size));
	*backing = (struct backing){ .size = size, .owner = device };
	if (alone) {
		TRY(memfd_new(&backing->memfd));
	} else {
		if (!common)
			TRY(memfd_new(&common));
		common->users++;
		backing->memfd = common;
		backing->offset = common_size;
		common_size += size;
	}
	TRY(map_bytes(backing));
	device->used += size;
	if (ftruncate(backing->memfd->fd, backing->offset + size)) {
		CUresult error = system_failure("cannot extend a memfd");

		backing_destroy(backing);
		return error;
	}
	/* So that the backing does not start with a hole while it lives. */
	backing->bytes[0] = 0;
	return CUDA_SUCCESS;
}

CUresult backing_import(struct backing *backing, int fd, size_t offset, size_t size)
{
	*backing = (struct backing){ .offset = offset, .size = size };
	TRY(memfd_get(fd, &backing->memfd));
	return map_bytes(backing);
}

void backing_destroy(struct backing *backing)
{
	munmap(backing->bytes, backing->size);
	/* A dma-buf keeps its own references to the pages, so a NIC that still has one harms
	 * nothing. */
	if (backing->owner && backing->memfd == common)
		fallocate(common->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, backing->offset,
			  backing->size);
	if (backing->owner)
		backing->owner->used -= backing->size;
	memfd_put(backing->memfd);
}

CUresult backing_export(const struct extent *extents, size_t count, int *fd)
{
	struct udmabuf_create_list *list = malloc(sizeof(*list) + count * sizeof(*list->list));
	CUresult error = CUDA_SUCCESS;
	int made;

	if (!list)
		return CUDA_ERROR_OUT_OF_MEMORY;
	list->flags = UDMABUF_FLAGS_CLOEXEC;
	list->count = count;
	for (size_t i = 0; i < count; i++)
		list->list[i] = (struct udmabuf_create_item){
			.memfd = extents[i].backing->memfd->fd,
			.offset = extents[i].backing->offset + extents[i].offset,
			.size = extents[i].size,
		};
	made = ioctl(driver.udmabuf, UDMABUF_CREATE_LIST, list);
	if (made < 0 && errno == EINVAL) {
		error = FAIL(CUDA_ERROR_OUT_OF_MEMORY, "udmabuf refuses a buffer; see its limits "
						       "in /sys/module/udmabuf/parameters");
	} else if (made < 0) {
		error = system_failure("cannot make a dma-buf");
	} else if (ioctl(made, DMA_BUF_SET_NAME, DMA_BUF_NAME)) {
		error = system_failure("cannot name a dma-buf");
		close(made);
	} else {
		*fd = made;
	}
	free(list);
	return error;
}

CUresult backing_map(const struct backing *backing, uintptr_t address, size_t size)
{
	CUresult error = CUDA_SUCCESS;
	int fd;

	/* Without dma-bufs, the reservation is all that there is at the address. */
	if (driver.udmabuf < 0)
		return CUDA_SUCCESS;
	TRY(backing_export(&(struct extent){ backing, 0, size }, 1, &fd));
	if (mmap((void *)address, size, PROT_NONE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED)
		error = system_failure("cannot map a dma-buf");
	else
		madvise((void *)address, size, MADV_DONTFORK);
	close(fd);
	return error;
}

void backing_close_files(void)
{
	for (size_t i = 0; i < memfds.count; i++)
		close(((struct memfd *)memfds.items[i])->fd);
}
