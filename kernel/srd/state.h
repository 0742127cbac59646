/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The transport's private state. It is visible only so that its owner can embed it. */
#ifndef SEFA_SRD_STATE_H
#define SEFA_SRD_STATE_H

#include <asm/byteorder.h>
#include <linux/bitops.h>
#include <linux/kernel.h>
#include <linux/list.h>
#include <linux/math64.h>
#include <linux/overflow.h>
#include <linux/string.h>
#include <linux/time64.h>
#include <linux/types.h>

#define SRD_ACK_RANGES 64
#define SRD_TABLE_INLINE 4
#define SRD_NAKS_INLINE 4
#define SRD_SEEN_WORDS 128
#define SRD_PATHS 32

struct srd_host;

struct srd_range {
	u64 start;
	u64 end;
};

/* Ascending, and no two touch. */
struct srd_ranges {
	u32 count;
	u32 capacity;
	struct srd_range *at;
};

struct srd_entry {
	struct hlist_node node;
	u32 id;
};

struct srd_table {
	struct hlist_head *buckets;
	u32 mask;
	u32 salt;
	u32 count;
	struct hlist_head first_buckets[SRD_TABLE_INLINE];
};

/* Which bytes of a message have been given out for placement. */
struct srd_assembly {
	struct srd_ranges *ahead; /* ranges beyond filled; NULL if none */
	struct srd_assembly *next_closed; /* a list that only srd_placed() uses */
	u32 length;
	u32 filled; /* every byte before this offset */
	u32 open; /* placements */
	u8 status; /* not 0 once it has failed */
	bool is_read;
};

struct srd_inbound_state {
	struct srd_entry entry; /* unhashed once it only waits for its placements */
	struct srd_assembly assembly;
	bool unreliable;
};

struct srd_message_state {
	struct list_head link; /* in a lane of its flow, or in departed */
	struct list_head unacked_link;
	struct list_head pending_link;
	struct srd_entry entry; /* hashed once it has an id */
	struct hlist_head records;
	struct srd_flow *flow; /* NULL once it has ended */
	struct srd_assembly assembly; /* a read's */
	u64 posted_at;
	u32 sent; /* bytes that have left at least once */
	u8 kind; /* of its next chunk */
};

struct srd_placement_state {
	u64 number; /* of the packet */
	u32 epoch;
	u8 flags;
};

enum srd_lane {
	SRD_LANE_SHORT,
	SRD_LANE_LONG,
	SRD_LANE_READS,
	SRD_LANES,
};

/* The messages of one QP, or the read responses to one of the peer's QPs. */
struct srd_flow {
	struct srd_entry entry;
	struct list_head link; /* in active, blocked or spare; or in none */
	struct list_head lanes[SRD_LANES];
	u32 messages; /* that have not ended */
	u32 reads; /* of those, the reads that have left */
	u32 used; /* bytes sent in its current turn */
	u8 lane; /* the one to try first */
};

struct srd_schedule {
	struct srd_table flows;
	struct list_head active;
	struct list_head blocked; /* waiting for the lease, or a limit on open messages */
	struct list_head spare;
	struct srd_flow shared; /* for when no flow can be allocated */
};

struct srd_outbound {
	struct srd_table requests;
	struct srd_table responses;
	struct list_head pending; /* requests that have not ended, oldest first */
	struct list_head unacked; /* requests with no packet acknowledged, by id */
	struct list_head departed; /* unreliable sends that the last batch ended */
	u64 review_at; /* no pending request can be due to fail before this */
	u32 messages; /* that have not ended */
	u32 reads; /* that have left */
	u32 next_id;
};

struct srd_pool {
	struct hlist_head spare;
	u32 nr_spare;
	u32 nr_used;
};

struct srd_recovery {
	struct list_head sent; /* records, by number */
	struct list_head lost; /* records to send again */
	u64 next_number;
	u64 top_acked; /* 1 + the highest number acknowledged */
	u64 outage_end; /* packets before this number were sent before the last outage ended */
	u64 progress_at; /* give-up times count from here */
	u64 loss_at; /* when the next packet is due to be marked lost */
	/* One packet that was marked lost. An ack for it shows that the loss was spurious. */
	u64 suspect;
	u64 suspect_sent_at;
	u64 suspect_until; /* when to stop watching for that; 0 if the ack has come */
	u32 in_flight; /* bytes */
	u32 srtt;
	u32 latest_rtt;
	u32 reo_wnd; /* time allowed for reordering, beyond a quarter of srtt */
	u16 marks; /* the peer's count, as last reported */
};

struct srd_probe {
	u64 quiet_since; /* the probe timeout (PTO) runs from here */
	u64 first_pto_at;
	u64 number;
	u64 sent_at; /* 0 once answered */
	u16 path;
	u8 pto_count; /* probes in a row with no answer */
	bool wanted;
};

/* What the acks have shown of one window's flight. */
struct srd_round {
	u64 end; /* the ack of this packet ends it */
	u32 rtt; /* the least */
	u32 acked, lost; /* bytes */
	u32 packets, marks; /* acknowledged, and those of them with ECN's CE mark */
	bool window_limited;
	bool reordered;
};

