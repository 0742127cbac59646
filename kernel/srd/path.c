// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Which path each burst takes. A path is just a number that the network hashes.
 *
 * A path whose burst is acknowledged promptly gets one more burst; any other is
 * replaced by a random one. So load moves from the slow paths to the quick.
 */
#include "internal.h"

/* For so long after a path has lost a whole batch, only one new path in so many is random. */
#define CAUTIOUS_RTTS 32ULL
#define CAUTIOUS_ODDS 8

/* The generator's high bits are its best. */
static u32 draw_below(struct srd_paths *paths, u32 limit)
{
	paths->seed = paths->seed * 1664525 + 1013904223;
	return (u64)paths->seed * limit >> 32;
}

u16 srd_path_random(struct srd_paths *paths)
{
	return draw_below(paths, SRD_NR_PATHS);
}

void srd_paths_init(struct srd_paths *paths, u32 seed)
{
	*paths = (struct srd_paths){ .seed = seed };
	paths->current_path = srd_path_random(paths);
	paths->ack_path = paths->current_path;
}

/* An index in good[]. Age 1 is the latest entry. */
static u32 slot(const struct srd_paths *paths, u32 age)
{
	return (paths->head - age) % SRD_PATHS;
}

/* Sets current_path for the next batch. Returns the flags for its records. */
u8 srd_path_choose(struct srd_conn_state *c, u64 now)
{
	struct srd_paths *paths = &c->paths;
	u32 age = 0;

	if (srd_burst_has_room(c))
		return paths->is_new ? SRD_RECORD_NEW_PATH : 0;
	if (paths->nr_fresh)
		age = paths->nr_fresh--;
	else if (paths->nr_good && now < paths->cautious_until && draw_below(paths, CAUTIOUS_ODDS))
		age = 1 + draw_below(paths, paths->nr_good);
	paths->current_path = age ? paths->good[slot(paths, age)] : srd_path_random(paths);
	paths->is_new = !age;
	paths->burst_left = srd_burst(c);
	paths->unrated = true;
	return paths->is_new ? SRD_RECORD_NEW_PATH : 0;
}

/* Gives the path one more burst. */
void srd_path_trust(struct srd_paths *paths, u16 path)
{
	paths->good[slot(paths, 0)] = path;
	paths->head++;
	paths->nr_fresh = min(paths->nr_fresh + 1, SRD_PATHS);
	paths->nr_good = min(paths->nr_good + 1, SRD_PATHS);
}

void srd_path_acked(struct srd_conn_state *c, const struct srd_record *record, u32 rtt)
{
	if (rtt <= c->recovery.srtt + c->recovery.srtt / 4)
		srd_path_trust(&c->paths, record->path);
}

/* Returns true if the path was among the good ones. */
static bool forget(struct srd_paths *paths, u16 path)
{
	u32 nr_fresh = paths->nr_fresh;
	u32 nr_good = paths->nr_good;
	u32 age;

	paths->nr_fresh = 0;
	paths->nr_good = 0;
	for (age = 1; age <= nr_good; age++) {
		u16 other = paths->good[slot(paths, age)];

		if (other == path)
			continue;
		paths->good[slot(paths, ++paths->nr_good)] = other;
		paths->nr_fresh += age <= nr_fresh;
	}
	return paths->nr_good < nr_good;
}

void srd_path_lost(struct srd_conn_state *c, const struct srd_record *record, u64 now)
{
	struct srd_paths *paths = &c->paths;

	/* A path that delivered some of the packets is alive. */
	if (!record->packet_size || record->pending != srd_low_bits(record->count))
		return;
	if (record->path == paths->current_path)
		paths->burst_left = 0;
	paths->cautious_until = now + CAUTIOUS_RTTS * c->recovery.srtt;
	if (forget(paths, record->path))
		srd_report(c, SRD_EVENT_IMPAIRED, 1);
}

u32 srd_paths_in_use(const struct srd_paths *paths)
{
	u32 count = 0;
	u32 age, other;

	for (age = 1; age <= paths->nr_good; age++) {
		for (other = 1; other < age; other++)
			if (paths->good[slot(paths, other)] == paths->good[slot(paths, age)])
				break;
		count += other == age;
	}
	return max(count, 1u);
}
