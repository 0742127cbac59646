/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the transport's files share. */
#ifndef SEFA_SRD_INTERNAL_H
#define SEFA_SRD_INTERNAL_H

#include <sefa/rings.h>

#include "wire.h"

#define SRD_US 1000u
#define SRD_MS 1000000u
#define SRD_SECOND 1000000000ULL

/* What a sender allows itself on one connection. */
#define SRD_MAX_REQUESTS 8192 /* sends and writes under way */
#define SRD_MAX_READS 1024
#define SRD_MAX_FLOW_READS 128
#define SRD_MAX_RECORDS 4096 /* see srd_record_limit() */

/* What a receiver allows its peer. A packet that needs more counts as lost. */
#define SRD_MAX_INBOUND 4096
#define SRD_MAX_RESPONSES 2048
#define SRD_MAX_NAKS 4096
#define SRD_MAX_SCATTERED 16384 /* gaps, in all its messages */

/* srd_record.flags */
#define SRD_RECORD_LOST 0x01
#define SRD_RECORD_RATES_PATH 0x02 /* its round trip decides whether the path is used again */
#define SRD_RECORD_NEW_PATH 0x04 /* its path was picked at random */
#define SRD_RECORD_UNRELIABLE 0x08 /* of a send that cannot be repeated */

/*
 * One chunk in each of up to 64 consecutive packets, of equal length and
 * consecutive in their message. Each byte in flight has one record: a loss
 * moves the bytes on to a new one, and a late ack no longer counts for them.
 */
struct srd_record {
	struct list_head link; /* in sent or lost */
	struct hlist_node sibling; /* among those of its message, or the spare ones */
	struct srd_message *message; /* NULL for a notice: an ABANDON or FAIL chunk */
	u64 number; /* of the first packet */
	u64 sent_at;
	u64 pending; /* a bit for each packet that is neither acknowledged nor resent */
	u32 offset;
	u32 resent_to; /* the offset at which retransmission goes on */
	u32 id; /* of a notice, as are kind and status */
	u16 stride; /* payload in each packet */
	u16 weight; /* what each packet adds to in_flight */
	u16 packet_size; /* 0 if a later record shares the packet */
	u16 path;
	u8 count;
	u8 kind;
	u8 status;
	u8 flags;
};

/* srd_placement_state.flags */
#define SRD_PLACE_LAST 0x01 /* the last of its packet */
#define SRD_PLACE_NO_ACK 0x02 /* its packet was not taken in full */
#define SRD_PLACE_REPEAT 0x04 /* another placement may still be copying some of its chunk */
#define SRD_PLACE_OPEN 0x10
#define SRD_PLACE_ACK_NOW SRD_DATA_ACK_NOW
#define SRD_PLACE_ACK_LATER SRD_DATA_ACK_LATER

/* What one ack told the sender. */
struct srd_feedback {
	u32 bytes;
	u32 packets;
	u32 marks;
	u32 rtt; /* 0 for no sample */
	bool reordered; /* a packet was acknowledged after a later one */
};

static inline struct srd_conn *srd_conn_of(struct srd_conn_state *c)
{
	return container_of(c, struct srd_conn, state);
}

static inline void *srd_alloc(struct srd_conn_state *c, size_t size)
{
	c->trimmed = false;
	return c->host->ops->alloc(srd_conn_of(c), size);
}

static inline void srd_free(struct srd_conn_state *c, void *memory)
{
	c->host->ops->free(srd_conn_of(c), memory);
}

static inline void srd_report(struct srd_conn_state *c, enum srd_event event, u32 amount)
{
	c->host->ops->event(srd_conn_of(c), event, amount);
}

/* The owner may read its clock before it takes its lock, so time can step back a little. */
static inline u64 srd_since(u64 now, u64 then)
{
	return now > then ? now - then : 0;
}

