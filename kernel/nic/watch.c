// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A watch turns many doorbells into one batch, but delays each request by up to
 * a tick. A process that waits for each reply before it posts again can look
 * hurried too, and often only a watch tells the two apart. So a watch that finds
 * little is tried again less and less often, and one that finds much outlasts
 * longer pauses and starts again sooner.
 */
#include <linux/sizes.h>

#include "../compat.h"
#include "nic.h"
#include "qp.h"

#define SHORTEST_TICK_NS (50 * NSEC_PER_USEC)
#define LONGEST_TICK_NS NSEC_PER_MSEC
#define DOORBELLS_PER_TICK 3
#define STREAK 8
#define STREAK_AFTER_SUCCESS 1
/* A doorbell that moves more than this has paid for itself. */
#define SMALL_BYTES SZ_16K
#define SMALL_REQUESTS 16
#define FEWEST_IDLE_TICKS 2
#define MOST_IDLE_TICKS 8
#define REQUESTS_PER_IDLE_TICK 16
#define BUSY_REQUESTS 2 /* in a tick */
#define FIRST_COOLDOWN_NS (2 * NSEC_PER_MSEC)
#define LONGEST_COOLDOWN_NS (256 * NSEC_PER_MSEC)

/* A tick costs what a doorbell does, and must leave the process time to post, on any machine. */
static void await_tick(struct sefa_watch *watch)
{
	hrtimer_start(&watch->timer,
		      clamp_t(u32, DOORBELLS_PER_TICK * watch->usual_ns, SHORTEST_TICK_NS,
			      LONGEST_TICK_NS), HRTIMER_MODE_REL_SOFT);
}

static u32 earned_idle_ticks(const struct sefa_watch *watch)
{
	return clamp_t(u32, watch->requests / REQUESTS_PER_IDLE_TICK, FEWEST_IDLE_TICKS,
		       MOST_IDLE_TICKS);
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct sefa_turn turn = { .context = SEFA_IN_SOFTIRQ, .doorbell = SEFA_READ_WORD };
	struct sefa_qp *qp = container_of(timer, struct sefa_qp, watch.timer);
	struct sefa_watch *watch = &qp->watch;
	bool idle;

	sefa_count(qp->nic, SEFA_TIMER_RUNS, 1);
	sefa_sq_run(qp, &turn);

	spin_lock(&qp->sq.lock);
	watch->ticks++;
	watch->requests += turn.requests;
	watch->idle_ticks = turn.requests >= BUSY_REQUESTS ? 0 :
			    min(watch->idle_ticks + 1, MOST_IDLE_TICKS);
	idle = watch->on && watch->idle_ticks >= earned_idle_ticks(watch);
	spin_unlock(&qp->sq.lock);
	if (idle && sefa_gate_enter(&qp->gate)) {
		qp->config.watch_is_idle(qp);
		sefa_gate_leave(&qp->gate);
	}

	spin_lock(&qp->sq.lock);
	if (watch->on)
		await_tick(watch);
	spin_unlock(&qp->sq.lock);
	return HRTIMER_NORESTART;
}

static void begin(struct sefa_qp *qp)
{
	struct sefa_watch *watch = &qp->watch;

	watch->on = true;
	watch->streak = 0;
	watch->idle_ticks = 0;
	watch->ticks = 0;
	watch->requests = 0;
	if (qp->config.native)
		WRITE_ONCE(qp->config.sq_doorbell->nic_awake, cpu_to_le32(1));
	await_tick(watch);
	sefa_count(qp->nic, SEFA_WATCHES, 1);
}

/* One that takes far longer than usual was interrupted. */
static void track_cost(struct sefa_watch *watch, u32 cost)
{
	u32 usual = watch->usual_ns ?: cost;

	watch->usual_ns = (3 * usual + min(cost, 2 * usual)) / 4;
}

/* All its earlier requests had ended, and these have not: it may be waiting for each. */
static bool may_take_turns(const struct sefa_qp *qp, const struct sefa_turn *turn)
{
	return atomic_read(&qp->sq.active) == turn->requests;
}

bool sefa_watch_consider(struct sefa_qp *qp, const struct sefa_turn *turn, u64 started_at)
{
	bool small = turn->requests && turn->requests < SMALL_REQUESTS && turn->bytes < SMALL_BYTES;
	struct sefa_watch *watch = &qp->watch;
	u64 now = ktime_get_ns();
	u64 cost = now - started_at;
	bool begins;

	sefa_count(qp->nic, SEFA_DOORBELLS, 1);
	spin_lock_bh(&qp->sq.lock);
	/* Hurried: the process spends more time on doorbells than between them. */
	if (!small || started_at >= watch->hurried_until)
		watch->streak = 0;
	else if (!may_take_turns(qp, turn))
		watch->streak = min(watch->streak + 1, STREAK);
	watch->hurried_until = now + cost;
	if (small)
		track_cost(watch, min_t(u64, cost, LONGEST_TICK_NS));
	begins = !watch->on && watch->streak >= (watch->paid ? STREAK_AFTER_SUCCESS : STREAK) &&
		 now >= watch->allowed_at;
	if (begins)
		begin(qp);
	spin_unlock_bh(&qp->sq.lock);
	return begins;
}

void sefa_watch_stop(struct sefa_qp *qp, enum sefa_turn_context context)
{
	struct sefa_watch *watch = &qp->watch;

	spin_lock_bh(&qp->sq.lock);
	watch->on = false;
	watch->paid = watch->requests >= STREAK + watch->ticks;
	if (watch->paid)
		watch->cooldown_ns = 0;
	else
		watch->cooldown_ns = clamp_t(u32, 2 * watch->cooldown_ns, FIRST_COOLDOWN_NS,
					     LONGEST_COOLDOWN_NS);
	watch->allowed_at = ktime_get_ns() + watch->cooldown_ns;
	if (qp->config.native)
		WRITE_ONCE(qp->config.sq_doorbell->nic_awake, 0);
	spin_unlock_bh(&qp->sq.lock);
	/* Either the process sees that it must ring, or we see its word. */
	smp_mb();
	sefa_sq_run(qp, &(struct sefa_turn){ .context = context, .doorbell = SEFA_READ_WORD });
}

void sefa_watch_init(struct sefa_watch *watch)
{
	sefa_timer_setup(&watch->timer, tick);
}

void sefa_watch_destroy(struct sefa_qp *qp)
{
	spin_lock_bh(&qp->sq.lock);
	qp->watch.on = false;
	spin_unlock_bh(&qp->sq.lock);
	hrtimer_cancel(&qp->watch.timer);
}
