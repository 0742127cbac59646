/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A queue of packets from one process to another, in a sealed memfd that only those two map.
 *
 * A record starts a cache line, with a word that is 0 until the writer swaps the packet's size in.
 * The reader may swap RING_ASLEEP in instead. Only one of the two succeeds, so a ring that is
 * asleep is empty and stays so: its reader may stop looking, or unmap it, and miss nothing.
 *
 * Either side may be hostile. Each keeps its own position, and checks each word that it reads.
 */
#ifndef SEFA_FI_RING_H
#define SEFA_FI_RING_H

#include "channel/channel.h"

#ifndef RING_SIZE /* the fuzzer's is smaller, so that it fills and wraps */
#define RING_SIZE (128u << 10)
#endif
#define RING_LINE 64u
#define RING_MAX_PACKET CHANNEL_BUFFER_SIZE
#define RING_ASLEEP UINT32_MAX

struct ring_record {
	uint32_t word;
	_Alignas(uint64_t) char packet[];
};

struct ring_memory {
	uint32_t consumed; /* the reader's position */
	/* A record does not wrap: it runs on past the end, and as much of the start is skipped. */
	_Alignas(2 * RING_LINE) char records[RING_SIZE + RING_MAX_PACKET + RING_LINE];
};

/* One side's view. Zeroed is closed. */
struct ring {
	struct ring_memory *memory;
	uint32_t position; /* of the next record, in bytes; it wraps */
	uint32_t consumed; /* the writer's copy */
};

/* Where the writer finds a ring: a descriptor of the reader's, with the token in its name. */
struct ring_name {
	uint64_t token;
	uint32_t pid;
	uint16_t fd;
};

/* For the reader, who closes name->fd once the writer has had its chance. It starts asleep. */
bool sfi_ring_create(struct ring *ring, struct ring_name *name);
/* For the writer. It fails unless the reader is of this user, and /proc shows its descriptors. */
bool sfi_ring_attach(struct ring *ring, const struct ring_name *name);
void sfi_ring_close(struct ring *ring);

static inline struct ring_record *ring_record_at(const struct ring *ring, uint32_t position)
{
	return (struct ring_record *)&ring->memory->records[position % RING_SIZE];
}

static inline uint32_t ring_position_after(const struct ring *ring, uint32_t size)
{
	return ring->position + roundup(sizeof(struct ring_record) + size, RING_LINE);
}

/* The next record's word. It is a packet's size only if it is from 1 to RING_MAX_PACKET. */
static inline uint32_t ring_peek(const struct ring *ring)
{
	return __atomic_load_n(&ring_record_at(ring, ring->position)->word, __ATOMIC_ACQUIRE);
}

/* Returns what the next record's word was. It has been replaced if that is from. */
static inline uint32_t ring_swap(const struct ring *ring, uint32_t from, uint32_t to)
{
	__atomic_compare_exchange_n(&ring_record_at(ring, ring->position)->word, &from, to, false,
				    __ATOMIC_RELEASE, __ATOMIC_RELAXED);
	return from;
}

/* Where to build a packet, or NULL if the ring is full or asleep. */
static inline void *ring_reserve(struct ring *ring, size_t size)
{
	/* The word of the record after it must be ours too. */
	uint32_t end = ring_position_after(ring, size) + RING_LINE;

	if (unlikely(end - ring->consumed > RING_SIZE))
		ring->consumed = __atomic_load_n(&ring->memory->consumed, __ATOMIC_ACQUIRE);
	if (size > RING_MAX_PACKET || end - ring->consumed > RING_SIZE || ring_peek(ring))
		return NULL;
	return ring_record_at(ring, ring->position)->packet;
}

/* False if the ring has gone to sleep since ring_reserve. */
static inline bool ring_publish(struct ring *ring, uint32_t size)
{
	uint32_t next = ring_position_after(ring, size);

	__atomic_store_n(&ring_record_at(ring, next)->word, 0, __ATOMIC_RELAXED);
	if (unlikely(ring_swap(ring, 0, size)))
		return false;
	ring->position = next;
	return true;
}

static inline void ring_consume(struct ring *ring, uint32_t size)
{
	ring->position = ring_position_after(ring, size);
	__atomic_store_n(&ring->memory->consumed, ring->position, __ATOMIC_RELEASE);
}

#endif /* SEFA_FI_RING_H */
