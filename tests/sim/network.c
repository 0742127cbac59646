// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Several paths to each NIC, each with a finite queue, and everything that goes wrong on them. */
#include "sim.h"

#include <stdlib.h>

#define LONGEST_DELAY (90 * SECOND)
#define MOST_CUTS 8

static struct path {
	u64 free_at;
	u64 dark_until;
} paths[MAX_NICS][MAX_PATHS];

/* By start. */
static struct cut {
	u32 from, to;
	u64 start, end;
	bool rejects;
} cuts[MOST_CUTS];
static u32 nr_cuts;

static void arrive(void *packet, u64 unused)
{
	nic_receive(packet);
}

static const struct cut *cut_for(const struct packet *packet)
{
	for (const struct cut *cut = cuts; cut < cuts + nr_cuts; cut++)
		if (cut->from == packet->from && cut->to == packet->to && cut->start <= now &&
		    now < cut->end)
			return cut;
	return NULL;
}

static bool is_lost(const struct packet *packet, struct path *path, u32 index)
{
	if (healed)
		return false;
	if (chance(scenario.burst_loss))
		path->dark_until = now + random_below(100 * MS >> random_below(12));
	if (now < path->dark_until)
		return true;
	return (scenario.dead_path && !index) ||
	       (scenario.black_hole && packet->size > scenario.black_hole) || chance(scenario.loss);
}

static void deliver(struct packet *packet, u64 time)
{
	if (!healed && chance(scenario.long_delay))
		time += random_below(LONGEST_DELAY >> random_below(16));
	schedule(time + random_below(scenario.jitter), arrive, packet, 0);
}

void network_send(struct packet *packet)
{
	u32 index = (packet->port * 0x9e3779b1u >> 16) % scenario.paths;
	struct path *path = &paths[packet->to][index];
	u64 queued = (max(path->free_at, now) - now) * scenario.bytes_per_us / US;
	const struct cut *cut = cut_for(packet);
	u64 time;

	check(packet->size <= scenario.mtu, "a packet of %u bytes would be fragmented",
	      packet->size);
	if (cut && cut->rejects && !packet->is_icmp) {
		send_icmp(packet);
		return;
	}
	if (cut || queued + packet->size > scenario.queue_bytes || is_lost(packet, path, index)) {
		free(packet);
		return;
	}
	packet->congested = queued > scenario.mark_bytes;
	path->free_at = max(path->free_at, now) + packet->size * US / scenario.bytes_per_us;
	time = path->free_at + scenario.delay + index * scenario.delay / 4;
	if (!healed && chance(scenario.duplication)) {
		size_t size = sizeof(*packet) + packet->size;

		deliver(memcpy(allocate(size), packet, size), time);
	}
	deliver(packet, time);
}

u64 network_longest_way(void)
{
	return 2 * scenario.delay + scenario.jitter +
	       scenario.queue_bytes * US / scenario.bytes_per_us;
}

void network_cut(u32 from, u32 to, u64 start, u64 duration, bool rejects)
{
	u32 at = nr_cuts++;

	check(at < MOST_CUTS, "too many cuts");
	for (; at && cuts[at - 1].start > start; at--)
		cuts[at] = cuts[at - 1];
	cuts[at] = (struct cut){ from, to, start, start + duration, rejects };
}

u64 network_time_cut(u32 one, u32 other, u64 start, u64 end)
{
	u64 total = 0;

	for (const struct cut *cut = cuts; cut < cuts + nr_cuts; cut++) {
		u64 from = max(cut->start, start), to = min(cut->end, end);

		if (from < to && ((cut->from == one && cut->to == other) ||
				  (cut->from == other && cut->to == one))) {
			total += to - from;
			start = to;
		}
	}
	return total;
}

bool network_has_rejected(u32 from, u32 to, u64 since)
{
	for (const struct cut *cut = cuts; cut < cuts + nr_cuts; cut++)
		if (cut->rejects && cut->from == from && cut->to == to && cut->start <= now &&
		    cut->end > since)
			return true;
	return false;
}

void network_start(void)
{
	memset(paths, 0, sizeof(paths));
	nr_cuts = 0;
}
