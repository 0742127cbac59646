/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_ERR_H
#define SHIM_LINUX_ERR_H

#include <errno.h>
#include <linux/compiler.h>

#define ERR_PTR(error) ((void *)(long)(error))
#define ERR_CAST(p) ((void *)(p))
#define PTR_ERR(p) ((long)(p))
#define IS_ERR(p) unlikely((unsigned long)(p) >= -4095UL)

#endif /* SHIM_LINUX_ERR_H */
