// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Several paths to each NIC, each with a finite queue, and everything that goes wrong on them. */
#include "sim.h"

#include <stdlib.h>

#define LONGEST_DELAY (90 * SECOND)

static struct path {
	u64 free_at;
	u64 dark_until;
} paths[MAX_NICS][MAX_PATHS];

static bool cut[MAX_NICS][MAX_NICS];

static void arrive(void *packet, u64 unused)
{
	nic_receive(packet);
}

static bool is_lost(const struct packet *packet, struct path *path, u32 index)
{
	if (healed)
		return false;
	if (chance(scenario.burst_loss))
		path->dark_until = now + random_below(100 * MS >> random_below(12));
	if (now < path->dark_until)
		return true;
	return cut[packet->from][packet->to] || (scenario.dead_path && !index) ||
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
	u64 time;

	check(packet->size <= scenario.mtu, "a packet of %u bytes would be fragmented",
	      packet->size);
	if (queued + packet->size > scenario.queue_bytes || is_lost(packet, path, index)) {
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

static void set_cut(void *direction, u64 value)
{
	*(bool *)direction = value;
}

static void restart(void *nic, u64 unused)
{
	nic_restart(nic);
}

static void heal(void *unused, u64 value)
{
	healed = true;
}

void network_start(void)
{
	memset(paths, 0, sizeof(paths));
	memset(cut, 0, sizeof(cut));
	for (int i = 0; i < 4; i++) {
		u32 from = random_below(scenario.nics), to = random_below(scenario.nics);
		u64 time = now + random_below(scenario.span);

		if (scenario.partitions) {
			schedule(time, set_cut, &cut[from][to], true);
			schedule(time + random_below(30 * SECOND >> random_below(12)), set_cut,
				 &cut[from][to], false);
		}
		if (scenario.restarts)
			schedule(now + random_below(scenario.span), restart, &nics[to], 0);
	}
	/* Late enough that the last requests have to get through the faults by themselves. */
	schedule(now + scenario.span + 30 * SECOND, heal, NULL, 0);
}
