/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Cuts what has to be sent into the device's requests, as fast as there is room for them. */
#ifndef SEFA_FI_OUTBOX_H
#define SEFA_FI_OUTBOX_H

#include "channel/qp.h"
#include "state/operation.h"

enum job_kind {
	JOB_PACKETS,
	JOB_WRITE, /* RDMA, by an application key */
	JOB_READ,
	JOB_CTS_WRITE, /* RDMA, by the rkey in a grant */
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
/* For the rest of an operation that has begun: it goes before any fence that waits for that. */
void outbox_request_first(struct peer *peer, struct job *job);
void outbox_send_flags(struct peer *peer, uint16_t flags);
/* The reset that a failed peer is owed must precede all else that we send, or take. */
void outbox_send_reset(struct peer *peer);
/*
 * Just before that, a copy that is long enough to use a receive. The short one needs room in the
 * peer's CQ instead, and a peer that does not poll may have run out of either.
 */
void outbox_send_spare_reset(struct peer *peer);
/* Tests that the peer's QP is there, whether or not its process polls. */
void outbox_probe(struct peer *peer);

/*
 * Holds back all later requests, if the flags have FI_FENCE, until the earlier ones have completed.
 * Later packets are handled in order anyway. Later RDMA could pass a message that has reached only
 * the peer's device, so it also waits for the answer to a SYNC.
 */
void outbox_fence(struct operation *operation, uint64_t flags);
void outbox_sync(struct peer *peer);
void outbox_take_sync(struct peer *peer, const struct packet *packet);
void outbox_take_synced(struct peer *peer, const struct packet *packet);

/* Whether one packet would leave within the call. */
bool outbox_is_clear(const struct peer *peer);
bool outbox_can_reply(const struct peer *peer);

void outbox_resume(struct endpoint *endpoint);
void outbox_completed(struct slot *slot, enum ibv_wc_status status, uint32_t vendor_err);

/*
 * Makes the peer's slots stale, and fails the operations of its packets and granted writes. If err
 * is 0 they end as the device says instead, and still not ahead of an earlier packet.
 */
void inflight_disown(struct peer *peer, int err, int device_status);
void outbox_drop_jobs(struct peer *peer, struct list *queue, int err, int device_status);

#endif /* SEFA_FI_OUTBOX_H */
