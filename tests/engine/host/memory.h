/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The memory half of kernel/host.h. */
#ifndef ENGINE_HOST_MEMORY_H
#define ENGINE_HOST_MEMORY_H

#include <host.h>

/* The bytes must stay until the backing has been released. */
struct sefa_backing *memory_pin(void *bytes);

#endif /* ENGINE_HOST_MEMORY_H */
