/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What one endpoint knows of one other, whether or not that is in the AV. A peer is freed only by
 * fi_av_remove, the tick or its endpoint's close, so no handler needs a reference to it.
 */
#ifndef SEFA_FI_PEER_H
#define SEFA_FI_PEER_H

#include "state/endpoint.h"

/* Each group of fields is under the names of the files that own it. */
struct peer {
	struct hash_node node; /* in the AV's peers */
	struct address address; /* a service's has the wants and secret of its incarnation */
	struct endpoint *endpoint;
	struct host *host;
	struct av_entry *entry; /* NULL if it is not in the AV */
	struct link link; /* in the endpoint */
	struct link watch_link; /* in the domain, while the tick has a reason to look */

	/* protocol/outbox.c */
	struct link blocked_link; /* in the endpoint, while it may be able to run a job */
	struct list requests; /* jobs, in the application's order */
	struct list replies; /* jobs that must not wait behind a fence */
	struct list in_flight; /* slots of packets, oldest first */
	uint64_t next_sequence;
	uint32_t jobs;
	uint16_t responses_due;
	uint8_t sync_number;
	bool is_full : 1; /* its last packet had FLAG_FULL */
	bool told_full : 1; /* our last one had */
	bool unsynced : 1; /* it may not have put all our messages in their buffers yet */
	bool needs_sync : 1; /* a fence has passed since, so RDMA must wait until it has */
	bool syncing : 1;
	bool probing : 1;
	bool looking_up : 1;
	bool returns_marks : 1; /* it has sent a RECEIPT, so it may have a long path's credit */

	struct list operations; /* state/operation.c: the application's, oldest first */

	/* protocol/inbox.c */
	struct list out_of_order; /* packets, by sequence */
	uint64_t expected;

	/* protocol/match.c, receive.c and rendezvous.c */
	struct envelope *arriving; /* an eager message that has begun */
	struct list needs_cts; /* receives that have yet to send their last CTS */
	struct list open_cts;
	uint32_t refs; /* from receives and messages */
	uint16_t excess; /* KiB of its unexpected messages that came when we had no room */

	/* progress/lookup.c. Work goes to qp_number and qkey, which only a service changes. */
	uint16_t qp_number;
	uint32_t qkey; /* 0 until an incarnation of the service is known */
	uint32_t former_qkey; /* of the incarnation before, whose late packets are dropped */
	uint16_t last_used; /* in milliseconds; 0 if no operation has followed the last lookup */

	uint8_t backlog; /* state/operation.c: its unfinished sends, in BACKLOG_UNITs */

	/* protocol/slot.c */
	uint8_t pinned_slots;
	uint16_t slots; /* those that are work requests under way */

	/* The calls on credit, below. */
	uint16_t charged; /* in CREDIT_UNITs; it wraps */
	uint8_t returned_mark;

	/* protocol/outbox.c, for rtr.c */
	uint8_t harmless_packets; /* so many of our latest outdate no RTR, at least */

	/* progress/nearby.c */
	uint8_t neighbour; /* its index among the endpoint's, plus 1; or 0 */
	uint8_t local_packets; /* from it by the device, while it had no ring to use */

	/* progress/recovery.c, keepalive.c and lookup.c */
	uint8_t reset_flags : 4; /* for the RESET that it is owed */
	uint8_t former_losses : 4; /* the same, for the former incarnation's dropped packets */
	uint8_t silent_ticks; /* wraps */
	uint8_t matching_ticks : 2; /* left until its last CTS or PULL no longer counts */
	uint8_t failed_early : 2; /* FLAG_LOST of a message whose receive failed before its RTS */
	uint8_t slot_ticks : 2; /* protocol/slot.c: for which none of its slots has ended */
	bool heard : 1; /* it has sent to us, and is not known to be gone */
	bool owes_reset : 1;
	bool resetting : 1; /* nothing else leaves until the RESET has arrived */
	bool seems_closed : 1; /* so its RESET goes only ahead of another packet */
	bool reset_timed_out : 1; /* and nothing has been heard from it since */
	bool just_failed : 1; /* and no operation has been started since */
	bool lost_packet : 1; /* for lack of memory, so the next tick fails the peer */
	bool needs_lookup : 1; /* no request leaves until the service has been looked up */
	bool doubts_incarnation : 1; /* the former one has spoken; a lookup says which is live */
};

uint64_t sfi_peer_hash(const struct hash_node *node);
struct peer *sfi_peer_find(const struct endpoint *endpoint, const struct address *address);
/* These two make the peer if need be. */
struct peer *sfi_peer_get(struct endpoint *endpoint, const struct address *address);
int sfi_peer_at(struct endpoint *endpoint, fi_addr_t index, struct peer **peer);
/* Whether it can be freed without any loss. */
bool sfi_peer_is_forgettable(const struct peer *peer);
/* It must have been abandoned, and nothing may refer to it. */
void sfi_peer_free(struct peer *peer);

