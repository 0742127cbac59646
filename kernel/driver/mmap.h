/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Offering mappings to a context, by offsets in its file. */
#ifndef SEFA_DRIVER_MMAP_H
#define SEFA_DRIVER_MMAP_H

#include <rdma/ib_verbs.h>

#include "../memory/mapping.h"

/* NULL for lack of memory. */
struct sefa_mapping *sefa_mmap_create(struct ib_ucontext *context, size_t size, bool writable,
				      struct sefa_trap *trap);
/* What the process has mapped stays, as inert memory. NULL is ignored. */
void sefa_mmap_remove(struct sefa_mapping *mapping);

#endif /* SEFA_DRIVER_MMAP_H */
