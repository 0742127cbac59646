/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A word for each bit, which only these calls look at. */
#ifndef SHIM_LINUX_BITMAP_H
#define SHIM_LINUX_BITMAP_H

#include <linux/slab.h>

#define bitmap_zalloc(bits, flags) kvcalloc(bits, sizeof(unsigned long), flags)
#define bitmap_free kfree

static inline void shim_bitmap_fill(unsigned long *map, unsigned int start, unsigned int count,
				    bool value)
{
	while (count--)
		map[start++] = value;
}

#define bitmap_set(map, start, count) shim_bitmap_fill(map, start, count, true)
#define bitmap_clear(map, start, count) shim_bitmap_fill(map, start, count, false)

static inline unsigned long bitmap_find_next_zero_area(const unsigned long *map, unsigned long size,
						       unsigned long start, unsigned int count,
						       unsigned long align_mask)
{
	for (unsigned long end = start; end < size; end++) {
		if (map[end])
			start = end + 1;
		else if (end + 1 - start == count)
			return start;
	}
	return size;
}

#endif /* SHIM_LINUX_BITMAP_H */
