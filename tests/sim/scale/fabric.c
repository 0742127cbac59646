// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "fabric.h"

#include <stdlib.h>

/* As Linux's default qdisc, in jumbo frames. */
#define HOST_QUEUE_BYTES (1000 * 9000)
#define PICOSECONDS 1000

enum hop {
	HOST_TO_LEAF,
	LEAF_TO_SPINE,
	SPINE_TO_LEAF,
	LEAF_TO_HOST,
	HOPS
};

struct fabric fabric;
/* When each port will have sent all that it holds, in picoseconds. A hop has one for each host. */
static u64 *free_at;

static u32 leaf_of(u32 host)
{
	return host / fabric.leaf_size;
}

static u32 spine_of(const struct packet *packet)
{
	u64 hash = ((u64)packet->from << 40 | (u64)packet->to << 16 | packet->port);

	hash *= 0x9e3779b97f4a7c15;
	return ((hash ^ hash >> 29) * 0xbf58476d1ce4e5b9 >> 32) % fabric.leaf_size;
}

static u64 *port_of(const struct packet *packet, enum hop hop)
{
	u32 index = hop < SPINE_TO_LEAF ? packet->from : packet->to;

	if (hop == LEAF_TO_SPINE || hop == SPINE_TO_LEAF)
		index = leaf_of(index) * fabric.leaf_size + spine_of(packet);
	return &free_at[hop * fabric.hosts + index];
}

static u64 time_for(u64 bytes)
{
	return bytes * 8 * PICOSECONDS / fabric.gigabits;
}

static void forward(void *argument, u64 hop)
{
	struct packet *packet = argument;
	bool is_near = leaf_of(packet->from) == leaf_of(packet->to);
	u64 size = packet->size + FRAME_OVERHEAD, start, queued, *port;

	if (hop == HOPS) {
		nic_receive(packet);
		return;
	}
	port = port_of(packet, hop);
	start = max(*port, now * PICOSECONDS);
	queued = (start - now * PICOSECONDS) * fabric.gigabits / 8 / PICOSECONDS;
	if (queued + size > (hop == HOST_TO_LEAF ? HOST_QUEUE_BYTES : fabric.queue_bytes)) {
		free(packet);
		return;
	}
	packet->congested |= hop != HOST_TO_LEAF && fabric.mark_bytes && queued > fabric.mark_bytes;
	*port = start + time_for(size);
	/* As under fq_codel, a bare ack waits for one of its host's frames at most. */
	if (hop == HOST_TO_LEAF && packet->size == srd_header_size(packet->bytes))
		start = min(start, now * PICOSECONDS + time_for(random_below(scenario.mtu)));
	schedule((start + time_for(size)) / PICOSECONDS + ROUND_TRIP / 2 / (is_near ? 2 : HOPS),
		 forward, packet, is_near && hop == HOST_TO_LEAF ? LEAF_TO_HOST : hop + 1);
}

void network_send(struct packet *packet)
{
	forward(packet, HOST_TO_LEAF);
}

void network_start(void)
{
	free_at = allocate((size_t)HOPS * fabric.hosts * sizeof(*free_at));
}
