/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An endpoint: one channel for all its traffic, as initiator and target alike. */
#ifndef SEFA_FI_ENDPOINT_H
#define SEFA_FI_ENDPOINT_H

#include "channel/neighbour.h"
#include "channel/pin.h"
#include "state/av.h"
#include "state/counter.h"
#include "state/cq.h"

#include <rdma/fi_endpoint.h>

enum role {
	ROLE_SEND,
	ROLE_RECV,
	ROLE_READ,
	ROLE_WRITE,
	ROLE_REMOTE_READ,
	ROLE_REMOTE_WRITE,
	ROLES
};

enum transfer {
	TRANSFER_MSG,
	TRANSFER_TAGGED,
	TRANSFER_RMA,
	TRANSFER_ATOMIC,
	TRANSFERS
};

/* The values of the options. api/options.c has their table. */
struct options {
	size_t min_multi_recv;
	size_t max_size[TRANSFERS];
	size_t inject_size[TRANSFERS];
	size_t rnr_retry;
	int peer_to_peer; /* FI_HMEM_P2P_* */
	bool cuda_permitted;
	bool shared_memory;
	bool device_rdma;
	bool emulated_atomics;
	bool receive_in_order;
	bool write_in_order;
	bool homogeneous_peers; /* there is no handshake to skip, so it changes nothing */
	bool unsolicited_writes;
};

struct direction {
	struct cq *cq; /* may be NULL */
	bool selective;
	uint64_t flags; /* for the calls that take none */
};

#define SLOT_BUCKETS 251 /* a prime, since a peer's address chooses one */

/* Each group of fields is under the name of the file that owns it. */
struct endpoint {
	/* api/endpoint.c */
	struct fid_ep fid;
	struct domain *domain;
	struct link link; /* in the domain, once enabled */
	struct av *av;
	struct link av_link;
	uint64_t caps;
	size_t queue_size;
	bool unreliable;
	bool follows_contexts; /* its caller would crash on an error entry without one */
	bool gets_descriptors; /* for all HMEM: its caller has FI_MR_HMEM */
	uint16_t service; /* 0 unless peers look it up */
	struct address address; /* of this incarnation, even for a service */
	struct options options;
	struct direction tx, rx;
	struct counter *counters[ROLES];
	struct channel *channel; /* NULL until fi_enable */

	struct pin_budget pin_budget; /* channel/pin.c */
	struct list peers; /* state/peer.c */

	/* state/operation.c */
	struct ids operations;
	size_t operation_count;
	size_t long_sends; /* of those with an id, the ones that may come to need pins */
	size_t copied; /* bytes that operations keep, and their own */
	int inject_error; /* the last, but for those of peers that had closed */

	/* protocol/outbox.c */
	struct list blocked; /* peers that have jobs, and may now be able to run them */
	uint64_t packets_sent;

	/* protocol/match.c */
	struct match *match;
	size_t unexpected_bytes;
	struct list pullable; /* short messages that wait at their senders for room here */

	/* protocol/slot.c */
	struct list slots[SLOT_BUCKETS]; /* by peer: all but those in a peer's in_flight */
	struct slot *spare_slot;
	unsigned int stalled_slots; /* of the peers that were stalled at the last tick */
	uint8_t buffer_ticks; /* for which no slot has taken a buffer or given one back */
	bool is_short; /* a slot has been refused since the outbox cleared this */

	/* protocol/rendezvous.c */
	struct ids open_cts;
	struct list needs_pins; /* receives whose next CTS waits for other peers' */

	/* protocol/rtr.c. Freeing a peer clears what names it. */
	struct {
		struct peer *peer; /* of the last long message, or NULL; counted with a cts */
		size_t length; /* of that message */
		bool tagged, is_old;
		struct cts *cts; /* once it has been sent an RTR, until the receive is matched */
		struct posted_queue *queue; /* where that receive is */
	} own_rtr;
	struct {
		struct peer *peer; /* or NULL */
		struct header header;
	} last_rtr; /* that has come */

	bool polls_for_pins; /* protocol/rdma.c: a job has waited so, in this run of progress */

	bool is_closing; /* progress/linger.c */

	/* progress/poll.c */
	bool reported_broken;
	unsigned int idle_polls; /* in a row, with a long transfer under way */

	struct neighbours neighbours; /* channel/neighbour.c */
};

static inline bool endpoint_is_full(const struct endpoint *endpoint)
{
	return endpoint->unexpected_bytes > sfi_settings.unexpected_size;
}

/* What room there is goes first to the messages that have waited for it. */
static inline bool endpoint_lacks_room(const struct endpoint *endpoint)
{
	return endpoint_is_full(endpoint) || endpoint->pullable.first;
}

/*
 * Another peer may never give its share of the pin budget back, so a wait for that ends by polling.
 * A thread that is asleep would not poll.
 */
static inline bool endpoint_may_poll_for_pins(const struct endpoint *endpoint, enum pin_use use,
					      size_t length, uint16_t *polls)
{
	return !endpoint->domain->sleepers &&
	       sfi_pin_is_worth_waiting(&endpoint->pin_budget, use, length, polls);
}

/* Starts the work that has been posted. If that breaks the channel, the tick ends the work. */
static inline void endpoint_submit(struct endpoint *endpoint)
{
	if (endpoint->channel->has_batch) {
		sfi_channel_submit(endpoint->channel);
		sfi_domain_schedule_tick(endpoint->domain);
	}
}

#endif /* SEFA_FI_ENDPOINT_H */
