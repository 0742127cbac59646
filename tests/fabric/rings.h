/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Looking at the provider's shared memory from outside. Everything is on host 1. */
#ifndef TESTS_RINGS_H
#define TESTS_RINGS_H

#include "side.h"

#include <sys/uio.h>

#define MOST_RINGS 512

/* The sends that the host's first device has made. */
uint64_t device_requests(void);
/* Sends messages, and says whether the later ones went past the device. */
bool uses_ring(struct side *from, struct side *to);
/* Counts this process's mappings of rings, and lists them unless found is NULL. */
int find_rings(struct iovec found[MOST_RINGS]);
/* One that this process keeps open for a neighbour to find, or -1. */
int offered_descriptor(void);

/* Forks a peer that sends each int back. It first calls isolate, which may be NULL. */
pid_t start_echo(struct side *side, void (*isolate)(void));
/* As uses_ring, for both directions. */
bool echo_uses_rings(struct side *side);

#endif /* TESTS_RINGS_H */
