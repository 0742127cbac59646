/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A backing of a process's own pages. */
#ifndef SEFA_MEMORY_PINNED_H
#define SEFA_MEMORY_PINNED_H

#include "../host.h"

/* Pins the caller's memory for an MR. Fails as sefa_pin_for_request() does. */
struct sefa_backing *sefa_pin_for_mr(u64 start, u64 length, bool writable);

#endif /* SEFA_MEMORY_PINNED_H */
