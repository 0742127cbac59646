/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The transport: reliable, at most once, unordered, multipath.
 *
 * It has no I/O, clock, allocator or lock of its own. Its owner (the NIC, or
 * the simulator) serialises the calls on one connection, passes the time in
 * nanoseconds, and moves all payload itself, outside that lock if it likes.
 * Callbacks run inside the call that causes them and must not call back in.
 *
 * After any call on a connection the owner sends what srd_next_batch() gives,
 * and makes sure that srd_timeout() runs at srd_deadline().
 */
#ifndef SEFA_SRD_H
#define SEFA_SRD_H

#include "state.h"

#define SRD_NEVER (~0ULL)
#define SRD_MAX_HEADER 1024 /* of one packet; all of it precedes the payload */
#define SRD_MAX_CHUNKS 32 /* pieces of payload in one packet */
#define SRD_BATCH_BYTES 65000
#define SRD_BATCH_PACKETS 64
#define SRD_BATCH_PIECES 192
#define SRD_BATCH_HEADERS 4096
#define SRD_MAX_REPLY 64
/* Each path is a source port, and so an entry in every stateful firewall on the way. */
#define SRD_NR_PATHS 128
/* Two NICs have one connection for each stripe that is in use. */
#define SRD_NR_STRIPES 8
/* Give-up times, in seconds. 0 stands for the default, which is EFA's. */
#define SRD_DEFAULT_GIVE_UP_S 10u
#define SRD_MAX_GIVE_UP_S 86400u

enum srd_op {
	SRD_OP_SEND,
	SRD_OP_READ,
	SRD_OP_WRITE,
};

enum {
	SRD_HAS_IMM = 1 << 0,
	SRD_APP_KEY = 1 << 1,
	/* Cut the payload only where (phase + offset) is a multiple of 128. */
	SRD_ORDERED = 1 << 2,
	/* A send that is never resent, and completes once it has left. */
	SRD_UNRELIABLE = 1 << 3,
	/* The sender's QP takes writes with immediate without a receive. */
	SRD_UNSOLICITED = 1 << 4,
};

/* What a request asks of the responder. The transport carries most of it unread. */
struct srd_header {
	u64 addr; /* read, write */
	u64 key; /* read, write; 32 bits without SRD_APP_KEY */
	u32 length; /* at most 1 GiB; may be 0 */
	u32 imm;
	u32 qkey;
	u16 dest_qpn;
	u16 src_qpn;
	u8 op;
	u8 flags;
	u8 phase; /* the destination's address modulo 128 */
};

/* A request, or a read response. The owner embeds it, and fills in a request. */
struct srd_message {
	struct srd_header header;
	/* It fails after so long without progress. An unreliable send waits 10 s at most. */
	u32 give_up_s;
	/*
	 * When its QP and AH were made. It waits until the peer has answered a packet sent since
	 * then, so that it is never sent on a connection that the peer lost before.
	 */
	u64 peer_known_at;
	struct srd_message_state state;
};

/* An admitted message from the peer. The owner embeds it. */
struct srd_inbound {
	bool staged; /* placements do not reach its buffer; see srd_ops.unstage */
	struct srd_inbound_state state;
};

/* One peer. The owner embeds it. */
struct srd_conn {
	struct srd_conn_state state;
};

enum srd_event {
	SRD_EVENT_RETRANSMIT, /* one packet; amount is its payload */
	SRD_EVENT_TIMEOUT, /* a retransmission timeout */
	SRD_EVENT_UNRESPONSIVE, /* gave up on the peer */
	SRD_EVENT_IMPAIRED, /* dropped a path, or found an MTU black hole */
	SRD_EVENT_RESTARTED, /* the peer had lost its state */
	SRD_EVENT_ACK_DELAYED, /* to ride on a reply */
	SRD_EVENT_WINDOW_CUT,
	SRD_EVENT_PACED, /* data waits for the timer */
};

struct srd_ops {
	/* Zeroed memory, without sleeping. May fail. */
	void *(*alloc)(struct srd_conn *conn, size_t size);
	void (*free)(struct srd_conn *conn, void *memory);
	/* Unpredictable bits. */
	u64 (*random)(struct srd_conn *conn);
	/* A keyed hash that only this host can compute. data is 8-byte aligned. */
	u64 (*sign)(const struct srd_host *host, const void *data, size_t size);

	/*
	 * Decides once on each send or write, before any of it is placed.
	 * Returns NULL and sets *status to NAK it. A status of 0 then means
	 * "no memory just now", and the packet counts as lost.
	 */
	struct srd_inbound *(*admit)(struct srd_conn *conn, const struct srd_header *header,
				     u8 *status);
	/*
	 * For a staged message, once all of it is placed and before its last packet is
	 * acknowledged. Returns the status that fails it, or 0.
	 */
	u8 (*unstage)(struct srd_conn *conn, struct srd_inbound *inbound);
	/*
	 * Ends every admitted message, when none of its placements is open:
	 * all of it is in place, or it was abandoned or failed.
	 */
	void (*finish)(struct srd_conn *conn, struct srd_inbound *inbound, bool whole);
	/* As admit, for a read. The transport fills the response's header and sends it. */
	struct srd_message *(*admit_read)(struct srd_conn *conn, const struct srd_header *header,
					  u8 *status);
	/* Ends every request and response, once, when none of its placements is open. */
	void (*complete)(struct srd_conn *conn, struct srd_message *message, u8 status);
	void (*event)(struct srd_conn *conn, enum srd_event event, u32 amount);
};

