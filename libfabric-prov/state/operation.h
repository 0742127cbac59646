/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Something that an endpoint sends: a message, an RMA, an atomic, or the response to one. */
#ifndef SEFA_FI_OPERATION_H
#define SEFA_FI_OPERATION_H

#include "state/peer.h"

/* The sequence of an operation of which no packet has left. */
#define NOT_SENT UINT64_MAX

struct operation {
	struct link link; /* in the peer's operations, unless it is a response */
	struct peer *peer;
	void *context;
	uint32_t flags; /* for the completion; 0 for a response */
	bool reports_success : 1;
	bool is_injected : 1; /* so closing waits for it */
	bool is_silent : 1; /* from an inject call, which has no context */
	bool owns_source : 1; /* a copy, since it had to outlast the call */
	bool answers_rtr : 1; /* it is being written for an RTR, which has not been refused */
	bool is_eager_size : 1; /* a send that need not wait for a match, even as an RTS */
	bool is_rts; /* it goes by rendezvous, and its last CTS has yet to come */
	uint8_t backlog; /* its part of the peer's */
	uint64_t sequence; /* of its first packet */
	uint64_t id; /* 0 until a reply is awaited */

	/* It ends when refs and awaited are 0: whoever lowers either calls sfi_outbox_settle. */
	uint32_t refs; /* its jobs and its slots */
	uint32_t awaited; /* replies: RESPONSEs, and the last CTS */
	uint16_t responses_due; /* of those, the ones for RMA and atomics */
	uint16_t pieces; /* of RDMA, under way */

	int err;
	uint8_t device_status;

	/* For the NOTICE that tells the target of an RMA that it has happened. */
	bool needs_notice;
	uint16_t notice_flags;
	uint32_t data;
	uint64_t key;

	struct buffer source;
	uint32_t lkeys[IOV_LIMIT]; /* for the parts of whichever of the two RDMA uses */
	struct buffer result[]; /* only with FI_READ or FI_ATOMIC */
};

static inline bool operation_has_result(uint64_t flags)
{
	return flags & (FI_READ | FI_ATOMIC);
}

/* NULL without memory. */
struct operation *sfi_operation_create(struct peer *peer, uint64_t flags);
/* The first reports it to the CQ and the counter. Both free it. */
void sfi_operation_complete(struct operation *operation);
void sfi_operation_free(struct operation *operation);
/* The peer has dropped a message whose send may have completed long ago. */
void sfi_operation_report_dropped(struct peer *peer);

void sfi_operation_set_lkeys(struct operation *operation, const struct buffer *buffer,
			     void **descriptors);
/* Gives it a source of its own, for the caller to fill. NULL without memory. */
char *sfi_operation_allocate_source(struct operation *operation, size_t length);
int sfi_operation_copy_source(struct operation *operation);
void sfi_operation_join_backlog(struct operation *operation);
/* Gives it an id, for the peer to reply to. */
int sfi_operation_assign_id(struct operation *operation);
/* The operation that a reply from this peer names, or NULL. */
struct operation *sfi_operation_find(struct peer *peer, uint64_t id);

/* Records its first error. 0 is none. */
void sfi_operation_fail(struct operation *operation, int err, int device_status);
/* Stops waiting for replies to it. Only for a message may err be 0. */
void sfi_operation_abandon(struct operation *operation, int err, int device_status);
/* The same for each that awaits a reply, and whose sequence is at most last. */
void sfi_operation_abandon_up_to(struct peer *peer, uint64_t last, int err, int device_status);

#endif /* SEFA_FI_OPERATION_H */
