// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Loss recovery: reading acks, marking packets lost, and the probe timeout (PTO).
 *
 * As in RFC 8985, a packet is lost once a later one has been acknowledged and a
 * little more than a round trip has passed. As in RFC 9002, packet numbers are
 * never used twice, and a timeout only sends a probe: an empty packet that asks
 * for an ack. So a peer that is merely slow is never sent data twice.
 */
#include "internal.h"

#define LONGEST_RTT SRD_SECOND
/* Full batches that collide in a fabric differ by about this much. Real losses wear it down. */
#define FIRST_REO_WND (40 * SRD_US)
#define MAX_REO_WND (500 * SRD_MS)
/* A lost unreliable send is abandoned, so wait this long in case it is only late. */
#define UNRELIABLE_GRACE (250ULL * SRD_MS)
#define SUSPECT_FOR (10ULL * SRD_MS)
/* If no probe is answered for this long, the network is taken to be down rather than busy. */
#define SHORTEST_OUTAGE SRD_SECOND

#define FIRST_RTT SRD_MS
#define HEARD_LATELY SRD_SECOND
#define LIVE_PEER_PROBE (50ULL * SRD_MS)
#define SLOW_PROBE (200ULL * SRD_MS)
/* So many probes take about 10 s. Later ones thin out, but not in a request's last 10 s. */
#define PROBES_BEFORE_SLOWEST 64
#define SLOWEST_PROBE SRD_SECOND
#define LAST_CHANCE (10 * SRD_SECOND)
#define PROBES_PER_TIMEOUT 4

/* Walks an ack's ranges from the lowest up. */
struct cursor {
	const struct srd_wire_ack *ack;
	u64 start;
	u64 end;
	u32 index;
};

void srd_recovery_init(struct srd_conn_state *c)
{
	c->recovery = (struct srd_recovery){
		.progress_at = c->recovery.progress_at, /* queued requests count from it */
		.loss_at = SRD_NEVER,
	};
	INIT_LIST_HEAD(&c->recovery.sent);
	INIT_LIST_HEAD(&c->recovery.lost);
}

void srd_recovery_clear(struct srd_conn_state *c)
{
	struct srd_record *record, *next;

	list_splice_init(&c->recovery.lost, &c->recovery.sent);
	list_for_each_entry_safe(record, next, &c->recovery.sent, link)
		srd_record_put(c, record);
}

void srd_recovery_sample(struct srd_recovery *recovery, u32 rtt)
{
	if (unlikely(!recovery->srtt))
		recovery->reo_wnd = min(2 * rtt, FIRST_REO_WND);
	recovery->latest_rtt = rtt;
	recovery->srtt = recovery->srtt ? recovery->srtt - recovery->srtt / 8 + rtt / 8 : rtt;
}

/* The lowest packet number whose ack would still be of use. */
u64 srd_recovery_floor(struct srd_conn_state *c, u64 now)
{
	struct srd_recovery *recovery = &c->recovery;
	u64 floor = recovery->next_number;

	if (!list_empty(&recovery->sent))
		floor = list_first_entry(&recovery->sent, struct srd_record, link)->number;
	return now < recovery->suspect_until ? min(floor, recovery->suspect) : floor;
}

static void cursor_start(struct cursor *cursor, const struct srd_wire_ack *ack)
{
	u64 bottom = le64_to_cpu(ack->top);
	u32 i;

	for (i = 0; i < ack->nr_ranges; i++)
		bottom -= le16_to_cpu(ack->ranges[i].gap) + le16_to_cpu(ack->ranges[i].length);
	cursor->ack = ack;
	cursor->index = ack->nr_ranges - 1;
	cursor->start = bottom;
	cursor->end = bottom + le16_to_cpu(ack->ranges[cursor->index].length);
}

static bool cursor_advance(struct cursor *cursor)
{
	const struct srd_wire_range *ranges = cursor->ack->ranges;

	if (!cursor->index)
		return false;
	cursor->start = cursor->end + le16_to_cpu(ranges[cursor->index--].gap);
	cursor->end = cursor->start + le16_to_cpu(ranges[cursor->index].length);
	return true;
}

/* A bit for each acknowledged packet of count from first. Calls must ascend. */
static u64 cursor_mask(struct cursor *cursor, u64 first, u32 count)
{
	u64 end = first + count;
	u64 mask = 0;

	do {
		u64 from = max(cursor->start, first);
		u64 to = min(cursor->end, end);

		if (from < to)
			mask |= srd_low_bits(to - from) << (from - first);
	} while (cursor->end < end && cursor_advance(cursor));
	return mask;
}

static bool is_acked(const struct srd_wire_ack *ack, u64 number)
{
	struct cursor cursor;

	cursor_start(&cursor, ack);
	return cursor_mask(&cursor, number, 1);
}

