/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Takes over a faulting store, as a hypervisor does for an emulated device's register. */
#ifndef SEFA_DRIVER_EFA_STORE_H
#define SEFA_DRIVER_EFA_STORE_H

#include <linux/mm.h>

/* Whether the task itself stored to the start of the area, so that its registers tell what. */
static inline bool sefa_store_is_own(const struct vm_fault *fault)
{
	return (fault->flags & (FAULT_FLAG_USER | FAULT_FLAG_WRITE | FAULT_FLAG_REMOTE)) ==
	       (FAULT_FLAG_USER | FAULT_FLAG_WRITE) && fault->real_address == fault->vma->vm_start;
}

/*
 * If the fault is the process's plain 32-bit store to the start of the area, gives its value and
 * moves the process past it. Otherwise, and on a CPU that we cannot decode, changes nothing.
 */
#if defined(CONFIG_X86_64) || defined(CONFIG_ARM64)
bool sefa_store_take(const struct vm_fault *fault, u32 *value);
#else
static inline bool sefa_store_take(const struct vm_fault *fault, u32 *value)
{
	return false;
}
#endif

#endif /* SEFA_DRIVER_EFA_STORE_H */