/* The AV has gained or lost its address. */
void sfi_peer_attach(struct peer *peer, struct av_entry *entry);
void sfi_peer_detach(struct peer *peer);

/* Has the tick look at it, until sfi_peer_unwatch. */
void sfi_peer_watch(struct peer *peer);
void sfi_peer_unwatch(struct peer *peer);
/* There was no memory for a packet to or from it. */
void sfi_peer_lose_packet(struct peer *peer);

/* How work reaches it. */
static inline struct channel *peer_channel(const struct peer *peer)
{
	return peer->endpoint->channel;
}

/* Only if peer->neighbour is not 0. */
static inline struct neighbour *peer_neighbour(const struct peer *peer)
{
	return &peer->endpoint->neighbours.all[peer->neighbour - 1];
}

/* Closes its rings, if it has any. */
void sfi_peer_remove_neighbour(struct peer *peer);

/*
 * Credit. Each packet is charged its size in whole units, and there is a mark after every 256 KiB.
 * A peer may have 1 MiB whose marks have not come back, and more for a long path: what 16 Gb/s puts
 * into its round trip, up to 24 MiB in all. So one that does not poll is soon sent no more, and
 * its device has room for all that it was sent.
 */
#define CREDIT_UNIT 512
#define CREDIT_UNITS_PER_MARK 512
#define CREDIT_LEAST_MARKS 4
#define CREDIT_MOST_MARKS 96
#define CREDIT_MICROSECONDS_PER_MARK 128

static inline uint8_t peer_last_mark(const struct peer *peer)
{
	return peer->charged / CREDIT_UNITS_PER_MARK;
}

static inline unsigned int peer_marks_out(const struct peer *peer)
{
	return (uint8_t)(peer_last_mark(peer) - peer->returned_mark) % WIRE_MARKS;
}

/* In marks, for a peer that returns them. */
static inline unsigned int peer_full_credit(const struct peer *peer)
{
	return MIN(CREDIT_LEAST_MARKS + host_round_trip(peer->host) / CREDIT_MICROSECONDS_PER_MARK,
		   CREDIT_MOST_MARKS);
}

static inline bool peer_has_credit(const struct peer *peer)
{
	unsigned int out = peer_marks_out(peer);

	return out < CREDIT_LEAST_MARKS || (peer->returns_marks && out < peer_full_credit(peer));
}

/* Sends of eager size count in the backlog, rounded down to this, as far as its field goes. */
#define BACKLOG_UNIT (64 << 10)

/* True if another eager message would have to wait a round trip for credit. */
static inline bool peer_is_backlogged(const struct peer *peer)
{
	return peer->backlog * BACKLOG_UNIT >=
	       peer_full_credit(peer) * CREDIT_UNITS_PER_MARK * CREDIT_UNIT;
}

/* Returns true if that has reached a new mark. */
bool sfi_peer_charge(struct peer *peer, size_t size);
void sfi_peer_take_receipt(struct peer *peer, const struct packet *packet);

/* After a RESET in either direction, RECEIPTs may never come. */
static inline void peer_restore_credit(struct peer *peer)
{
	peer->returned_mark = peer_last_mark(peer);
	peer->returns_marks = false;
}

/* True if it is to keep the bytes of its messages. A peer that has few here is never asked to. */
static inline bool peer_must_wait(const struct peer *peer)
{
	return unlikely(peer->excess > MIN(256, sfi_settings.unexpected_size / 1024)) &&
	       endpoint_lacks_room(peer->endpoint);
}

/* True if we wait for something from it, and so must make sure that it lives. */
static inline bool peer_is_awaited(const struct peer *peer)
{
	return peer->operations.first || peer->out_of_order.first || peer->arriving ||
	       peer->open_cts.first || peer->syncing || peer->jobs ||
	       peer_marks_out(peer) >= CREDIT_LEAST_MARKS;
}

/* True if it is owed a RESET even when we have nothing else to send. */
static inline bool peer_must_be_told(const struct peer *peer)
{
	return peer->owes_reset && !peer->seems_closed;
}

static inline bool peer_is_service(const struct peer *peer)
{
	return peer->address.qkey == WIRE_SERVICE_QKEY && !peer->endpoint->unreliable;
}

static inline fi_addr_t peer_index(const struct peer *peer)
{
	return peer && peer->entry ? peer->entry->index : FI_ADDR_NOTAVAIL;
}

#endif /* SEFA_FI_PEER_H */