/* Subtracts the peer's ack delay. Returns 0 if that was too long to report. */
static u32 round_trip(const struct srd_wire_ack *ack, u64 now, u64 sent_at)
{
	u32 rtt = min(srd_since(now, sent_at), LONGEST_RTT);
	u32 delay = le16_to_cpu(ack->delay_us) * SRD_US;

	if (le16_to_cpu(ack->delay_us) == U16_MAX)
		return 0;
	return delay < rtt ? rtt - delay : rtt;
}

/* An ack that a probe had to fetch says nothing of the data's round trip. */
static bool may_answer_probe(const struct srd_conn_state *c, const struct srd_record *record,
			     u64 top)
{
	if (unlikely(record->number < c->recovery.outage_end))
		return true;
	return c->probe.sent_at && record->number < c->probe.number &&
	       record->number + record->count < top;
}

static void take_records(struct srd_conn_state *c, u64 now, const struct srd_wire_ack *ack,
			 struct srd_feedback *feedback)
{
	struct srd_recovery *recovery = &c->recovery;
	struct srd_record *record, *next;
	u64 top = le64_to_cpu(ack->top);
	struct cursor cursor;

	cursor_start(&cursor, ack);
	list_for_each_entry_safe(record, next, &recovery->sent, link) {
		struct srd_message *message = record->message;
		u32 packets;
		u64 acked;

		if (record->number >= top)
			break;
		acked = cursor_mask(&cursor, record->number, record->count) & record->pending;
		if (!acked)
			continue;
		packets = hweight64(acked);
		record->pending &= ~acked;
		c->lease.confirmed_at = max(c->lease.confirmed_at, record->sent_at);
		recovery->in_flight -= packets * record->weight;
		feedback->bytes += packets * record->weight;
		feedback->reordered |= record->number + record->count < recovery->top_acked;
		if (record->packet_size) {
			feedback->packets += packets;
			if (!may_answer_probe(c, record, top))
				feedback->rtt = round_trip(ack, now, record->sent_at);
			srd_mtu_acked(&c->mtu, record->packet_size);
		}
		if (!record->pending) {
			if (record->flags & SRD_RECORD_RATES_PATH)
				srd_path_acked(c, record, round_trip(ack, now, record->sent_at));
			srd_record_put(c, record);
		}
		/* This ends only a message that has no record left, so next is safe. */
		if (message)
			srd_message_acked(c, message);
	}
}

/* Widens the reordering window, but at most doubles it, since this may be a single stall. */
static void spurious_loss(struct srd_conn_state *c, u64 now)
{
	struct srd_recovery *recovery = &c->recovery;
	u64 late = srd_since(now, recovery->suspect_sent_at + recovery->srtt);
	u64 wanted = min(late + late / 4, 2ULL * recovery->reo_wnd + recovery->srtt);

	recovery->reo_wnd = clamp_t(u64, wanted, recovery->reo_wnd, MAX_REO_WND);
	recovery->suspect_until = 0;
	srd_congestion_undo(&c->congestion);
}

/* Losses in an outage say nothing of load, paths or packet size. The window starts anew. */
static void end_outage(struct srd_conn_state *c)
{
	c->recovery.outage_end = c->recovery.next_number;
	c->probe.pto_count = 0;
	srd_congestion_init(&c->congestion, c->congestion.min_rtt);
	c->congestion.round.end = c->recovery.next_number;
}

void srd_recovery_ack(struct srd_conn_state *c, u64 now, const struct srd_wire_ack *ack)
{
	struct srd_recovery *recovery = &c->recovery;
	s16 marks = le16_to_cpu(ack->marks) - recovery->marks;
	struct srd_feedback feedback = { .marks = max_t(s16, marks, 0) };
	bool probe_answered = false;

	if (unlikely(!ack->nr_ranges))
		return;
	if (unlikely(c->probe.pto_count) && le64_to_cpu(ack->top) > recovery->top_acked &&
	    srd_since(now, c->probe.first_pto_at) > SHORTEST_OUTAGE)
		end_outage(c);
	recovery->marks += feedback.marks;
	take_records(c, now, ack, &feedback);
	if (feedback.bytes) {
		recovery->progress_at = now;
		c->probe.quiet_since = now;
		c->probe.pto_count = 0;
	}
	if (c->probe.sent_at && is_acked(ack, c->probe.number)) {
		probe_answered = true;
		/* If a later packet drew this ack, the probe's own was lost: no sample. */
		if (le64_to_cpu(ack->top) == c->probe.number + 1)
			feedback.rtt = round_trip(ack, now, c->probe.sent_at);
		c->probe.sent_at = 0;
		c->probe.pto_count = 0;
	}
	if (feedback.rtt)
		srd_recovery_sample(recovery, feedback.rtt);
	if (now < recovery->suspect_until && is_acked(ack, recovery->suspect))
		spurious_loss(c, now);
	recovery->top_acked = max(recovery->top_acked, le64_to_cpu(ack->top));
	srd_recovery_detect(c, now);
	/* Only the probe has got through, so retransmissions take its path. */
	if (unlikely(probe_answered) && !feedback.bytes && !list_empty(&recovery->lost))
		srd_path_trust(&c->paths, c->probe.path);
	srd_congestion_ack(c, now, &feedback);
	srd_lease_acked(c, now);
	/* The lease, or the window of message ids, may have moved. */
	list_splice_init(&c->schedule.blocked, &c->schedule.active);
}

