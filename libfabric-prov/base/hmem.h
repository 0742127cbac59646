/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * HMEM is memory whose address the CPU must not follow: a GPU's, or a dma-buf's. There are two
 * ways to its bytes. A window is our own mapping of its dma-buf, and CUDA can copy what is CUDA's.
 */
#ifndef SEFA_FI_HMEM_H
#define SEFA_FI_HMEM_H

#include "base/provider.h"

/* Zeroed for host memory. Otherwise it has a window, or is CUDA's, or both. */
struct hmem {
	char *window; /* where its first byte is mapped, or NULL */
	bool is_cuda;
	bool is_direct; /* the device may try to reach it */
};

/* A place in a dma-buf. */
struct dmabuf {
	int fd; /* -1 for none */
	uint64_t offset;
};

static inline bool is_hmem(const struct hmem *hmem)
{
	return hmem->window || hmem->is_cuda;
}

/* These two describe a range. This one also exports GPU memory if it can: close dmabuf->fd. */
int sfi_hmem_open_address(struct hmem *hmem, const char *start, size_t length, bool must_be_cuda,
			  struct dmabuf *dmabuf);
/* If may_be_cuda, start may be the address that CUDA has for the same bytes. */
int sfi_hmem_open_dmabuf(struct hmem *hmem, const char *start, size_t length, bool may_be_cuda,
			 const struct dmabuf *dmabuf);
void sfi_hmem_close(const struct hmem *hmem, size_t length);

/* Whether GPU memory gets windows here, so that it can be moved without CUDA. It tries once. */
bool sfi_hmem_gpu_is_direct(void);

#endif /* SEFA_FI_HMEM_H */