/* The low count bits, for a count of 1 to 64. */
static inline u64 srd_low_bits(u32 count)
{
	return ~0ULL >> (64 - count);
}

static inline bool srd_is_idle(const struct srd_conn_state *c)
{
	return !c->out.messages && !c->pool.nr_used && !c->in.open.count &&
	       c->naks.first == c->naks.end;
}

/* ranges.c */
u32 srd_ranges_find(const struct srd_ranges *ranges, u64 value);
bool srd_ranges_add(struct srd_ranges *ranges, u64 start, u64 end);
void srd_ranges_remove(struct srd_ranges *ranges, u32 index, u32 count);

/* table.c */
void srd_table_init(struct srd_table *table);
void srd_table_add(struct srd_conn_state *c, struct srd_table *table, struct srd_entry *entry);
struct srd_entry *srd_table_find(const struct srd_table *table, u32 id);
struct srd_entry *srd_table_next(const struct srd_table *table, u32 *bucket);
void srd_table_trim(struct srd_conn_state *c, struct srd_table *table);

static inline bool srd_entry_hashed(const struct srd_entry *entry)
{
	return !hlist_unhashed(&entry->node);
}

static inline void srd_table_remove(struct srd_table *table, struct srd_entry *entry)
{
	hlist_del_init(&entry->node);
	table->count--;
}

/* conn.c */
void srd_conn_restart(struct srd_conn_state *c, u8 status, u64 now);
void srd_conn_trim(struct srd_conn_state *c);

/* handshake.c */
u32 srd_handshake_put_hello(const struct srd_conn_state *c, void *to);
enum srd_verdict srd_handshake_control(struct srd_conn_state *c, u64 now,
				       const struct srd_wire_control *control,
				       const struct srd_wire_lease *lease, struct srd_reply *reply);
enum srd_verdict srd_handshake_other_version(struct srd_conn_state *c, u64 now,
					     const struct srd_wire_control *control,
					     struct srd_reply *reply);
enum srd_verdict srd_handshake_data(struct srd_conn_state *c, u64 now,
				    const struct srd_wire_data *data,
				    const struct srd_wire_source *source, struct srd_reply *reply);

/* lease.c */
/* For so long after the peer confirms the connection, requests need not ask again. */
#define SRD_CONFIRMATION_LIFE (15 * SRD_SECOND)

void srd_lease_start(struct srd_conn_state *c, u64 now);
void srd_lease_request(struct srd_conn_state *c, const struct srd_message *request, u64 now);
void srd_lease_ask(struct srd_conn_state *c, u64 now);
void srd_lease_acked(struct srd_conn_state *c, u64 now);
void srd_lease_take(struct srd_lease *lease, u64 number, const struct srd_wire_lease *section);
bool srd_lease_covers(const struct srd_lease *lease, const struct srd_message *request);
u64 srd_request_waiting_since(const struct srd_conn_state *c, const struct srd_message *request);
u64 srd_request_give_up_time(const struct srd_conn_state *c, const struct srd_message *request);

/* message.c */
void srd_message_respond(struct srd_conn_state *c, struct srd_message *response, u32 id, u64 now);
void srd_message_start(struct srd_conn_state *c, struct srd_message *message);
void srd_message_acked(struct srd_conn_state *c, struct srd_message *message);
void srd_message_end(struct srd_conn_state *c, struct srd_message *message, u8 status);
void srd_message_abort(struct srd_conn_state *c, struct srd_message *message, u8 status);
void srd_messages_end_departed(struct srd_conn_state *c);
void srd_messages_end_started(struct srd_conn_state *c, u8 status);
void srd_messages_end_queued(struct srd_conn_state *c, u64 known_by, u8 status);

static inline struct srd_message *srd_message_find(const struct srd_table *table, u32 id)
{
	struct srd_entry *entry = srd_table_find(table, id);

	return entry ? container_of(entry, struct srd_message, state.entry) : NULL;
}

