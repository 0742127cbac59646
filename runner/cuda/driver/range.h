/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The memory that CUDA knows of: one range for each allocation, registration or mapping. */
#ifndef CUDA_DRIVER_RANGE_H
#define CUDA_DRIVER_RANGE_H

#include "block.h"

enum range_kind {
	RANGE_DEVICE, /* cuMemAlloc */
	RANGE_IMPORTED, /* cuIpcOpenMemHandle */
	RANGE_MAPPED, /* cuMemMap */
	RANGE_MANAGED, /* cuMemAllocManaged */
	RANGE_PINNED, /* cuMemHostAlloc */
	RANGE_REGISTERED, /* cuMemHostRegister */
};

/* What cuMemCreate makes. It lives while it has a handle or a mapping. */
struct physical {
	struct span handle;
	struct backing backing;
	CUmemAllocationProp properties;
	unsigned int handles, mappings;
};

struct range {
	struct span span;
	enum range_kind kind;
	CUcontext context; /* NULL for RANGE_MAPPED. */
	CUdevice device;
	unsigned long long buffer_id;
	char *bytes; /* Where the stand-in's copies reach its first byte. */
	atomic_bool sync_memops;
	unsigned int opens; /* RANGE_IMPORTED. */
	struct physical *physical; /* RANGE_MAPPED, as are the next two. */
	_Atomic uint64_t readers, writers; /* A bit for each device. */
};

extern struct table ranges;

static inline bool range_is_on_device(const struct range *range)
{
	return range->kind <= RANGE_MAPPED;
}

struct range *range_find(uintptr_t address);
/* Fills in buffer_id and bytes. NULL if there is no memory for it. */
struct range *range_add(struct range fields);
/* Forgets a range, and leaves its memory to the caller. */
void range_delete(struct range *range);
/* Forgets a range of any kind but RANGE_MAPPED, and gives back its memory. */
void range_free(struct range *range);
/* Whether NICs can register it. */
bool range_is_rdma_capable(const struct range *range);
/* CU_MEM_ACCESS_FLAGS_* for any of the devices, which have a bit each. */
unsigned int range_access(const struct range *range, uint64_t devices);
/* How many of these bytes lie in the range, which has the first. */
size_t range_part(const struct range *range, uintptr_t address, size_t size);

#endif /* CUDA_DRIVER_RANGE_H */
