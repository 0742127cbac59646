/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_TASK_H
#define SHIM_TASK_H

#include <shim.h>

/* For the calling thread. The first has number 0. */
void shim_task_init(u32 number);

#endif /* SHIM_TASK_H */
