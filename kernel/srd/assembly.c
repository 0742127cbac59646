// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Giving out each byte of a message for placement exactly once. Data that is
 * sent again may be cut differently, so chunks can overlap in any way.
 */
#include "internal.h"

#define FIRST_RANGES 8
#define MOST_RANGES 2048

void srd_assembly_release(struct srd_conn_state *c, struct srd_assembly *assembly)
{
	if (likely(!assembly->ahead))
		return;
	c->in.range_capacity -= assembly->ahead->capacity;
	srd_free(c, assembly->ahead);
	assembly->ahead = NULL;
}

static noinline bool add_room(struct srd_conn_state *c, struct srd_assembly *assembly)
{
	const struct srd_ranges *old = assembly->ahead;
	u32 capacity = old ? 4 * old->capacity : FIRST_RANGES;
	struct srd_ranges *ranges;

	if (capacity > MOST_RANGES || c->in.range_capacity + capacity > SRD_MAX_SCATTERED)
		return false;
	ranges = srd_alloc(c, sizeof(*ranges) + capacity * sizeof(*ranges->at));
	if (!ranges)
		return false;
	ranges->at = (struct srd_range *)(ranges + 1);
	ranges->capacity = capacity;
	if (old) {
		ranges->count = old->count;
		memcpy(ranges->at, old->at, old->count * sizeof(*old->at));
		srd_assembly_release(c, assembly);
	}
	assembly->ahead = ranges;
	c->in.range_capacity += capacity;
	return true;
}

/* The first gap at or after offset. */
static struct srd_range gap_from(const struct srd_assembly *assembly, u32 offset)
{
	struct srd_range gap = { max(offset, assembly->filled), U32_MAX };
	const struct srd_ranges *ahead = assembly->ahead;
	u32 index;

	if (likely(!ahead))
		return gap;
	index = srd_ranges_find(ahead, gap.start);
	if (index < ahead->count && ahead->at[index].start <= gap.start)
		gap.start = ahead->at[index++].end;
	if (index < ahead->count)
		gap.end = ahead->at[index].start;
	return gap;
}

/* The range lies within a gap. Filling the first gap needs no memory, so it always works. */
static bool fill(struct srd_conn_state *c, struct srd_assembly *assembly, u32 start, u32 end)
{
	struct srd_ranges *ahead = assembly->ahead;

	if (unlikely(start != assembly->filled))
		return (ahead && srd_ranges_add(ahead, start, end)) ||
		       (add_room(c, assembly) && srd_ranges_add(assembly->ahead, start, end));
	assembly->filled = end;
	if (ahead && ahead->at[0].start == end) {
		assembly->filled = ahead->at[0].end;
		srd_ranges_remove(ahead, 0, 1);
		if (!ahead->count)
			srd_assembly_release(c, assembly);
	}
	return true;
}

/*
 * Narrows a placement from its whole chunk to the bytes that are new, and opens it if there are
 * any. Opening an empty one would delay the message's finish past the ack of its last bytes.
 */
enum srd_verdict srd_assembly_claim(struct srd_conn_state *c, struct srd_assembly *assembly,
				    struct srd_placement *placement)
{
	u32 end = placement->offset + placement->length;
	struct srd_range gap;
	u32 start, stop;

	if (unlikely(end > assembly->length))
		return SRD_DROP_MALFORMED;
	gap = gap_from(assembly, placement->offset);
	start = min_t(u32, gap.start, end);
	stop = min_t(u32, gap.end, end);
	if (unlikely(start >= stop && assembly->open))
		return SRD_DROP_DUPLICATE;
	if (unlikely(start >= stop && assembly->length))
		return SRD_ACCEPTED;
	if (start < stop && !fill(c, assembly, start, stop))
		return SRD_DROP_NO_MEMORY;

	placement->state.flags |= SRD_PLACE_OPEN;
	if (stop - start < placement->length)
		placement->state.flags |= SRD_PLACE_REPEAT;
	/* A placement has one range. A second gap must wait for the chunk to come again. */
	if (stop < end && gap_from(assembly, stop).start < end)
		placement->state.flags |= SRD_PLACE_NO_ACK;
	placement->from += start - placement->offset;
	placement->offset = start;
	placement->length = stop - start;
	assembly->open++;
	return SRD_ACCEPTED;
}

/* How many bytes in a row, from start, have not been given out. */
u32 srd_assembly_missing(const struct srd_assembly *assembly, u32 start)
{
	struct srd_range gap = gap_from(assembly, start);

	return gap.start == start ? min_t(u64, gap.end, assembly->length) - start : 0;
}

/* Gives out missing bytes that follow an open placement. Joining its range takes no memory. */
void srd_assembly_extend(struct srd_conn_state *c, struct srd_assembly *assembly, u32 start,
			 u32 length)
{
	fill(c, assembly, start, start + length);
}
