/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The requests of one work queue that have not completed.
 *
 * Requests complete in any order, so each borrows an id that the NIC echoes.
 * Free ids wait in a ring that the poster takes from, under the queue's lock,
 * and the poller adds to, under the CQ's. Neither needs the other's lock.
 */
#ifndef SEFA_REQUESTS_H
#define SEFA_REQUESTS_H

#include "util.h"

struct sefa_request {
	uint64_t wr_id;
	uint32_t length; /* of a send-queue request */
	uint8_t opcode; /* likewise: enum ibv_wc_opcode */
	bool signalled;
	bool pending;
};

struct sefa_requests {
	struct sefa_request *by_id;
	uint16_t *free_ids;
	uint32_t capacity;
	uint32_t id_count; /* capacity, rounded up to a power of two */
	uint32_t taken;
	uint32_t released;
};

int sefa_requests_init(struct sefa_requests *requests, uint32_t capacity);
void sefa_requests_reset(struct sefa_requests *requests);
/* Doubles the capacity, which must be a power of two, into tables that init has made for that. */
void sefa_requests_grow(struct sefa_requests *requests, struct sefa_requests *larger);
void sefa_requests_free(struct sefa_requests *requests);

static inline bool sefa_requests_full(const struct sefa_requests *requests)
{
	return requests->taken - __atomic_load_n(&requests->released, __ATOMIC_ACQUIRE) >=
	       requests->capacity;
}

/* The queue must not be full. */
static inline uint16_t sefa_requests_take(struct sefa_requests *requests, uint64_t wr_id,
					  bool signalled)
{
	uint16_t id = requests->free_ids[requests->taken++ & (requests->id_count - 1)];

	requests->by_id[id] =
		(struct sefa_request){ .wr_id = wr_id, .signalled = signalled, .pending = true };
	return id;
}

/* Takes back the newest requests, which the NIC has not been told of. */
static inline void sefa_requests_rewind(struct sefa_requests *requests, uint32_t taken)
{
	while (requests->taken != taken) {
		uint16_t id = requests->free_ids[--requests->taken & (requests->id_count - 1)];

		requests->by_id[id].pending = false;
	}
}

/* Copies a request out and frees its id. False if no such request is pending. */
static inline bool sefa_requests_release(struct sefa_requests *requests, uint16_t id,
					 struct sefa_request *request)
{
	if (unlikely(id >= requests->id_count || !requests->by_id[id].pending))
		return false;
	*request = requests->by_id[id];
	requests->by_id[id].pending = false;
	requests->free_ids[requests->released & (requests->id_count - 1)] = id;
	__atomic_store_n(&requests->released, requests->released + 1, __ATOMIC_RELEASE);
	return true;
}

#endif /* SEFA_REQUESTS_H */
