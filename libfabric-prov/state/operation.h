/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Something that an endpoint has to send: a message, an RMA, an atomic, or the answer to one. */
#ifndef SEFA_FI_OPERATION_H
#define SEFA_FI_OPERATION_H

#include "base/buffer.h"
#include "state/peer.h"

struct operation {
	struct link link; /* in the peer's operations, unless it is an answer */
	struct peer *peer;
	void *context;
	uint64_t flags; /* for the completion; 0 for an answer */
	bool reports_success;
	bool is_injected; /* so closing waits for it */
	bool is_silent; /* from an inject call, which has no context */
	uint64_t sequence; /* of its first packet; the highest number until then */
	uint64_t id; /* 0 until a reply is awaited */

	/* It ends when both are 0. */
	uint32_t refs; /* its starter, its jobs and its slots */
	uint32_t awaited; /* replies */
	uint32_t responses_due; /* of those, the ones that the peer gives without being matched */
	uint16_t pieces; /* of RDMA, under way */

	int err;
	int device_status;
	bool is_rts; /* and its last grant has yet to come */
	bool needs_notice;
	uint16_t notice_flags;
	uint32_t data;
	uint64_t key;

	struct buffer source;
	struct buffer result;
	uint32_t lkeys[IOV_LIMIT]; /* for the parts of whichever of the two RDMA uses */
	void *copy; /* owned; the source, if that had to outlast the call */
};

/* A call that transmits. */
struct request {
	fi_addr_t destination;
	void *context;
	uint64_t kind; /* the completion's flags */
	uint64_t flags;
	bool silent; /* one of the inject calls */
};

/* With the domain's lock. Gives -FI_EAGAIN if the peer has no room for the request. */
int operation_start(struct endpoint *endpoint, const struct request *request,
		    struct operation **operation);
/* Lets go of it, and has the device start unless more is to come. Returns err. */
int operation_launch(struct operation *operation, const struct request *request, int err);
/* Answers one of the peer's operations. The bytes need only last for the call. */
void response_send(struct peer *peer, const struct header *request, int err, const void *bytes,
		   size_t length);
/* Tells it of an error in an operation that has yet to be answered. */
void response_send_nak(struct peer *peer, const struct header *request, int err);
/* The peer has dropped a message whose send may have completed long ago. */
void operation_report_dropped(struct peer *peer);

void operation_set_lkeys(struct operation *operation, const struct buffer *buffer,
			 void **descriptors);
int operation_copy_source(struct operation *operation);
/* Gives it an id, for the peer to reply to. */
int operation_assign_id(struct operation *operation);
/* NULL unless the peer owes this operation a reply. */
struct operation *operation_awaiting(struct peer *peer, uint64_t id);
void response_take(struct peer *peer, const struct packet *packet);

void operation_fail(struct operation *operation, int err, int device_status);
void operation_release(struct operation *operation);
/* Stops waiting for replies to it. */
void operation_abandon(struct operation *operation, int err, int device_status);
/* The same for those whose sequence is at most last. */
void operation_abandon_up_to(struct peer *peer, uint64_t last, int err, int device_status);

#endif /* SEFA_FI_OPERATION_H */
