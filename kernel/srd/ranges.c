// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sets of numbers, as a few ranges: the packets received, or a message's bytes. */
#include "internal.h"

/* The first range that ends above value, or count. Most values are near the top. */
u32 srd_ranges_find(const struct srd_ranges *ranges, u64 value)
{
	u32 index = ranges->count;

	while (index && ranges->at[index - 1].end > value)
		index--;
	return index;
}

void srd_ranges_remove(struct srd_ranges *ranges, u32 index, u32 count)
{
	ranges->count -= count;
	if (count && index < ranges->count)
		memmove(ranges->at + index, ranges->at + index + count,
			(ranges->count - index) * sizeof(*ranges->at));
}

/* Returns false, and changes nothing, if that takes one range too many. */
bool srd_ranges_add(struct srd_ranges *ranges, u64 start, u64 end)
{
	u32 first = start ? srd_ranges_find(ranges, start - 1) : 0;
	struct srd_range *range = ranges->at + first;
	u32 after = first;

	while (after < ranges->count && ranges->at[after].start <= end)
		after++;
	if (after > first) {
		range->start = min(range->start, start);
		range->end = max(ranges->at[after - 1].end, end);
		srd_ranges_remove(ranges, first + 1, after - first - 1);
		return true;
	}
	if (ranges->count == ranges->capacity)
		return false;
	memmove(range + 1, range, (ranges->count - first) * sizeof(*range));
	ranges->count++;
	*range = (struct srd_range){ start, end };
	return true;
}
