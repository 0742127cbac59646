/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* GPU memory for the tests, from whichever libcuda.so.1 the loader finds. */
#ifndef TESTS_GPU_H
#define TESTS_GPU_H

#include "side.h"

#define ANY_ACCESS (FI_SEND | FI_RECV | FI_READ | FI_WRITE | REMOTE)
#define HMEM_PLAN .extra_caps = FI_HMEM, .mr_mode = FI_MR_HMEM

/* An allocation and its region, which starts a little way into it. */
struct gpu {
	char *allocation, *start;
	size_t size;
	struct fid_mr *mr;
	void *desc;
	uint64_t key;
};

/* Zeroed. With no side it has no region. */
struct gpu gpu_open(struct side *side, size_t size);
void gpu_free(const struct gpu *gpu);
/* A dma-buf of the whole allocation. */
int gpu_export(const struct gpu *gpu);
/* These copies, like all the calls above, are left out of the counts below. */
void gpu_write(char *to, const void *from, size_t size);
void gpu_read(const char *from, void *to, size_t size);
void gpu_fill(char *to, size_t size, uint64_t seed);
bool gpu_holds(const char *from, size_t size, uint64_t seed);

/* What the provider has asked of cuda_driver.c since the last call of the same function. */
long cuda_calls(void);
long cuda_copied_bytes(void);
/* Whether the driver is cuda_driver.c. The stand-in counts nothing. */
bool cuda_counts(void);
/* Checks that the provider has left no context current or retained. */
void cuda_is_as_it_was(void);

/* fi_mr_regattr with FI_MR_DMABUF, and any access. */
int register_dmabuf(struct side *side, int fd, uint64_t offset, size_t length, void *base,
		    enum fi_hmem_iface iface, struct fid_mr **mr);

#endif /* TESTS_GPU_H */
