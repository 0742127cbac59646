// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A watch turns many doorbells into one batch, but delays each request by up to
 * a tick. A process that waits for each reply before it posts again can look
 * hurried too, and often only a watch tells the two apart. So a watch that finds
 * little is tried again less and less often, and one that finds much outlasts
 * longer pauses and starts again sooner.
 */
#include <linux/sizes.h>

#include "../../compat.h"
#include "doorbell.h"
#include "ring.h"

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
static void await_tick(struct sefa_polling *polling)
{
	hrtimer_start(&polling->timer,
		      clamp_t(u32, DOORBELLS_PER_TICK * polling->usual_ns, SHORTEST_TICK_NS,
			      LONGEST_TICK_NS), HRTIMER_MODE_REL_SOFT);
}

static u32 earned_idle_ticks(const struct sefa_polling *polling)
{
	return clamp_t(u32, polling->requests / REQUESTS_PER_IDLE_TICK, FEWEST_IDLE_TICKS,
		       MOST_IDLE_TICKS);
}

static enum hrtimer_restart polling_timer_fn(struct hrtimer *timer)
{
	struct sefa_pass pass = { .context = SEFA_IN_SOFTIRQ, .doorbell = SEFA_READ_WORD };
	struct sefa_qp *qp = container_of(timer, struct sefa_sq, polling.timer)->qp;
	struct sefa_polling *polling = &qp->sq->polling;
	bool idle;

	sefa_count(qp->nic, SEFA_TIMER_RUNS, 1);
	sefa_sq_run(qp, &pass);

	spin_lock(&qp->sq->lock);
	polling->ticks++;
	polling->requests += pass.requests;
	polling->idle_ticks = pass.requests >= BUSY_REQUESTS ? 0 :
			    min(polling->idle_ticks + 1, MOST_IDLE_TICKS);
	idle = polling->on && polling->idle_ticks >= earned_idle_ticks(polling);
	spin_unlock(&qp->sq->lock);
	if (idle && sefa_gate_enter(&qp->gate)) {
		if (qp->features.trapped_doorbell)
			qp->config.polling_idle(qp);
		else
			sefa_doorbell_stop_polling(qp, SEFA_IN_SOFTIRQ);
		sefa_gate_leave(&qp->gate);
	}

	spin_lock(&qp->sq->lock);
	if (polling->on)
		await_tick(polling);
	spin_unlock(&qp->sq->lock);
	return HRTIMER_NORESTART;
}

static void begin(struct sefa_qp *qp)
{
	struct sefa_polling *polling = &qp->sq->polling;

	polling->on = true;
	polling->streak = 0;
	polling->idle_ticks = 0;
	polling->ticks = 0;
	polling->requests = 0;
	if (!qp->features.trapped_doorbell)
		WRITE_ONCE(qp->config.sq_doorbell->nic_awake, cpu_to_le32(1));
	await_tick(polling);
	sefa_count(qp->nic, SEFA_POLLING_STARTS, 1);
}

/* One that takes far longer than usual was interrupted. */
static void track_cost(struct sefa_polling *polling, u32 cost)
{
	u32 usual = polling->usual_ns ?: cost;

	polling->usual_ns = (3 * usual + min(cost, 2 * usual)) / 4;
}

/* All its earlier requests had ended, and these have not: it may be waiting for each. */
static bool may_take_turns(const struct sefa_qp *qp, const struct sefa_pass *pass)
{
	return atomic_read(&qp->sq->active) == pass->requests;
}

static bool consider(struct sefa_qp *qp, const struct sefa_pass *pass, u64 started_at)
{
	bool small = pass->requests && pass->requests < SMALL_REQUESTS && pass->bytes < SMALL_BYTES;
	struct sefa_polling *polling = &qp->sq->polling;
	u64 now = ktime_get_ns();
	u64 cost = now - started_at;
	bool begins;

	sefa_count(qp->nic, SEFA_DOORBELLS, 1);
	spin_lock_bh(&qp->sq->lock);
	/* Hurried: the process spends more time on doorbells than between them. */
	if (!small || started_at >= polling->hurried_until)
		polling->streak = 0;
	else if (!may_take_turns(qp, pass))
		polling->streak = min(polling->streak + 1, STREAK);
	polling->hurried_until = now + cost;
	if (small)
		track_cost(polling, min_t(u64, cost, LONGEST_TICK_NS));
	begins = !polling->on && polling->streak >= (polling->paid ? STREAK_AFTER_SUCCESS : STREAK) &&
		 now >= polling->allowed_at;
	if (begins)
		begin(qp);
	spin_unlock_bh(&qp->sq->lock);
	return begins;
}

bool sefa_doorbell_ring(struct sefa_qp *qp, enum sefa_context context,
			enum sefa_doorbell_source source, u64 began_at)
{
	struct sefa_pass pass = { .context = context, .doorbell = source };

	sefa_sq_run(qp, &pass);
	return consider(qp, &pass, began_at);
}

void sefa_doorbell_stop_polling(struct sefa_qp *qp, enum sefa_context context)
{
	struct sefa_polling *polling = &qp->sq->polling;

	spin_lock_bh(&qp->sq->lock);
	polling->on = false;
	polling->paid = polling->requests >= STREAK + polling->ticks;
	if (polling->paid)
		polling->cooldown_ns = 0;
	else
		polling->cooldown_ns = clamp_t(u32, 2 * polling->cooldown_ns, FIRST_COOLDOWN_NS,
					       LONGEST_COOLDOWN_NS);
	polling->allowed_at = ktime_get_ns() + polling->cooldown_ns;
	if (!qp->features.trapped_doorbell)
		WRITE_ONCE(qp->config.sq_doorbell->nic_awake, 0);
	spin_unlock_bh(&qp->sq->lock);
	/* Either the process sees that it must ring, or we see its word. */
	smp_mb();
	sefa_sq_run(qp, &(struct sefa_pass){ .context = context, .doorbell = SEFA_READ_WORD });
}

void sefa_doorbell_init(struct sefa_qp *qp)
{
	sefa_timer_setup(&qp->sq->polling.timer, polling_timer_fn);
}

void sefa_doorbell_destroy(struct sefa_qp *qp)
{
	spin_lock_bh(&qp->sq->lock);
	qp->sq->polling.on = false;
	spin_unlock_bh(&qp->sq->lock);
	hrtimer_cancel(&qp->sq->polling.timer);
}
