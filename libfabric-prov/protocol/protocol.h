/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The calls of this folder, lowest file first. Each file explains its own protocol. */
#ifndef SEFA_FI_PROTOCOL_H
#define SEFA_FI_PROTOCOL_H

#include "protocol/slot.h"

struct envelope;
struct message;
struct posted_queue;
struct receive;

/* Returns 0, -FI_EAGAIN if there is no room, or why the operation's source cannot be read. */
int sfi_rdma_send_piece(struct peer *peer, struct job *job);
/* Makes what is left of a read or a write a job for the target's provider. False without memory. */
bool sfi_rdma_use_packets(struct job *job, uint16_t flags);

/* There is news of the peer, which its jobs may have waited for. */
static inline void outbox_wake(struct peer *peer)
{
	if (peer->jobs && !is_linked(&peer->blocked_link))
		list_append(&peer->endpoint->blocked, &peer->blocked_link);
}

/* Both do what they can at once, and keep a copy of the job if any is left. */
void sfi_outbox_request(struct peer *peer, struct job *job);
void sfi_outbox_reply(struct peer *peer, struct job *job);
/* Delivers a MESSAGE from host memory through the peer's ring, or returns false. */
bool sfi_outbox_send_at_once(struct peer *peer, struct header *header, const void *bytes,
			     size_t length);
/* For the rest of an operation that has begun: it goes before any fence that waits for that. */
void sfi_outbox_request_first(struct peer *peer, struct job *job);
/* Runs the jobs of the peers that have been woken. */
void sfi_outbox_resume(struct endpoint *endpoint);
/* Ends a message of which nothing has left, or returns -FI_ENOENT. */
int sfi_outbox_cancel(struct endpoint *endpoint, void *context);
/* Whether one packet would leave within the call, as a request or as a reply. */
bool sfi_outbox_is_clear(const struct peer *peer);
bool sfi_outbox_can_reply(const struct peer *peer);
/* If nothing holds the operation any more, sends its NOTICE or else completes it. */
void sfi_outbox_settle(struct operation *operation);
/* Drops the reference of a job or a slot to its operation, which may be NULL. */
void sfi_outbox_release(struct operation *operation);

void sfi_outbox_send_flags(struct peer *peer, uint16_t flags);
void sfi_outbox_send_receipt(struct peer *peer, uint8_t mark);
/* The RESET that a failed peer is owed must precede all else that we send, or take. */
void sfi_outbox_send_reset(struct peer *peer);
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

/* The final response to a request. The bytes need only last for the call. */
void sfi_response_send(struct peer *peer, const struct header *request, int err, const void *bytes,
		       size_t length);
/* Reports an error in one packet of a request whose final response is still to come. */
void sfi_response_send_nak(struct peer *peer, const struct header *request, int err);
void sfi_response_take(struct peer *peer, const struct packet *packet);

void sfi_target_take_immediate(struct endpoint *endpoint, uint64_t cookie, uint32_t data,
			       size_t length);
void sfi_target_take_notice(struct peer *peer, const struct packet *packet);
void sfi_target_take_write(struct peer *peer, const struct packet *packet);
void sfi_target_take_read(struct peer *peer, const struct packet *packet);
void sfi_target_take_atomic(struct peer *peer, const struct packet *packet);

/* A sender that has left this many pings unanswered counts as stopped. */
#define STOPPED_TICKS 2
/* The receiver's side. */
void sfi_rendezvous_start(struct receive *receive);
/* Gives a receive's turn to another for the same message, or returns false if it has begun. */
bool sfi_rendezvous_replace(struct receive *waiting, struct receive *receive);
/* Serves the receives that wait for the pin budget. */
void sfi_rendezvous_resume(struct endpoint *endpoint);
void sfi_rendezvous_take_write(struct endpoint *endpoint, uint64_t cookie, size_t length);
void sfi_rendezvous_take_data(struct peer *peer, const struct packet *packet);
void sfi_rendezvous_take_missed(struct peer *peer, const struct packet *packet);
/* For an RTS that has been matched already. */
void sfi_rendezvous_take_push(struct peer *peer, const struct packet *packet);
/* Whether a message has had its last CTS, so that its send can complete without us. */
bool sfi_rendezvous_is_finishing(const struct peer *peer);
/* Takes back what is pinned for a sender that has stopped. It will have to send DATA. */
void sfi_rendezvous_unpin(struct peer *peer);
void sfi_rendezvous_abandon(struct peer *peer, int err);
/* Fails the send of an RTS that will get no receive. */
void sfi_rendezvous_refuse(struct envelope *message);
/* The sender's. */
void sfi_rendezvous_take_cts(struct peer *peer, const struct packet *packet);
void sfi_rendezvous_take_pull(struct peer *peer, const struct packet *packet);
/* Sends the bytes of a short RTS without waiting for a CTS. */
void sfi_rendezvous_push(struct operation *operation);