static void learn_from_loss(struct srd_conn_state *c, const struct srd_record *record, u32 bytes,
			    u64 now)
{
	struct srd_recovery *recovery = &c->recovery;

	if (now >= recovery->suspect_until) {
		if (recovery->suspect_until)
			recovery->reo_wnd -= recovery->reo_wnd / 8;
		recovery->suspect = record->number + __ffs64(record->pending);
		recovery->suspect_sent_at = record->sent_at;
		recovery->suspect_until = now + max(4ULL * recovery->srtt, SUSPECT_FOR);
	}
	srd_congestion_loss(c, record, bytes);
	srd_path_lost(c, record, now);
	srd_mtu_lost(c, record, now);
}

/* Takes the record's packets out of the window. */
static noinline void mark_lost(struct srd_conn_state *c, struct srd_record *record, u64 now)
{
	u32 bytes = hweight64(record->pending) * record->weight;

	c->recovery.in_flight -= bytes;
	c->earned_slack = 0;
	if (record->number >= c->recovery.outage_end)
		learn_from_loss(c, record, bytes, now);
	record->weight = 0;
	record->packet_size = 0;
}

void srd_recovery_detect(struct srd_conn_state *c, u64 now)
{
	struct srd_recovery *recovery = &c->recovery;
	u64 wait = (u64)max(recovery->srtt, recovery->latest_rtt) + recovery->srtt / 4 +
		   recovery->reo_wnd;
	struct srd_record *record, *next;

	recovery->loss_at = SRD_NEVER;
	list_for_each_entry_safe(record, next, &recovery->sent, link) {
		if (record->number + record->count > recovery->top_acked)
			break;
		if (now < record->sent_at + wait) {
			recovery->loss_at = min(recovery->loss_at, record->sent_at + wait);
			break;
		}
		if (record->weight)
			mark_lost(c, record, now);
		if (record->flags & SRD_RECORD_UNRELIABLE &&
		    now < record->sent_at + UNRELIABLE_GRACE) {
			recovery->loss_at =
				min(recovery->loss_at, record->sent_at + UNRELIABLE_GRACE);
			continue;
		}
		record->flags |= SRD_RECORD_LOST;
		record->resent_to = record->offset;
		list_move_tail(&record->link, &recovery->lost);
	}
}

/* Might a request be waiting for the peer to confirm the lease? */
static bool lease_is_awaited(const struct srd_conn_state *c)
{
	return !list_empty(&c->out.pending) &&
	       (c->lease.asked_end || c->lease.granted_s < c->lease.told_s);
}

static u64 slowest_probe(const struct srd_conn_state *c)
{
	if (likely(c->probe.pto_count < PROBES_BEFORE_SLOWEST))
		return SLOW_PROBE;
	if (!list_empty(&c->out.pending) && c->probe.quiet_since + LAST_CHANCE >= c->out.review_at)
		return SLOW_PROBE;
	return SLOWEST_PROBE;
}

u64 srd_probe_time(const struct srd_conn_state *c)
{
	u64 wait = 2ULL * (c->recovery.srtt ?: FIRST_RTT);
	u64 slowest = max(wait, slowest_probe(c));
	u64 since = c->probe.quiet_since;

	/* With nothing in flight, a probe only asks whether the peer still lives. */
	if (list_empty(&c->recovery.sent) && c->handshake.peer_id && !lease_is_awaited(c))
		return max(since, c->heard_at) + slowest;
	/* If the peer was heard just now the network is only lossy, and more tries help. */
	if (c->probe.pto_count < PROBES_BEFORE_SLOWEST && since < c->heard_at + HEARD_LATELY)
		slowest = max(wait, LIVE_PEER_PROBE);
	wait = max_t(u64, wait, srd_max_ack_delay(c));
	/* Each try takes another path, so the first few come quickly. */
	return since + min(wait << min(c->probe.pto_count / 2, 16), slowest);
}

void srd_probe_timeout(struct srd_conn_state *c, u64 now)
{
	c->probe.wanted = true;
	c->probe.quiet_since = now;
	if (!c->probe.pto_count)
		c->probe.first_pto_at = now;
	if (c->probe.pto_count < U8_MAX)
		c->probe.pto_count++;
	if (c->probe.pto_count == PROBES_PER_TIMEOUT && !list_empty(&c->recovery.sent))
		srd_report(c, SRD_EVENT_TIMEOUT, 1);
}
