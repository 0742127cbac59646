// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The congestion window, one for all paths. A round is the flight of one
 * window. Each round is cut at most once, by the first of:
 *
 * - Loss, if a queue goes with it or there is much of it. Other loss is noise.
 * - ECN, once most packets are marked. Fewer marks only show busy paths.
 * - A standing queue: even the round's quickest packet was slow. If yielding
 *   does not drain the queue, the queue is someone else's, and for a while only
 *   loss and ECN count, as they do for that sender.
 *
 * Delay is ambiguous: it may be a switch's queue, which asks for a small window
 * and short bursts, or a busy CPU, which asks for large batches. A connection
 * takes it for a queue only while it is wary: at first, and after marks or heavy loss.
 */
#include "internal.h"

#define FIRST_WINDOW (32 * 1024u)
/* What busy CPUs need to keep batches flowing. */
#define CPU_WINDOW (1024 * 1024u)
#define MAX_WINDOW (16 * 1024 * 1024u)

#define RATE_ONE 1024u
#define HEAVY_LOSS (RATE_ONE / 8)
#define SOME_MARKS (RATE_ONE / 16)
#define MOST_MARKS (RATE_ONE / 2)
#define KEPT_AFTER_LOSS (RATE_ONE * 7 / 10)

#define QUEUE_NOISE (5 * SRD_US)
#define QUEUE_TARGET (100 * SRD_US)
#define WARY_QUEUE_TARGET (40 * SRD_US)
#define BASE_RTT_LIFE (10 * SRD_SECOND)
#define WARY_ROUNDS 64
#define ROUNDS_TO_YIELD 12
#define ROUNDS_TO_HURRY 3
#define COMPETE_FOR (10 * SRD_SECOND)

void srd_congestion_init(struct srd_congestion *cc, u32 rtt)
{
	*cc = (struct srd_congestion){
		.window = FIRST_WINDOW,
		.base_rtt = rtt,
		.next_base_rtt = rtt,
		.round_rtt = U32_MAX,
		.wary_rounds = WARY_ROUNDS,
		.starting = true,
	};
}

static bool shows_queue(const struct srd_congestion *cc, u32 rtt)
{
	return rtt > cc->base_rtt && rtt - cc->base_rtt > cc->base_rtt / 4 + QUEUE_NOISE;
}

/* keep is a share of RATE_ONE. */
static void cut(struct srd_conn_state *c, u32 keep)
{
	struct srd_congestion *cc = &c->congestion;

	cc->window = max_t(u32, (u64)cc->window * keep / RATE_ONE, c->mtu.size);
	cc->cut_end = c->recovery.next_number;
	cc->undo_window = 0;
	cc->calm_rounds = 0;
	cc->starting = false;
}

void srd_congestion_loss(struct srd_conn_state *c, const struct srd_record *record, u32 bytes)
{
	struct srd_congestion *cc = &c->congestion;
	u32 window = cc->window;
	/* Bursts queue behind each other on a busy CPU too, but that queue drains. */
	u32 rtt = cc->wary_rounds ? c->recovery.latest_rtt : min(cc->round_rtt, cc->last_round_rtt);

	cc->round_lost += bytes;
	/* No window is small enough to hold back a lone, short packet. */
	if (record->number < cc->cut_end ||
	    cc->round_lost + cc->round_acked + c->recovery.in_flight < c->mtu.size / 2)
		return;
	if (cc->loss_rate > HEAVY_LOSS ||
	    (shows_queue(cc, rtt) && !(record->flags & SRD_RECORD_NEW_PATH))) {
		cut(c, KEPT_AFTER_LOSS);
		cc->undo_window = window;
		cc->overflowed = true;
	}
}

void srd_congestion_undo(struct srd_congestion *cc)
{
	if (cc->undo_window)
		cc->overflowed = false;
	cc->window = max(cc->window, cc->undo_window);
	cc->undo_window = 0;
}

/* The base is the least round trip of this period and the last, so it follows a new route. */
static void track_rtt(struct srd_congestion *cc, u64 now, u32 rtt)
{
	if (srd_since(now, cc->base_rtt_at) > BASE_RTT_LIFE) {
		cc->base_rtt = cc->next_base_rtt;
		cc->next_base_rtt = U32_MAX;
		cc->base_rtt_at = now;
	}
	cc->base_rtt = min(cc->base_rtt, rtt);
	cc->next_base_rtt = min(cc->next_base_rtt, rtt);
	cc->round_rtt = min(cc->round_rtt, rtt);
}

static u64 target_rtt(const struct srd_congestion *cc)
{
	return 2ULL * cc->base_rtt + (cc->wary_rounds ? WARY_QUEUE_TARGET : QUEUE_TARGET);
}