/* What one NIC's connections share. It needs no lock. */
struct srd_host {
	const struct srd_ops *ops;
	u32 give_up_s; /* the longest that requests have; may change at any time */
};

/* An IPv6 or IPv4-mapped address. */
struct srd_address {
	u8 bytes[16];
};

/* A received UDP payload. The header must be a copy that cannot change. */
struct srd_packet {
	const u8 *header; /* the first header_size bytes, at any alignment */
	u32 header_size; /* what srd_header_size() gave */
	u32 size;
	bool congested; /* it carried ECN's CE mark */
};

/*
 * Bytes to copy from a packet to an admitted message, or to the buffer of a
 * read. The range lies within both. It is open until srd_placed().
 */
struct srd_placement {
	struct srd_inbound *inbound;
	struct srd_message *read; /* when inbound is NULL */
	u32 offset; /* in the message */
	u32 length; /* may be 0 */
	u32 from; /* in the packet; the owner may change it */
	u16 nr_coalesced; /* so many later packets each have the next length bytes, at from */
	u8 status; /* 0; the owner sets it to fail the message */
	struct srd_placement_state state;
};

/* A control packet that needs no connection. It is never longer than its cause. */
struct srd_reply {
	u32 size; /* 0 for none */
	u8 bytes[SRD_MAX_REPLY];
};

enum srd_verdict {
	SRD_ACCEPTED,
	SRD_CONNECT, /* from srd_screen(): make a connection and give it the packet */
	SRD_DROP_MALFORMED,
	SRD_DROP_VERSION,
	SRD_DROP_STRANGER, /* wrong connection id or cookie */
	SRD_DROP_DUPLICATE,
	SRD_DROP_WINDOW,
	SRD_DROP_NO_MEMORY,
};

/* Part of a batch: payload of a message, or (message == NULL) of its headers. */
struct srd_piece {
	struct srd_message *message;
	u32 offset;
	u16 length; /* not 0 */
	/*
	 * In a header, which then has one piece of payload: so many more packets follow this one.
	 * Each has the message's next bytes, and the header as srd_advance_header() leaves it.
	 */
	u16 repeats;
};

/*
 * A GSO batch. Packets for one source port, back to back: the pieces in order, cut every
 * segment_size bytes. Only the last packet may be shorter, and no piece
 * crosses a cut. A message named here stays uncompleted only until the next
 * call on the connection, so an owner that copies later takes a reference.
 */
struct srd_batch {
	u32 size;
	u16 segment_size;
	u16 nr_packets;
	u16 nr_pieces;
	u16 path; /* below SRD_NR_PATHS; the owner maps it to a source port */
	struct srd_piece pieces[SRD_BATCH_PIECES];
	u8 headers[SRD_BATCH_HEADERS];
};

struct srd_info {
	u64 rtt_ns; /* smoothed */
	u64 retransmits;
	u32 window_bytes;
	u32 packet_size;
	u32 paths; /* in use */
	u8 other_version; /* of the wire format, if the peer speaks another; or 0 */
	bool established;
	bool no_link; /* the peer's host has said that it has none at that address */
};

/* The length of a packet's header, from its first SRD_HEADER_PREFIX bytes; 0 if bad. */
#define SRD_HEADER_PREFIX 4
u32 srd_header_size(const u8 *prefix);

/* The stripe whose connection a packet is for, from its first SRD_STRIPE_PREFIX bytes. */
#define SRD_STRIPE_PREFIX 12
u32 srd_stripe_of(const u8 *header);
/* After SRD_CONNECT: can the caller do without the connection? */
bool srd_hello_is_optional(const u8 *header);

/* For a packet whose address and stripe have no connection. */
enum srd_verdict srd_screen(const struct srd_host *host, u64 now, const struct srd_address *peer,
			    const struct srd_packet *packet, struct srd_reply *reply);

/* For a packet to a local address that has no link, as opposed to one whose port is down. */
void srd_screen_no_link(const struct srd_packet *packet, struct srd_reply *reply);