static inline bool srd_is_response(const struct srd_message *message)
{
	return message->state.kind == SRD_KIND_RESPONSE;
}

/* How many bytes the message has to send: none for a read request. */
static inline u32 srd_payload(const struct srd_message *message)
{
	return message->state.assembly.is_read ? 0 : message->header.length;
}

/* schedule.c */
void srd_schedule_init(struct srd_schedule *schedule);
void srd_schedule_add(struct srd_conn_state *c, struct srd_message *message);
struct srd_message *srd_schedule_next(struct srd_conn_state *c);
void srd_schedule_charge(struct srd_conn_state *c, struct srd_flow *flow, u32 bytes);
void srd_schedule_remove(struct srd_conn_state *c, struct srd_message *message);
void srd_schedule_trim(struct srd_conn_state *c);

/* record.c */
bool srd_pool_reserve(struct srd_conn_state *c);
void srd_pool_trim(struct srd_conn_state *c);
struct srd_record *srd_record_get(struct srd_conn_state *c);
void srd_record_put(struct srd_conn_state *c, struct srd_record *record);

/* Only our own requests raise it, so a peer's reads cannot make us hold more. */
static inline u32 srd_record_limit(const struct srd_conn_state *c)
{
	return SRD_MAX_RECORDS + c->out.requests.count;
}

/* Beyond that limit there is room for resends and failed responses. Is that taken too? */
static inline bool srd_records_exhausted(const struct srd_conn_state *c)
{
	return c->pool.nr_used >= srd_record_limit(c) + SRD_MAX_RECORDS;
}

/* recovery.c */
void srd_recovery_init(struct srd_conn_state *c);
void srd_recovery_sample(struct srd_recovery *recovery, u32 rtt);
void srd_recovery_ack(struct srd_conn_state *c, u64 now, const struct srd_wire_ack *ack);
void srd_recovery_detect(struct srd_conn_state *c, u64 now);
u64 srd_recovery_floor(struct srd_conn_state *c, u64 now);
void srd_recovery_clear(struct srd_conn_state *c);
u64 srd_probe_time(const struct srd_conn_state *c);
void srd_probe_timeout(struct srd_conn_state *c, u64 now);

/* congestion.c */
void srd_congestion_init(struct srd_congestion *cc, u32 min_rtt);
void srd_congestion_ack(struct srd_conn_state *c, u64 now, const struct srd_feedback *feedback);
void srd_congestion_loss(struct srd_conn_state *c, const struct srd_record *record, u32 bytes);
void srd_congestion_undo(struct srd_congestion *cc);
bool srd_pace_allows(struct srd_conn_state *c, u64 now);
void srd_pace_charge(struct srd_congestion *cc, u64 now, u32 bytes);

/* The most to send on one path, and for one ack. */
static inline u32 srd_burst(const struct srd_conn_state *c)
{
	return max_t(u32, c->congestion.burst, c->mtu.size);
}

/* The most to send in one batch, or for one flow in its turn. */
static inline u32 srd_quantum(const struct srd_conn_state *c)
{
	return min_t(u32, srd_burst(c), SRD_BATCH_BYTES);
}

/* Will the next batch belong to the present burst? */
static inline bool srd_burst_has_room(const struct srd_conn_state *c)
{
	return c->paths.burst_left >= max_t(u32, srd_quantum(c) / 2, c->mtu.size);
}

/* path.c */
void srd_paths_init(struct srd_paths *paths, u32 seed);
u16 srd_path_random(struct srd_paths *paths);
u8 srd_path_choose(struct srd_conn_state *c, u64 now);
void srd_path_trust(struct srd_paths *paths, u16 path);
void srd_path_acked(struct srd_conn_state *c, const struct srd_record *record, u32 rtt);
void srd_path_lost(struct srd_conn_state *c, const struct srd_record *record, u64 now);
u32 srd_paths_in_use(const struct srd_paths *paths);