/* This and the next return true if the window must not grow. */
static bool yield_to_marks(struct srd_conn_state *c, u64 now)
{
	struct srd_congestion *cc = &c->congestion;
	bool competing = now < cc->compete_until;

	if (!cc->round_marks || (!competing && cc->mark_rate <= MOST_MARKS))
		return false;
	if (c->recovery.top_acked > cc->cut_end)
		cut(c, competing ? KEPT_AFTER_LOSS : RATE_ONE - (cc->mark_rate - MOST_MARKS) / 2);
	cc->overflowed = true;
	return competing;
}

static bool yield_to_delay(struct srd_conn_state *c, u64 now)
{
	struct srd_congestion *cc = &c->congestion;
	u32 floor = cc->wary_rounds ? 0 : CPU_WINDOW;
	u64 target = target_rtt(cc);

	if (cc->round_rtt <= target) {
		cc->delayed_rounds = 0;
		cc->compete_until = 0;
		return false;
	}
	if (now < cc->compete_until)
		return false;
	if (!cc->delayed_rounds++)
		cc->contested_window = cc->window;
	if (cc->delayed_rounds > ROUNDS_TO_YIELD) {
		cc->delayed_rounds = 0;
		cc->compete_until = now + COMPETE_FOR;
		cc->window = max(cc->window, cc->contested_window);
		if (!cc->overflowed)
			cc->wary_rounds = 0;
	} else if (cc->window > floor && c->recovery.top_acked > cc->cut_end) {
		cut(c, max_t(u32, div_u64(target * RATE_ONE, cc->round_rtt), RATE_ONE / 2));
		cc->window = max(cc->window, floor);
	}
	return true;
}

static void grow(struct srd_conn_state *c)
{
	struct srd_congestion *cc = &c->congestion;
	u32 step = max_t(u32, c->mtu.size / 2, cc->window / 256);
	u64 target = target_rtt(cc);

	if (cc->starting)
		step = cc->window;
	else if (cc->calm_rounds >= ROUNDS_TO_HURRY ||
		 (!cc->wary_rounds && !cc->overflowed && cc->window < CPU_WINDOW))
		step = max(step, cc->window / 4);
	else if (!cc->round_lost && cc->mark_rate < MOST_MARKS && cc->round_rtt < target)
		step = max_t(u64, step, div_u64(cc->window / 8 * (target - cc->round_rtt), target));
	cc->window = min(cc->window + step, MAX_WINDOW);
}

static u16 blend(u32 average, u32 part, u32 whole)
{
	u32 rate = part ? div_u64((u64)min(part, whole) * RATE_ONE, whole ?: 1) : 0;

	return (3 * average + rate) / 4;
}

static void end_round(struct srd_conn_state *c, u64 now)
{
	struct srd_congestion *cc = &c->congestion;

	cc->mark_rate = blend(cc->mark_rate, cc->round_marks, cc->round_packets);
	/* A lone packet that is lost says little. */
	cc->loss_rate = blend(cc->loss_rate, cc->round_lost,
			      max(cc->round_lost + cc->round_acked, cc->window));
	if (cc->mark_rate > SOME_MARKS || cc->loss_rate > HEAVY_LOSS)
		cc->wary_rounds = WARY_ROUNDS;
	else if (cc->wary_rounds)
		cc->wary_rounds--;
	if (cc->limited && cc->round_rtt != U32_MAX) {
		if (cc->round_marks || shows_queue(cc, cc->round_rtt)) {
			cc->calm_rounds = 0;
			cc->starting = false;
		} else if (cc->calm_rounds < ROUNDS_TO_HURRY) {
			cc->calm_rounds++;
		}
		if (!yield_to_marks(c, now) && !yield_to_delay(c, now))
			grow(c);
	}
	cc->round_end = c->recovery.next_number;
	cc->last_round_rtt = cc->round_rtt;
	cc->round_rtt = U32_MAX;
	cc->round_acked = 0;
	cc->round_lost = 0;
	cc->round_packets = 0;
	cc->round_marks = 0;
	cc->limited = false;
}

void srd_congestion_ack(struct srd_conn_state *c, u64 now, const struct srd_feedback *feedback)
{
	struct srd_congestion *cc = &c->congestion;

	if (feedback->rtt)
		track_rtt(cc, now, feedback->rtt);
	cc->round_acked += feedback->bytes;
	cc->round_packets += feedback->packets;
	cc->round_marks += feedback->marks;
	if (c->recovery.top_acked > cc->round_end)
		end_round(c, now);
}