void srd_conn_init(struct srd_conn *conn, const struct srd_host *host, u32 stripe, u64 now);
/* For one that is not established: says hello, though no request waits. Call it until it is. */
void srd_connect(struct srd_conn *conn, u64 now);
/* Completes and finishes everything, and frees all memory. No placement may be open. */
void srd_conn_close(struct srd_conn *conn, u8 status);
/* It has been idle for so long that it should be closed. */
bool srd_conn_expired(const struct srd_conn *conn, u64 now);
/* The packet that tells the peer that our link is going for good. It may be sent many times. */
void srd_goodbye(const struct srd_conn *conn, struct srd_reply *reply);
/* ICMP says that the peer's port is closed, and quotes this much of our UDP payload. */
void srd_port_unreachable(struct srd_conn *conn, u64 now, const u8 *quoted, u32 size);
/* A callback may make only these two calls. The first gives ns, or 0 before any is known. */
u32 srd_conn_min_rtt(const struct srd_conn *conn);
void srd_conn_info(const struct srd_conn *conn, struct srd_info *info);
/* The largest UDP payload that the route takes. Cheap if it has not changed. */
void srd_set_mtu(struct srd_conn *conn, u32 size);

/* Queues a request, in any state of the connection. Cannot fail. */
void srd_send(struct srd_conn *conn, struct srd_message *message, u64 now);
/*
 * Ends a request or read response early. It completes with this status at once, or as
 * its last open placement closes, and no later batch names it. The peer
 * abandons a request; for a response, it fails its read with the status.
 */
void srd_cancel(struct srd_conn *conn, struct srd_message *message, u8 status, u64 now);

/* A cheap test. If it is false, srd_next_batch() would do nothing. */
static inline bool srd_may_have_batch(const struct srd_conn *conn)
{
	const struct srd_conn_state *c = &conn->state;

	return !list_empty(&c->schedule.active) || !list_empty(&c->recovery.lost) ||
	       !list_empty(&c->out.departed) || c->acks.urgent || c->naks.confirm_owed ||
	       c->probe.wanted;
}

/* How many bytes may wait in the host's own queue. 0 while too few are in flight to matter. */
u32 srd_queue_limit(const struct srd_conn *conn);

/* While data is held, batches have only acks and probes. The owner must try again later. */
static inline void srd_hold_data(struct srd_conn *conn, bool held)
{
	conn->state.held = held;
}

static inline bool srd_is_established(const struct srd_conn *conn)
{
	return conn->state.handshake.peer_id;
}

/* Are requests queued or under way? */
static inline bool srd_has_requests(const struct srd_conn *conn)
{
	return !list_empty(&conn->state.out.pending);
}

/* It has been idle for a while, and has freed its memory. */
static inline bool srd_is_at_rest(const struct srd_conn *conn)
{
	return conn->state.trimmed;
}

/* Returns false if nothing may be sent now. */
bool srd_next_batch(struct srd_conn *conn, u64 now, struct srd_batch *batch);
/* Makes a header that repeats into that of the packet so many later. */
void srd_advance_header(u8 *header, u32 count);

/* Once the packet at head has been sent: returns the next one's header. end follows its pieces. */
static inline struct srd_piece *srd_next_packet(struct srd_batch *batch, struct srd_piece *head,
						struct srd_piece *end)
{
	if (!head->repeats)
		return end;
	head->repeats--;
	head[1].offset += head[1].length;
	srd_advance_header(batch->headers + head->offset, 1);
	return head;
}

/*
 * Takes one packet, and appends up to SRD_MAX_CHUNKS placements, in the order
 * of their bytes, at placements[*count]. Calls may come between it and
 * srd_placed(), which takes the placements of one or more whole packets.
 */
enum srd_verdict srd_receive(struct srd_conn *conn, u64 now, const struct srd_packet *packet,
			     struct srd_placement *placements, u32 *count,
			     struct srd_reply *reply);
/*
 * Later packets of a GRO batch can join a placement that they just continue. For these three calls,
 * leader and placement are those of the last srd_receive(), and no other call may come between.
 *
 * The first says how many may yet join. The second tests the one that comes after ahead others have
 * passed. It must have the leader's size and ECN mark. Its header is only compared, so it need not
 * be a copy. The third adds those that have passed.
 */
u32 srd_coalesce_limit(const struct srd_conn *conn, const struct srd_packet *leader,
		       const struct srd_placement *placement);
bool srd_may_coalesce(const struct srd_packet *leader, const struct srd_placement *placement,
		      const u8 *header, u32 ahead);
void srd_coalesce(struct srd_conn *conn, const struct srd_packet *leader,
		  struct srd_placement *placement, u32 count);
void srd_placed(struct srd_conn *conn, u64 now, const struct srd_placement *placements, u32 count);

/* It often moves later, and the timer need not follow: an early timeout does nothing. */
u64 srd_deadline(const struct srd_conn *conn);
/* How much later than that it may run. A timer set while it is loose must be set again after. */
u64 srd_timer_slack(const struct srd_conn *conn, u64 now, u64 deadline);
bool srd_timer_is_loose(const struct srd_conn *conn);
/* The timer was set to have run by set_for, which is no later than now. */
void srd_timeout(struct srd_conn *conn, u64 now, u64 set_for);

#endif /* SEFA_SRD_H */
