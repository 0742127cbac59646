/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SHIM_LINUX_SLAB_H
#define SHIM_LINUX_SLAB_H

#include <linux/err.h>
#include <linux/gfp.h>
#include <shim.h>

void *kmalloc(size_t size, gfp_t flags);
void *kzalloc(size_t size, gfp_t flags);
size_t ksize(const void *memory);
void kfree(const void *memory);

#define kmalloc_size_roundup(size) (size)
#define kzalloc_node(size, flags, node) kzalloc(size, flags)
#define kvcalloc(count, size, flags) kzalloc((size_t)(count) * (size), flags)
#define kvmalloc kmalloc
#define kvfree kfree

#endif /* SHIM_LINUX_SLAB_H */