/* Asks for the bytes of an unexpected RTS. False without memory. */
bool sfi_pull_start(struct message *message);
/* The receive has matched a message that has a pull, and completes when that ends. */
void sfi_pull_hand_over(struct message *message, struct receive *receive);
/* In place of sfi_receive_complete, for a receive that is_pull. */
void sfi_pull_end(struct receive *receive);

/* The receiver's side. The first notes a message that has been matched. */
void sfi_rtr_expect(struct endpoint *endpoint, const struct envelope *message);
/* While a peer is expected. The queue is for the kind of message that it sent. */
void sfi_rtr_offer(struct endpoint *endpoint, struct posted_queue *queue);
/* Ends the RTR that is out. Returns true if its receive is still posted. */
bool sfi_rtr_withdraw(struct endpoint *endpoint);

/* When no RTS can come from the peer for it. Our own RESET does not give up such an RTS. */
static inline void rtr_withdraw_from(struct peer *peer)
{
	if (peer->endpoint->own_rtr.cts && peer->endpoint->own_rtr.peer == peer)
		sfi_rtr_withdraw(peer->endpoint);
}

void sfi_rtr_tick(struct endpoint *endpoint);
/* For the first message since a receive failed_early. Refuses it, if it was that receive's. */
bool sfi_rtr_refuse_late(struct envelope *message, uint64_t id);
/* Takes the receive of the RTR that a message names, or else clears its FLAG_FOR_RTR. */
struct receive *sfi_rtr_find_answered(struct envelope *message, uint64_t id);
/* Another message has matched the RTR's receive. Takes that, if the message can use the range. */
bool sfi_rtr_take_crossing(struct endpoint *endpoint, const struct envelope *message);
/* The sender's. */
void sfi_rtr_take(struct peer *peer, const struct packet *packet);
/* Sends the RTS and its bytes, or returns false if no RTR allows that. */
bool sfi_rtr_answer(struct job *rts);
/* The receiver's device has refused a write for that RTR. */
void sfi_rtr_miss(struct operation *operation, uint64_t id);

/* NULL without memory. */
struct match *sfi_match_create(void);
void sfi_match_destroy(struct endpoint *endpoint);
/* Takes the receive over, unless it fails. Its envelope has tag, flags and peer. */
int sfi_match_post(struct receive *receive);
int sfi_match_cancel(struct endpoint *endpoint, void *context);
void sfi_match_take_message(struct peer *peer, const struct packet *packet);
void sfi_match_take_more(struct peer *peer, const struct packet *packet);
void sfi_match_take_push(struct peer *peer, const struct packet *packet);
/* Fails the receive that the next message from the peer, which may be NULL, could have matched. */
void sfi_match_report_loss(struct endpoint *endpoint, struct peer *peer, bool tagged);
/* While a long message is expected: sends an RTR, if it can and none is out. */
void sfi_match_offer_receive(struct endpoint *endpoint);
/* Ends the peer's messages that have begun to arrive. */
void sfi_match_abandon(struct peer *peer, int err);
/* The ids of its unmatched messages mean nothing now, so they get no CTS and no RESPONSE. */
void sfi_match_end_incarnation(struct peer *peer, int err);
void sfi_match_fail_posted(struct endpoint *endpoint, int err);

typedef void (*packet_handler)(struct peer *peer, const struct packet *packet);
/* Calls handle for each packet that is now next in order, and keeps one that is early. */
void sfi_inbox_take(struct peer *peer, const struct packet *packet, packet_handler handle);
/*
 * A gap will never be filled. Drops what waits behind it, and reports a loss for each kind of
 * message that was among that, or that a FLAG_LOST in flags names.
 */
void sfi_inbox_close_gap(struct peer *peer, uint16_t flags);
void sfi_inbox_discard(struct peer *peer);

#endif /* SEFA_FI_PROTOCOL_H */
