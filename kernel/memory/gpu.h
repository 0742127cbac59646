/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finding a stand-in GPU's memory by its address, as a peer-memory module does for a real one. */
#ifndef SEFA_MEMORY_GPU_H
#define SEFA_MEMORY_GPU_H

#include "../host.h"

/* NULL if the caller has no such memory at start. Otherwise as sefa_dmabuf_import(). */
struct sefa_backing *sefa_gpu_get(u64 start, u64 length, const char **why);

#endif /* SEFA_MEMORY_GPU_H */
