// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Congestion control: the window, which covers all paths, the size of a burst, and pacing.
 * docs/protocol.md gives the rules. A round is the flight of one window.
 */
#include "internal.h"

/* A message of 64 KiB, with its headers. */
#define INITIAL_WINDOW (68 * 1024u)
#define MAX_WINDOW (256 * 1024 * 1024u)
/* In a round. It is about CUBIC's, for packets of 1,500 bytes. */
#define MIN_INCREASE 768u

/* About a jumbo frame, so that small packets need not each have an ack. */
#define MIN_BURST 8192u
/* A message of 1 MiB, with its headers. */
#define MAX_BURST (18u * SRD_BATCH_BYTES)
/* As for a TSO packet of TCP's. */
#define MAX_BURST_TIME SRD_MS
/* Slow paths share the load evenly only if each burst is short. */
#define MULTIPATH_BURST_TIME (250 * SRD_US)

/* On a shorter path, acks space the batches well enough, and a timer would cost more. */
#define LONG_PATH_RTT SRD_MS
/* How much unused time a paced sender may make up for at once. */
#define PACE_SLACK (200 * SRD_US)

/* The host's own queue may hold so much time's data, as with TCP's small queues. */
#define QUEUE_TIME ((u64)SRD_MS)
#define MIN_QUEUE (2 * SRD_BATCH_BYTES)
/* Even as the smallest packets, this is well under a qdisc's usual limit of 1,000. */
#define HARMLESS_FLIGHT (16 * 1024u)

#define RATE_ONE 32768u
#define LIGHT_LOSS (RATE_ONE / 32)
#define HEAVY_LOSS (RATE_ONE / 16)

#define RTT_NOISE (5 * SRD_US)
#define MAX_TARGET_DELAY (400ULL * SRD_US)
/* Round trips in a fast fabric are shorter than this, even where some paths mark. */
#define CLASSIC_ECN_RTT (200 * SRD_US)
#define MIN_RTT_LIFE (10 * SRD_SECOND)
#define DELAY_CUTS 8
/* A busy CPU may sit on a whole burst before it sends the ack. */
#define CPU_BACKLOG MAX_BURST
/* The least delay that ends TCP's slow start (RFC 9406). */
#define MAX_CPU_DELAY (4ULL * SRD_MS)

/* min_rtt is that of an idle network, or U32_MAX if unknown. */
void srd_congestion_init(struct srd_congestion *cc, u32 min_rtt)
{
	*cc = (struct srd_congestion){
		.window = INITIAL_WINDOW,
		.burst = INITIAL_WINDOW / 2,
		.burst_limit = SRD_BATCH_BYTES,
		.min_rtt = min_rtt,
		.next_min_rtt = min_rtt,
		.round.rtt = U32_MAX,
		.delay_cuts_left = DELAY_CUTS,
		.slow_start = true,
	};
}

static bool shows_queue(const struct srd_congestion *cc, u32 rtt)
{
	return srd_since(rtt, cc->min_rtt) > cc->min_rtt / 4 + RTT_NOISE;
}

static bool is_long_path(const struct srd_congestion *cc)
{
	return cc->min_rtt >= LONG_PATH_RTT && cc->min_rtt != U32_MAX;
}

static void cut_window(struct srd_conn_state *c)
{
	struct srd_congestion *cc = &c->congestion;

	cc->window = max_t(u32, cc->window / 10 * 7, c->mtu.size);
	cc->recovery_end = c->recovery.next_number;
	cc->undo_window = 0;
	cc->slow_start = false;
	srd_report(c, SRD_EVENT_WINDOW_CUT, 1);
}

void srd_congestion_loss(struct srd_conn_state *c, const struct srd_record *record, u32 bytes)
{
	struct srd_congestion *cc = &c->congestion;
	u32 window = cc->window;

	cc->round.lost += bytes;
	if (record->number < cc->recovery_end)
		return;
	/* Light loss counts only with a queue, and not on a new path, which may be dead. */
	if (cc->loss_rate <= HEAVY_LOSS &&
	    (!shows_queue(cc, c->recovery.latest_rtt) || record->flags & SRD_RECORD_NEW_PATH))
		return;
	cut_window(c);
	cc->undo_window = window;
	cc->overflows++;
}

