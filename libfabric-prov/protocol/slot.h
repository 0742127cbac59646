/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * An operation is sent as jobs, and a job as work requests to the channel. A slot records one work
 * request until it has ended, or one packet that has joined another's.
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
	uint16_t pin_polls; /* for which its next piece has waited for the pin budget */
	struct operation *operation; /* may be NULL */
	size_t offset, end;
	struct header header; /* of the next packet. RDMA uses key and address */
};

static inline struct buffer *job_local_buffer(const struct job *job)
{
	return job->kind == JOB_READ ? job->operation->result : &job->operation->source;
}

/* Leaves the job's next bytes for the channel to copy, if they are many and lie together. */
static inline void job_offer_tail(const struct job *job, size_t length, struct work *work)
{
	const struct buffer *source;
	struct span span;

	if (length <= WIRE_MAX_PAYLOAD)
		return;
	source = &job->operation->source;
	span = buffer_span(source, job->offset, length);
	if (span.length == length && !buffer_part_is_hmem(source, span.part)) {
		work->tail = span.start;
		work->tail_length = length;
	}
}

enum slot_kind {
	SLOT_PACKET,
	SLOT_RDMA,
	SLOT_PROBE, /* an empty write, which the peer's device answers by itself */
	SLOT_LOOKUP, /* a read of a service's present address */
};

struct slot {
	struct link link; /* in its peer's in_flight, or else in its peer's bucket */
	struct peer *peer;
	struct operation *operation; /* NULL unless it carries a part of one */
	char *buffer; /* a pinned one of the channel's, or NULL */
	uint32_t length;
	uint8_t kind;
	bool is_request; /* it has not joined another */
	bool is_stale; /* its peer has been reset since, so its failure says nothing of the peer */

	/* A packet. */
	uint8_t type;
	bool has_ended; /* it waits only for those before it */
	uint64_t sequence;
	struct slot *next_joined; /* chains those that end with the first of them */

	/* RDMA. */
	uint32_t pinned; /* bytes of the pin budget */
	bool in_place; /* the device uses the application's buffer */
	bool announces; /* its immediate stands for the operation's NOTICE */
	struct job piece; /* its part of the job, in case that has to be done again */
};

/* Has its slots that are not in its in_flight. Peers share these, to keep a peer small. */
static inline struct list *slot_bucket_of(const struct peer *peer)
{
	return &peer->endpoint->slots[(uintptr_t)peer % SLOT_BUCKETS];
}

/* Visits those slots, oldest first. The body may free one. */
#define for_each_slot_of(slot, owner)                                                              \
	list_for_each (slot, slot_bucket_of(owner), struct slot, link)                             \
		if (slot->peer == (owner))

/* A work request to the peer, for the caller to finish. */
static inline struct work work_for(const struct peer *peer, enum ibv_wr_opcode opcode,
				   enum carrier carrier, size_t length)
{
	return (struct work){ .opcode = opcode,
			      .carrier = carrier,
			      .host = peer->host,
			      .qkey = peer->qkey,
			      .qp_number = peer->qp_number,
			      .length = length };
}

/*
 * Work requests to a host that is down last for minutes, so each peer leaves the others a third of
 * what is left of the channel's depth. Any peer may have a few, and the channel grows to allow
 * that.
 */
bool sfi_slot_is_within_share(const struct peer *peer);
/* Finds the stalled peers. They get no more than those few, and what they have no longer counts. */
void sfi_slot_tick(struct endpoint *endpoint);
/* Work requests that count against the channel's depth. */
unsigned int sfi_slot_count(const struct endpoint *endpoint);
/* Whether stalled peers seem to have the channel's buffers, so that to wait for one is no use. */
bool sfi_slot_buffers_are_stalled(const struct endpoint *endpoint);
/* NULL if there is no room. What is urgent may go beyond the peer's share. */
struct slot *sfi_slot_take(struct peer *peer, enum slot_kind kind, struct work *work, bool urgent);
/* Charges the pin budget for the span until the slot is freed. */
void sfi_slot_pin(struct slot *slot, const struct span *span);
void sfi_slot_post(struct slot *slot, const struct work *work);
/* Its work request has ended, but the slot is kept. */
void sfi_slot_end(struct slot *slot);
/* The caller must still drop the slot's reference to its operation. */
void sfi_slot_free(struct slot *slot);

#endif /* SEFA_FI_SLOT_H */
