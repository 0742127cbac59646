// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Each CPU alternates between receiving a GRO batch and sending a GSO batch. */
#include "pair.h"

#include <stdlib.h>

#define RING_PACKETS 1024
#define MOST_MARKS 1000

static struct host {
	struct packet *ring[RING_PACKETS]; /* received, from head to tail */
	u32 head, tail;
	struct packet *batch[SRD_BATCH_PACKETS]; /* being built */
	u32 batch_packets, batch_bytes;
	u64 free_at[MAX_PATHS]; /* of the paths to it */
} hosts[2];

struct network network;
struct cpu cpu;

struct fate path_enqueue(u32 to, u32 path, u32 size)
{
	u64 *free_at = &hosts[to].free_at[path];
	u64 start = max(*free_at, now), end = start + size * US / network.bytes_per_us;
	u64 queued = (start - now) * network.bytes_per_us / US;
	struct fate fate = { end + network.delay, queued + size > network.queue_bytes, false };

	if (network.has_ecn && queued > network.queue_bytes / 4)
		fate.is_marked = chance(MOST_MARKS * queued / network.queue_bytes - MOST_MARKS / 4);
	if (!fate.is_dropped)
		*free_at = end;
	return fate;
}

/* Returns when the CPU will be done with the batch. */
static u64 occupy(u32 index, u32 bytes, u64 kib_ns)
{
	u64 time = cpu.batch_ns + bytes * kib_ns / KIB;

	nics[index].is_busy = true;
	if (chance(cpu.stall_odds))
		time += random_below(cpu.stall_ns);
	return max(now, nics[index].interrupted_until) + time * 3 / 4 + random_below(time / 2);
}

static void transmit(u32 index)
{
	if (!nics[index].is_busy && nics[index].links[!index])
		link_transmit(nics[index].links[!index]);
}

static void received(void *argument, u64 count);

static void start_receiving(u32 index)
{
	struct host *host = &hosts[index];
	const struct packet *first = host->ring[host->head % RING_PACKETS];
	u32 count = 0, bytes = 0;

	if (nics[index].is_busy || host->head == host->tail)
		return;
	/* GRO joins waiting packets of one port and size. A shorter one ends the batch. */
	while (host->head + count != host->tail && bytes == count * first->size) {
		const struct packet *next = host->ring[(host->head + count) % RING_PACKETS];

		if (next->port != first->port || next->size > first->size ||
		    bytes + next->size > SRD_BATCH_BYTES || count == SRD_BATCH_PACKETS)
			break;
		bytes += next->size;
		count++;
	}
	schedule(occupy(index, bytes, cpu.receive_kib_ns), received, host, count);
}

static void received(void *argument, u64 count)
{
	struct host *host = argument;
	u32 index = host - hosts;

	while (count--)
		nic_receive(host->ring[host->head++ % RING_PACKETS]);
	nics[index].is_busy = false;
	transmit(index);
	start_receiving(index);
}

static void arrive(void *argument, u64 unused)
{
	struct packet *packet = argument;
	struct host *host = &hosts[packet->to];

	if (host->tail - host->head == RING_PACKETS) {
		free(packet);
		return;
	}
	host->ring[host->tail++ % RING_PACKETS] = packet;
	start_receiving(packet->to);
}

static void put_on_wire(struct packet *packet, bool is_lost)
{
	struct fate fate = { .is_dropped = true };
	u32 path = packet->port % network.paths;

	is_lost |= network.has_dead_path && packet->to && !path;
	if (!is_lost && !chance(network.packet_loss))
		fate = path_enqueue(packet->to, path, packet->size);
	packet->congested = fate.is_marked;
	if (fate.is_dropped)
		free(packet);
	else
		schedule(fate.arrives_at, arrive, packet, 0);
}

static void sent(void *argument, u64 unused)
{
	struct host *host = argument;
	bool is_lost = chance(network.batch_loss);
	u32 index = host - hosts;

	for (u32 i = 0; i < host->batch_packets; i++)
		put_on_wire(host->batch[i], is_lost);
	host->batch_packets = 0;
	host->batch_bytes = 0;
	nics[index].is_busy = false;
	start_receiving(index);
	transmit(index);
}

void network_send(struct packet *packet)
{
	struct host *host = &hosts[packet->from];

	/* A reply to a control packet is part of receiving that. */
	if (nics[packet->from].is_busy) {
		put_on_wire(packet, false);
		return;
	}
	host->batch[host->batch_packets++] = packet;
	host->batch_bytes += packet->size;
	if (!packet->more_follow)
		schedule(occupy(packet->from, host->batch_bytes, cpu.send_kib_ns), sent, host, 0);
}