/* The loss behind the last cut was spurious. */
void srd_congestion_undo(struct srd_congestion *cc)
{
	cc->window = max(cc->window, cc->undo_window);
	cc->overflows -= !!cc->undo_window;
	cc->undo_window = 0;
}

/* min_rtt is the least of this period and the last, so that it follows a change of route. */
static void track_rtt(struct srd_congestion *cc, u64 now, u32 rtt)
{
	if (srd_since(now, cc->min_rtt_at) > MIN_RTT_LIFE) {
		cc->min_rtt = cc->next_min_rtt;
		cc->next_min_rtt = U32_MAX;
		cc->min_rtt_at = now;
	}
	cc->min_rtt = min(cc->min_rtt, rtt);
	cc->next_min_rtt = min(cc->next_min_rtt, rtt);
	cc->round.rtt = min(cc->round.rtt, rtt);
}

/* The route may have changed during a silence. No fabric's queue adds as much as a long path. */
static void take_first_rtt(struct srd_conn_state *c, u32 rtt)
{
	struct srd_congestion *cc = &c->congestion;

	if (srd_since(rtt, cc->min_rtt) > LONG_PATH_RTT) {
		cc->min_rtt = rtt;
		cc->next_min_rtt = rtt;
	}
	c->recovery.srtt = min(c->recovery.srtt, rtt);
	cc->measured = true;
}

/* In a fast fabric a few marks only show busy paths. Elsewhere any mark counts, as for TCP. */
static bool marks_show_congestion(const struct srd_round *round)
{
	return round->marks > (round->rtt > CLASSIC_ECN_RTT ? 0 : round->packets * 15 / 16);
}

/* Delay that outlasts the cuts, with no loss or mark and room for whole batches, is a CPU's. */
static u32 cpu_delay(const struct srd_congestion *cc)
{
	if (cc->delay_cuts_left || cc->overflows || cc->window < 2 * SRD_BATCH_BYTES)
		return 0;
	return min(div_u64((u64)cc->round.rtt * CPU_BACKLOG, cc->window), MAX_CPU_DELAY);
}

/* On a long path, a cut at the target leaves the window that just fills it. */
static u32 target_delay(const struct srd_congestion *cc)
{
	return max3((u32)min(3ULL * cc->min_rtt, MAX_TARGET_DELAY), cc->min_rtt / 2, cpu_delay(cc));
}

static void update_window(struct srd_conn_state *c)
{
	struct srd_congestion *cc = &c->congestion;
	u32 target = target_delay(cc);
	u32 delay = srd_since(cc->round.rtt, cc->min_rtt);
	/* Delay that outlasts a few cuts is a busy CPU's, or another flow's queue. */
	bool yields = delay > target && cc->delay_cuts_left;
	u32 step = 0;

	cc->overflows += !!cc->round.marks;
	/* The round's least shows a queue two doublings late, which on a long path is megabytes. */
	if (cc->round.marks || shows_queue(cc, is_long_path(cc) ? c->recovery.srtt : cc->round.rtt))
		cc->slow_start = false;
	if (yields || marks_show_congestion(&cc->round)) {
		if (c->recovery.top_acked > cc->recovery_end) {
			cut_window(c);
			cc->delay_cuts_left -= yields;
		}
		return;
	}
	if (delay < target && (!cc->round.lost || cc->loss_rate <= LIGHT_LOSS))
		step = cc->slow_start ? cc->window :
					div_u64((u64)cc->window / 4 * (target - delay), target);
	/* Packets that are lost, and not yet known to be, fill the window too. */
	step = min_t(u64, step, 2ULL * cc->round.acked);
	cc->window = min(cc->window + max(step, MIN_INCREASE), MAX_WINDOW);
}

/* What leaves in that time at the current rate, within the limits of a long burst. */
static u32 burst_lasting(const struct srd_conn_state *c, u64 time)
{
	return clamp_t(u64, div_u64(c->congestion.window * time, c->recovery.srtt ?: 1),
		       SRD_BATCH_BYTES, MAX_BURST);
}