struct srd_congestion {
	struct srd_round round;
	u64 recovery_end; /* packets before this number were sent before the last cut */
	u64 min_rtt_at; /* when next_min_rtt was started */
	u64 paced_until; /* no data leaves before this */
	u32 pace; /* nanoseconds for each KiB; 0 for no pacing */
	u32 min_rtt;
	u32 next_min_rtt;
	u32 window;
	u32 undo_window; /* before the last cut, if that was for loss; or 0 */
	u32 burst;
	u32 burst_limit; /* low after ECN marks */
	u32 overflows; /* times that a queue has marked or dropped packets, since the start */
	u16 loss_rate; /* a moving average over rounds, in 32,768ths */
	u8 delay_cuts_left;
	bool slow_start;
	bool measured; /* a round trip, since the start */
};

struct srd_paths {
	u64 cautious_until;
	u64 ack_end; /* 1 + the number of the last packet on ack_path */
	u32 seed;
	u32 burst_left;
	u16 good[SRD_PATHS]; /* a ring; the last nr_fresh have not been used again */
	u16 current_path;
	u16 ack_path;
	u8 head;
	u8 nr_fresh;
	u8 nr_good;
	bool is_new; /* current_path was picked at random */
	bool ack_deferred; /* the last batch has left it to the next one to ask */
	bool unrated; /* no record of this burst has SRD_RECORD_RATES_PATH yet */
};

/* A strike is a flight of large packets that was lost whole. */
struct srd_mtu {
	u64 strike_end; /* packets before this number belong to the last strike */
	u64 struck_at; /* when the first strike was */
	u64 raise_at;
	u16 route;
	u16 size;
	u16 struck_size; /* the smallest packet size among the strikes */
	u8 strikes;
	u8 backoff; /* log2 of the seconds until raise_at */
};

struct srd_acks {
	struct srd_ranges received;
	struct srd_range room[SRD_ACK_RANGES];
	u64 floor; /* packets before this number are dropped */
	u64 arrived_at; /* the last packet that wanted an ack */
	u64 delay_until;
	u64 requested_at; /* the peer's latest request */
	u16 marks;
	u16 credit; /* for delaying acks; see ack.c */
	u16 requester; /* the QP of that request */
	u8 unanswered; /* the peer's requests, less the messages that we have begun since */
	bool may_have_waited; /* that QP sent the latest batch once all before had been acked */
	bool owed;
	bool urgent;
	bool probed; /* the next ack answers a probe */
	bool awaiting_reply;
};

struct srd_nak {
	u32 id;
	u8 status;
};

struct srd_naks {
	struct srd_nak *ring;
	u32 capacity;
	u32 first; /* serials: the oldest unconfirmed, the oldest unsent, and the next to give */
	u32 unsent;
	u32 end;
	u32 expected; /* the peer's next serial */
	bool confirm_owed;
	struct srd_nak first_ring[SRD_NAKS_INLINE];
};

struct srd_admission {
	struct srd_table open;
	u64 seen[SRD_SEEN_WORDS]; /* a ring of bits, by message id */
	u64 chunk_at;
	u32 top_id; /* the highest seen */
	u32 range_capacity; /* of all assemblies */
};

struct srd_handshake {
	u64 local_id;
	u64 peer_id; /* 0 until established */
	u64 cookie;
	u64 checked_at; /* when a packet with another id last made us probe */
	bool calling; /* see srd_connect() */
	bool introduced; /* the peer has shown that it knows local_id */
	bool welcomed; /* local_id has gone out in a welcome */
};

/* How long each end keeps the connection for the other's sake. */
struct srd_lease {
	u64 confirmed_at; /* the peer has answered something that was sent this late */
	u64 needed_at; /* requests wait for confirmed_at to get here */
	u64 asked_at;
	u64 asked_end; /* an ack whose top gets here confirms asked_at; 0 if none is awaited */
	u64 told_end; /* an ack whose top gets here shows that the peer has told_s */
	u64 peer_told_end; /* 1 + the number of the packet that brought peer_s */
	u32 told_s; /* our give-up time */
	u32 granted_s; /* the least value of it that the peer may have */
	u32 peer_s; /* the peer's give-up time */
};

/* What is known of the peer, whatever the connection ids. */
struct srd_contact {
	u64 goodbye_at; /* when its link ended a connection; 0 once it has a link again */
	u64 given_up_at;
	u8 other_version;
	bool no_link;
	bool answered; /* the peer's present link has completed a handshake */
};

struct srd_conn_state {
	const struct srd_host *host;
	u64 heard_at; /* the last packet from the peer */
	u64 active_at; /* the last packet either way */
	u64 busy_since; /* when a request last found the connection idle */
	u64 resume_at; /* when to try sending again: for pacing, or after an allocation failed */
	u64 retransmits;
	u32 earned_slack; /* what the timer has cost since the last loss */
	u32 epoch; /* counts resets */
	u8 stripe;
	bool held; /* see srd_hold_data() */
	bool trimmed; /* it has no memory allocated */
	struct srd_contact contact;
	struct srd_handshake handshake;
	struct srd_lease lease;
	struct srd_outbound out;
	struct srd_schedule schedule;
	struct srd_pool pool;
	struct srd_recovery recovery;
	struct srd_probe probe;
	struct srd_congestion congestion;
	struct srd_paths paths;
	struct srd_mtu mtu;
	struct srd_naks naks;
	struct srd_admission in;
	struct srd_acks acks;
};

#endif /* SEFA_SRD_STATE_H */
