// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The congestion window, one for all paths. A round is the flight of one
 * window. Each round is cut at most once, by the first of:
 *
 * - ECN, in proportion to the share of marked packets, as in DCTCP.
 * - Loss, if a queue goes with it or there is much of it. Other loss is noise.
 * - A standing queue: even the round's quickest packet was slow. This never
 *   takes the window below what busy CPUs need to keep batches flowing. If
 *   yielding does not drain the queue, the queue is someone else's, and for a
 *   while only ECN and loss count, as they do for that sender.
 */
#include "internal.h"

#define FIRST_WINDOW (1024 * 1024u)
#define DELAY_FLOOR (1024 * 1024u)
#define MAX_WINDOW (16 * 1024 * 1024u)

#define RATE_ONE 1024u
#define HEAVY_LOSS (RATE_ONE / 8)

#define QUEUE_NOISE (5 * SRD_US)
#define QUEUE_TARGET (100 * SRD_US)
#define BASE_RTT_LIFE (10 * SRD_SECOND)
#define ROUNDS_TO_YIELD 6
#define ROUNDS_TO_HURRY 3
#define COMPETE_FOR (10 * SRD_SECOND)

void srd_congestion_init(struct srd_congestion *cc)
{
	*cc = (struct srd_congestion){
		.window = FIRST_WINDOW,
		.base_rtt = U32_MAX,
		.next_base_rtt = U32_MAX,
		.round_rtt = U32_MAX,
		.mark_rate = RATE_ONE,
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

	cc->round_lost += bytes;
	if (record->number < cc->cut_end)
		return;
	if (cc->loss_rate > HEAVY_LOSS ||
	    (shows_queue(cc, c->recovery.latest_rtt) && !(record->flags & SRD_RECORD_EXPLORES))) {
		cut(c, RATE_ONE * 7 / 10);
		cc->undo_window = window;
	}
}

void srd_congestion_undo(struct srd_congestion *cc)
{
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

/* Returns true if the window must not grow. */
static bool yield_to_delay(struct srd_conn_state *c, u64 now)
{
	struct srd_congestion *cc = &c->congestion;
	u64 target = 2ULL * cc->base_rtt + QUEUE_TARGET;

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
	} else if (cc->window > DELAY_FLOOR && c->recovery.top_acked > cc->cut_end) {
		cut(c, max_t(u32, div_u64(target * RATE_ONE, cc->round_rtt), RATE_ONE / 2));
		cc->window = max(cc->window, DELAY_FLOOR);
	}
	return true;
}

static void grow(struct srd_conn_state *c)
{
	struct srd_congestion *cc = &c->congestion;
	u32 step = max_t(u32, c->mtu.size / 2, cc->window / 256);

	if (cc->starting)
		step = cc->window;
	else if (cc->calm_rounds >= ROUNDS_TO_HURRY)
		step = max(step, cc->window / 4);
	cc->window = min(cc->window + step, MAX_WINDOW);
}

static u16 blend(u32 average, u32 part, u32 whole, u32 weight)
{
	u32 rate = part ? div_u64((u64)min(part, whole) * RATE_ONE, whole ?: 1) : 0;

	return (average * (weight - 1) + rate) / weight;
}

static void end_round(struct srd_conn_state *c, u64 now)
{
	struct srd_congestion *cc = &c->congestion;

	cc->mark_rate = blend(cc->mark_rate, cc->round_marks, cc->round_packets, 16);
	cc->loss_rate = blend(cc->loss_rate, cc->round_lost, cc->round_lost + cc->round_acked, 4);
	if (cc->limited && cc->round_rtt != U32_MAX) {
		if (cc->round_marks || shows_queue(cc, cc->round_rtt)) {
			cc->calm_rounds = 0;
			cc->starting = false;
		} else if (cc->calm_rounds < ROUNDS_TO_HURRY) {
			cc->calm_rounds++;
		}
		if (!yield_to_delay(c, now))
			grow(c);
	}
	cc->round_end = c->recovery.next_number;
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
	if (feedback->marks && c->recovery.top_acked > cc->cut_end)
		cut(c, RATE_ONE - cc->mark_rate / 2);
	if (c->recovery.top_acked > cc->round_end)
		end_round(c, now);
}
