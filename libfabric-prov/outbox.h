/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Cuts what has to be sent into the device's requests, as fast as there is room for them. */
#ifndef SEFA_FI_OUTBOX_H
#define SEFA_FI_OUTBOX_H

#include "operation.h"
#include "port.h"

enum job_kind {
	JOB_PACKETS,
	JOB_WRITE, /* RDMA, by an application key */
	JOB_READ,
	JOB_GRANTED_WRITE, /* RDMA, by the rkey in a grant */
	JOB_FENCE, /* waits for the operations before its own */
};

/* The bytes from offset to end of an operation's buffer, or one packet if there are none. */
struct job {
	struct link link;
	enum job_kind kind;
	bool bounce; /* RDMA through our own buffers, since the application's cannot be pinned */
	struct operation *operation; /* may be NULL */
	size_t offset, end;
	/* Of the next packet. RDMA uses key and address, and reply_to for a grant. */
	struct header header;
};

/* Both do what they can at once, and keep a copy of the job if any is left. */
void outbox_request(struct peer *peer, struct job *job);
void outbox_reply(struct peer *peer, struct job *job);
void outbox_send_flags(struct peer *peer, uint16_t flags);
/* The reset that a failed peer is owed must precede all else that we send, or take. */
void outbox_send_reset(struct peer *peer);
/* Holds back all later requests, if the flags have FI_FENCE. */
void outbox_fence(struct operation *operation, uint64_t flags);

/* Whether one packet, or one short RDMA, would leave within the call. */
bool outbox_is_clear(const struct peer *peer);
bool outbox_can_reply(const struct peer *peer);

void outbox_resume(struct endpoint *endpoint);
void outbox_completed(struct slot *slot, enum ibv_wc_status status, uint32_t vendor_err);
void outbox_abandon(struct peer *peer, int err, int device_status);

#endif /* SEFA_FI_OUTBOX_H */
