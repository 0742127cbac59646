/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Sending. Each peer has two queues of jobs: requests, which keep the application's order, and
 * replies, which pass them so that two peers never wait for each other. A job runs within the call
 * that submits it if it can, and otherwise from sfi_outbox_resume. Nothing here polls or receives.
 */
#ifndef SEFA_FI_OUTBOX_H
#define SEFA_FI_OUTBOX_H

#include "protocol/slot.h"

/* Both do what they can at once, and keep a copy of the job if any is left. */
void sfi_outbox_request(struct peer *peer, struct job *job);
void sfi_outbox_reply(struct peer *peer, struct job *job);
/* For the rest of an operation that has begun: it goes before any fence that waits for that. */
void sfi_outbox_request_first(struct peer *peer, struct job *job);
/* Runs the jobs that have waited. Whatever they wait for comes with an event of the channel. */
void sfi_outbox_resume(struct endpoint *endpoint);
/* Whether one packet would leave within the call, as a request or as a reply. */
bool sfi_outbox_is_clear(const struct peer *peer);
bool sfi_outbox_can_reply(const struct peer *peer);
/* If nothing holds the operation any more, sends its NOTICE or else completes it. */
void sfi_outbox_settle(struct operation *operation);
/* Drops the reference of a job or a slot to its operation, which may be NULL. */
void sfi_outbox_release(struct operation *operation);

void sfi_outbox_send_flags(struct peer *peer, uint16_t flags);
/* The RESET that a failed peer is owed must precede all else that we send, or take. */
void sfi_outbox_send_reset(struct peer *peer);
/*
 * Just before that, a copy that is long enough to use a receive. The short one needs room in the
 * peer's CQ instead, and a peer that does not poll may have run out of either.
 */
void sfi_outbox_send_spare_reset(struct peer *peer);
/*
 * The first tests that the peer's QP is there, and the second reads a service's address. Neither
 * needs the peer to poll. Each does nothing if one is under way, or if there is no room.
 */
void sfi_outbox_probe(struct peer *peer);
void sfi_outbox_lookup(struct peer *peer);

/*
 * Holds back all later requests, if the flags have FI_FENCE, until the earlier ones have completed.
 * Later packets are handled in order anyway. Later RDMA could pass a message that has reached only
 * the peer's device, so it also waits for the SYNCED that answers a SYNC.
 */
void sfi_outbox_fence(struct operation *operation, uint64_t flags);
void sfi_outbox_sync(struct peer *peer);
void sfi_outbox_take_sync(struct peer *peer, const struct packet *packet);
void sfi_outbox_take_synced(struct peer *peer, const struct packet *packet);

/* If a packet of this type begins a message, the peer's next RESET says that one was lost. */
void sfi_outbox_note_loss(struct peer *peer, const struct operation *operation,
			  enum packet_type type);
void sfi_outbox_drop_jobs(struct peer *peer, struct list *queue, int err, int device_status);

#endif /* SEFA_FI_OUTBOX_H */
