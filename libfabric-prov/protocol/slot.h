/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An operation is sent as jobs, and a job as work requests to the channel. A slot records one work
 * request until it has ended. An endpoint has a fixed number of them, which its peers share.
 */
#ifndef SEFA_FI_SLOT_H
#define SEFA_FI_SLOT_H

#include "state/copy.h"
#include "state/operation.h"

enum job_kind {
	JOB_PACKETS,
	JOB_WRITE, /* RDMA, by an application key */
	JOB_READ,
	JOB_CTS_WRITE, /* RDMA, by the rkey in a CTS */
	JOB_FENCE, /* waits for the operations before its own */
};

/* The bytes from offset to end of an operation's buffer, or one packet if there are none. */
struct job {
	struct link link;
	enum job_kind kind;
	bool bounce; /* RDMA through our own buffers, since the application's cannot be pinned */
	struct operation *operation; /* may be NULL */
	size_t offset, end;
	struct header header; /* of the next packet. RDMA uses key and address */
};

static inline struct buffer *job_local_buffer(const struct job *job)
{
	return job->kind == JOB_READ ? &job->operation->result : &job->operation->source;
}

enum slot_kind {
	SLOT_PACKET,
	SLOT_RDMA,
	SLOT_PROBE, /* an empty write, which the peer's device answers by itself */
	SLOT_LOOKUP, /* a read of a service's present address */
};

struct slot {
	struct link link; /* in the pool while free; a packet's is in its peer's in_flight */
	struct peer *peer; /* NULL if free */
	struct operation *operation; /* NULL unless it carries a part of one */
	char *buffer; /* NULL if the bytes are inline or the application's */
	uint32_t length;
	uint8_t kind;
	bool is_stale; /* its peer has been reset since, so its failure says nothing of the peer */

	/* A packet. */
	uint8_t type;
	bool has_ended; /* it waits only for those before it */
	uint64_t sequence;

	/* RDMA. */
	uint32_t pinned; /* bytes of the pin budget */
	bool in_place; /* the device uses the application's buffer */
	bool announces; /* its immediate stands for the operation's NOTICE */
	struct job piece; /* its part of the job, in case that has to be done again */
};

struct slot_pool {
	struct list free;
	unsigned int free_count;
	struct slot all[CHANNEL_DEPTH];
};

/* Visits the slots that a peer holds. The body may free them. */
#define for_each_slot_of(slot, owner)                                                              \
	for (struct slot *slot = (owner)->endpoint->slots->all;                                    \
	     (owner)->slots && slot < (owner)->endpoint->slots->all + CHANNEL_DEPTH; slot++)       \
		if (slot->peer == (owner))

/* NULL without memory. free releases it. */
struct slot_pool *sfi_slot_pool_create(void);

/* A peer gets at most half of what is left, so that one that is stuck cannot take it all. */
bool sfi_slot_is_within_share(const struct peer *peer, bool with_buffer);
/* For what must leave even if the peer has had its share. */
bool sfi_slot_is_left(const struct peer *peer, bool with_buffer);
struct slot *sfi_slot_take(struct peer *peer, enum slot_kind kind, bool with_buffer);
/* Charges the pin budget for the span until the slot is freed. */
void sfi_slot_pin(struct slot *slot, const struct span *span);
void sfi_slot_free_buffer(struct slot *slot);
/* The caller must still drop the slot's reference to its operation. */
void sfi_slot_free(struct slot *slot);

/* A work request to the slot's peer, on its buffer if it has one. */
struct work sfi_slot_work(struct slot *slot, enum ibv_wr_opcode opcode);
void sfi_slot_post(struct work work);

#endif /* SEFA_FI_SLOT_H */
