/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What one endpoint knows of one other, whether or not that is in the AV. */
#ifndef SEFA_FI_PEER_H
#define SEFA_FI_PEER_H

#include "state/av.h"

struct peer {
	struct hash_node node; /* in the AV's peers */
	struct address address; /* a service's has the wishes and secret of its present life */
	struct endpoint *endpoint;
	struct host *host;
	struct av_entry *entry; /* NULL if it is not in the AV */
	struct link link; /* in the endpoint */
	struct link watch_link; /* in the domain, while the tick has a reason to look */

	/* outbox.c */
	struct link blocked_link; /* in the endpoint, while it has jobs */
	struct list requests; /* jobs, in the application's order */
	struct list replies; /* jobs that must not wait behind a fence */
	struct list in_flight; /* slots of packets, oldest first */
	uint64_t next_sequence;
	uint32_t jobs;
	uint16_t slots, buffers;
	uint16_t pinned_slots;
	uint16_t reset_flags; /* for the RESET that it is owed */
	uint8_t sync_number;

	/* operation.c */
	uint16_t responses_due;
	struct list operations; /* the application's, oldest first */

	/* inbox.c */
	struct list out_of_order; /* packets, by sequence */
	uint64_t expected;

	/* match.c and rendezvous.c */
	struct envelope *arriving; /* a message that has begun */
	struct list needs_cts; /* receives that need more grants */
	struct list open_cts;
	uint32_t refs; /* from receives and messages */

	/* Where requests go: to its address, unless it is a service, whose every life has its own.
	 */
	uint32_t qkey; /* 0 until a life of the service is known */
	uint32_t former_qkey; /* of the life before, whose late packets are dropped */
	uint16_t qp_number;
	uint16_t last_used; /* see lookup.c */
	uint16_t former_losses; /* what dropping those packets has lost, as a RESET's flags */

	uint8_t silent_ticks; /* wraps */
	bool heard : 1; /* so it has a stream to us, and may be alive */
	bool is_full : 1; /* it wants offers */
	bool told_full : 1;
	bool owes_reset : 1;
	bool seems_closed : 1; /* so it seems gone, and the RESET goes only ahead of another packet
				*/
	bool resetting : 1; /* nothing else leaves until the RESET has arrived */
	bool just_failed : 1; /* and no inject has been let in since, to be told so */
	bool lost_packet : 1; /* for lack of memory, so the next tick fails it */
	bool probing : 1;
	bool needs_lookup : 1; /* no request leaves until the service has been looked up */
	bool looking_up : 1;
	bool doubts_incarnation : 1; /* the former life has spoken, and a lookup must say which is
					live */
	bool unsynced : 1; /* it may not have put all our messages in their buffers yet */
	bool needs_sync : 1; /* a fence has passed since, so RDMA must wait until it has */
	bool syncing : 1;
};

uint64_t peer_hash(const struct hash_node *node);
struct peer *peer_find(const struct endpoint *endpoint, const struct address *address);
/* These two make the peer if need be, and give NULL if they cannot. */
struct peer *peer_get(struct endpoint *endpoint, const struct address *address);
struct peer *peer_at(struct endpoint *endpoint, fi_addr_t index);
/* It must have been abandoned, and nothing may refer to it. */
void peer_free(struct peer *peer);

/* The AV has gained or lost its address. */
void peer_attach(struct peer *peer, struct av_entry *entry);
void peer_detach(struct peer *peer);

/* We wait for something from it, so the tick must make sure that it lives. */
void peer_watch(struct peer *peer);
void keepalive_check(struct peer *peer);
/* Ends all that waits for it with an error. */
void recovery_abandon_peer(struct peer *peer, int err, int device_status);
/* Abandons it, and has it do the same unless err is FI_ECONNREFUSED, which means that it is gone.
 */
void recovery_fail_peer(struct peer *peer, int err, int device_status);
/* The endpoint that had its address has closed. A service may come back as another. */
void recovery_end_incarnation(struct peer *peer, int err, int device_status);
void recovery_take_reset(struct peer *peer, const struct packet *packet);
void peer_lose_packet(struct peer *peer);

/* True if it is waited for, and so is pinged. */
static inline bool peer_is_awaited(const struct peer *peer)
{
	return peer->operations.first || peer->out_of_order.first || peer->arriving ||
	       peer->open_cts.first || peer->syncing;
}

static inline fi_addr_t peer_index(const struct peer *peer)
{
	return peer && peer->entry ? peer->entry->index : FI_ADDR_NOTAVAIL;
}

#endif /* SEFA_FI_PEER_H */