/* mtu.c */
void srd_mtu_acked(struct srd_mtu *mtu, u32 size);
void srd_mtu_lost(struct srd_conn_state *c, const struct srd_record *record, u64 now);

static inline u32 srd_mtu_size(struct srd_mtu *mtu, u64 now)
{
	if (mtu->size != mtu->route && now >= mtu->raise_at)
		mtu->size = mtu->route;
	return mtu->size;
}

/* ack.c */
void srd_acks_init(struct srd_acks *acks);
u64 srd_acks_nr_new(const struct srd_acks *acks, u64 number);
void srd_acks_raise_floor(struct srd_acks *acks, u64 floor);
void srd_acks_add(struct srd_acks *acks, u64 start, u64 end);
void srd_acks_note_request(struct srd_acks *acks, u64 now, u16 qp);
void srd_acks_owe(struct srd_conn_state *c, u64 now, bool urgent);
void srd_acks_defer(struct srd_conn_state *c, u64 now);
void srd_acks_replied(struct srd_conn_state *c, u64 now);
void srd_acks_end_delay(struct srd_acks *acks);
void srd_acks_shorten_delay(struct srd_acks *acks);
u32 srd_acks_put(struct srd_conn_state *c, u64 now, struct srd_wire_ack *ack);

#define SRD_DELAY_RTTS 8
#define SRD_CREDIT_PER_RTT 64

/*
 * It is also the least probe timeout, so that requests and replies only move the timer later.
 * The timer still runs once in that time, in vain. So the time grows with an unbroken exchange,
 * to a 64th of what that has lasted.
 */
static inline u32 srd_max_ack_delay(const struct srd_conn_state *c)
{
	u32 least = SRD_DELAY_RTTS * clamp(c->recovery.srtt, 10 * SRD_US, 500 * SRD_US);
	u64 earned = (u64)c->recovery.srtt * c->acks.credit / SRD_CREDIT_PER_RTT;

	return clamp_t(u64, earned, least, 4 * SRD_MS);
}

/* nak.c */
void srd_naks_init(struct srd_naks *naks);
bool srd_naks_reserve(struct srd_conn_state *c);
void srd_naks_add(struct srd_conn_state *c, u32 id, u8 status);
u32 srd_naks_put(struct srd_naks *naks, struct srd_wire_ack *ack, u32 size, u32 limit);
void srd_naks_confirm(struct srd_conn_state *c, u32 serial);
bool srd_naks_take(struct srd_conn_state *c, u64 now, const struct srd_wire_naks *list,
		   u32 count);
void srd_naks_trim(struct srd_conn_state *c);

static inline u32 srd_naks_pending(const struct srd_naks *naks)
{
	return naks->end - naks->first;
}

static inline u32 srd_naks_unsent(const struct srd_naks *naks)
{
	return naks->end - naks->unsent;
}

/* assembly.c */
enum srd_verdict srd_assembly_claim(struct srd_conn_state *c, struct srd_assembly *assembly,
				    struct srd_placement *placement);
u32 srd_assembly_missing(const struct srd_assembly *assembly, u32 start);
void srd_assembly_extend(struct srd_conn_state *c, struct srd_assembly *assembly, u32 start,
			 u32 length);
void srd_assembly_release(struct srd_conn_state *c, struct srd_assembly *assembly);

/* inbound.c */
void srd_inbound_start(struct srd_admission *in, u32 first_id);
enum srd_verdict srd_inbound_chunk(struct srd_conn_state *c, u64 now,
				   const struct srd_wire_chunk *chunk,
				   struct srd_placement *placement);
bool srd_inbound_fail(struct srd_conn_state *c, struct srd_inbound_state *inbound, u8 status);
void srd_inbound_settle(struct srd_conn_state *c, struct srd_inbound_state *inbound);
void srd_inbound_abandon_all(struct srd_conn_state *c);

#endif /* SEFA_SRD_INTERNAL_H */
