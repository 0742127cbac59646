/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A neighbour is a peer on this host with which there is a ring, in either direction or both. A
 * ring is only a short cut: a packet that it does not take goes by the device, so nothing waits for
 * one. progress/nearby.c offers, reads and closes them.
 */
#ifndef SEFA_FI_NEIGHBOUR_H
#define SEFA_FI_NEIGHBOUR_H

#include "channel/ring.h"

#define MAX_NEIGHBOURS 128

struct neighbour {
	struct peer *peer; /* NULL if the entry is free */
	const uint32_t *watch; /* see sefadv_watch_qp(3) */

	struct ring out;
	uint32_t tested_at; /* the watch word, when a packet last went by the device */
	bool needs_device; /* for the next packet, whatever the watch word says */
	uint8_t out_idle; /* ticks since the last packet */

	uint8_t in_idle;
	uint8_t in_stuck; /* ticks for which the next record has been early */
	struct ring in;
	int offered_fd; /* of in, until that has been used; else -1 */
	struct link awake_link;
};

/* An endpoint's. They are its cost and not a peer's, which has only an index. Zeroed is empty. */
struct neighbours {
	struct list awake; /* those whose ring to us is polled */
	struct neighbour all[MAX_NEIGHBOURS];
};

/* NULL if the table is full. */
struct neighbour *sfi_neighbour_add(struct neighbours *table, struct peer *peer,
				    const uint32_t *watch);
void sfi_neighbour_remove(struct neighbours *table, struct neighbour *neighbour);
void sfi_neighbour_end_offer(struct neighbour *neighbour);

/* These three are for the ring to us. Sleeping fails if it holds a record. */
void sfi_neighbour_wake(struct neighbours *table, struct neighbour *neighbour);
bool sfi_neighbour_sleep(struct neighbours *table, struct neighbour *neighbour);
void sfi_neighbour_stop_reading(struct neighbours *table, struct neighbour *neighbour);

/*
 * A packet is about to go by the device. The caller uses the ring again only once that has arrived,
 * which shows that the neighbour's QP is there for as long as the watch word keeps this value.
 */
static inline void neighbour_use_device(struct neighbour *neighbour)
{
	neighbour->tested_at =
		__atomic_load_n(neighbour->watch, __ATOMIC_ACQUIRE) & ~SEFADV_WATCH_FAULTS;
	neighbour->needs_device = false;
}

/* Where to build a packet for ring_publish, or NULL if it must go by the device. */
static inline char *neighbour_reserve(struct neighbour *neighbour, size_t size)
{
	if (!neighbour->out.memory || neighbour->needs_device ||
	    __atomic_load_n(neighbour->watch, __ATOMIC_RELAXED) != neighbour->tested_at)
		return NULL;
	neighbour->out_idle = 0;
	return ring_reserve(&neighbour->out, size);
}

#endif /* SEFA_FI_NEIGHBOUR_H */