static void update_burst(struct srd_conn_state *c)
{
	struct srd_congestion *cc = &c->congestion;
	/* While data waits, one burst must be able to leave before the last is acknowledged. */
	u32 by_window = cc->round.window_limited ? cc->window / 2 : cc->window;

	/* Marks may come from long bursts that collide in a fabric. */
	cc->burst_limit = cc->round.marks ? MIN_BURST : min(cc->burst_limit / 8 * 9, MAX_BURST);
	/* Only reordering shows that the network has several paths. */
	if (cc->round.reordered)
		cc->burst_limit = min(cc->burst_limit, burst_lasting(c, MULTIPATH_BURST_TIME));
	cc->burst = min3(cc->burst_limit, by_window, burst_lasting(c, MAX_BURST_TIME));
}

/*
 * A window takes 7/8 of the least round trip. A slow start that has lost nothing is not paced, so
 * that a sender which never fills the path never waits.
 */
static void update_pace(struct srd_congestion *cc)
{
	bool paced = is_long_path(cc) && (!cc->slow_start || cc->loss_rate);

	cc->pace = paced ? div_u64((u64)cc->min_rtt / 8 * 7 * 1024, cc->window) : 0;
}

/* The average is over four rounds, and at least 16 batches, since one lost batch says little. */
static void update_loss_rate(struct srd_conn_state *c)
{
	struct srd_congestion *cc = &c->congestion;
	u64 sent = (u64)cc->round.lost + cc->round.acked;
	u64 span = max(4 * sent, 16ULL * srd_quantum(c));

	cc->loss_rate =
		div64_u64(cc->loss_rate * (span - sent) + (u64)cc->round.lost * RATE_ONE, span);
}

static void end_round(struct srd_conn_state *c)
{
	struct srd_congestion *cc = &c->congestion;
	struct srd_round *round = &cc->round;

	update_loss_rate(c);
	if (round->window_limited && round->rtt != U32_MAX)
		update_window(c);
	update_burst(c);
	update_pace(cc);
	*round = (struct srd_round){ .end = c->recovery.next_number, .rtt = U32_MAX };
}

void srd_congestion_ack(struct srd_conn_state *c, u64 now, const struct srd_feedback *feedback)
{
	struct srd_congestion *cc = &c->congestion;

	if (feedback->rtt) {
		if (unlikely(!cc->measured))
			take_first_rtt(c, feedback->rtt);
		track_rtt(cc, now, feedback->rtt);
	}
	cc->round.acked += feedback->bytes;
	cc->round.packets += feedback->packets;
	cc->round.marks += feedback->marks;
	cc->round.reordered |= feedback->reordered;
	if (c->recovery.top_acked > cc->round.end)
		end_round(c);
}

/* If it does not, the timer will ask again. */
bool srd_pace_allows(struct srd_conn_state *c, u64 now)
{
	struct srd_congestion *cc = &c->congestion;

	if (now >= cc->paced_until)
		return true;
	/* The pace follows the window, which must be able to grow even if the timer is late. */
	cc->round.window_limited |= c->recovery.in_flight >= cc->window / 2;
	if (cc->paced_until < c->resume_at) {
		c->resume_at = cc->paced_until;
		srd_report(c, SRD_EVENT_PACED, 1);
	}
	return false;
}

void srd_pace_charge(struct srd_congestion *cc, u64 now, u32 bytes)
{
	cc->paced_until =
		max(cc->paced_until, srd_since(now, PACE_SLACK)) + (u64)cc->pace * bytes / 1024;
}

u32 srd_queue_limit(const struct srd_conn *conn)
{
	const struct srd_recovery *recovery = &conn->state.recovery;

	if (recovery->in_flight <= HARMLESS_FLIGHT)
		return 0;
	return clamp_t(u64, div_u64(recovery->in_flight * QUEUE_TIME, recovery->srtt ?: U32_MAX),
		       MIN_QUEUE, MAX_WINDOW);
}
