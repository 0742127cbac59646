/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_SMP_H
#define SHIM_LINUX_SMP_H

#include <shim.h>

#define raw_smp_processor_id() (shim_task.cpu)

#endif /* SHIM_LINUX_SMP_H */
