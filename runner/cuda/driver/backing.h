/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The pages behind device memory. They are part of a memfd, of which /dev/udmabuf makes dma-bufs.
 * All of a process's allocations share one memfd, so that they cost one descriptor.
 */
#ifndef CUDA_DRIVER_BACKING_H
#define CUDA_DRIVER_BACKING_H

#include "state.h"
#include "table.h"

/* A GPU's page size. The size and the device address of every backing are multiples of it. */
#define GPU_PAGE ((size_t)2 << 20)

struct memfd {
	struct span inode;
	int fd;
	unsigned int users;
};

struct backing {
	struct memfd *memfd;
	size_t offset, size;
	char *bytes; /* An ordinary mapping, for the stand-in's own copies. */
	struct device *owner; /* NULL if another process allocated it. */
};

/* Some bytes of a backing. */
struct extent {
	const struct backing *backing;
	size_t offset, size;
};

static inline size_t round_up(size_t size, size_t unit)
{
	return (size + unit - 1) / unit * unit;
}

/* Bytes that can still be allocated: the lesser of what the GPU and the host have left. */
size_t backing_available(const struct device *device);
/* With `alone`, it has a memfd of its own, which can be handed to another process. */
CUresult backing_create(struct backing *backing, struct device *device, size_t size, bool alone);
/* Refers to another process's backing. The caller keeps fd. */
CUresult backing_import(struct backing *backing, int fd, size_t offset, size_t size);
void backing_destroy(struct backing *backing);
/* Makes one dma-buf of the extents. */
CUresult backing_export(const struct extent *extents, size_t count, int *fd);
/* Puts its start at a reserved address, where NICs can register it and the CPU cannot touch it. */
CUresult backing_map(const struct backing *backing, uintptr_t address, size_t size);
/* For the child of a fork. */
void backing_close_files(void);

#endif /* CUDA_DRIVER_BACKING_H */
