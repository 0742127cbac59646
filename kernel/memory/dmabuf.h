/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A backing in another driver's buffer. It counts against no memlock limit. */
#ifndef SEFA_MEMORY_DMABUF_H
#define SEFA_MEMORY_DMABUF_H

#include "../host.h"

struct dma_buf;

/*
 * The backing keeps the buffer alive and in place. On failure *why is the reason in words,
 * and -EOPNOTSUPP means that the CPU cannot reach the exporter's memory.
 */
struct sefa_backing *sefa_dmabuf_import(struct dma_buf *dmabuf, u64 offset, u64 length,
					const char **why);
/* The same, for a file descriptor of the caller. */
struct sefa_backing *sefa_dmabuf_get(int fd, u64 offset, u64 length, const char **why);
/* Gives all of such a backing one address, until its release. Call it once. NULL on failure. */
void *sefa_dmabuf_vmap(struct sefa_backing *backing);

int sefa_dmabuf_init(void);
void sefa_dmabuf_exit(void);

#endif /* SEFA_MEMORY_DMABUF_H */
