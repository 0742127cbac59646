/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The CUDA driver, which is loaded only once a caller has asked for FI_HMEM. */
#ifndef SEFA_FI_CUDA_H
#define SEFA_FI_CUDA_H

#include "base/provider.h"

enum cuda_memory {
	CUDA_UNKNOWN, /* ordinary memory, or none at all */
	CUDA_HOST, /* ordinary memory that CUDA has pinned */
	CUDA_MANAGED, /* it moves between the host and a GPU, so only CUDA may touch it */
	CUDA_GPU,
};

/* Tries once. True if there is a driver with a GPU; the calls below need that. */
bool sfi_cuda_load(void);

enum cuda_memory sfi_cuda_memory_at(const void *address);
/* Copies to or from CUDA's memory at gpu, and waits for the end. 0 or -FI_EFAULT. */
int sfi_cuda_write(void *gpu, const void *from, size_t length);
int sfi_cuda_read(const void *gpu, void *to, size_t length);
/* Returns a dma-buf of the whole pages that hold the range, or -1. */
int sfi_cuda_export(const void *gpu, size_t length);
/* The same for a page of the current GPU, or of the first, which is freed again at once. */
int sfi_cuda_export_sample(void);

#endif /* SEFA_FI_CUDA_H */
