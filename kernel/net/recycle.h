/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SEFA_NET_RECYCLE_H
#define SEFA_NET_RECYCLE_H

#include <linux/mm.h>
#include <linux/sizes.h>

#define SEFA_RECYCLED_SIZE max_t(u32, SZ_32K, PAGE_SIZE)

/*
 * With bottom halves off. Gives a reference to a page, and size bytes in it at *offset, which have
 * old packets in them. size is at most SEFA_RECYCLED_SIZE.
 */
struct page *sefa_recycle_page(u32 size, u32 *offset);

void sefa_recycle_init(void);
void sefa_recycle_exit(void);

#endif /* SEFA_NET_RECYCLE_H */
