// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Polling makes one batch of many doorbells, but delays each request by up to a
 * period. It starts after a streak of hurried doorbells, and stops when it finds
 * little. A process that waits for each reply can look hurried too, and often only
 * polling tells the two apart. So each time it has not paid, the streak doubles
 * for a while.
 */
#include <linux/sizes.h>

#include "../../compat.h"
#include "doorbell.h"
#include "ring.h"

/* A period is several times what a run of the timer costs, to leave the process time to post. */
#define RUNS_PER_PERIOD 3
#define SHORTEST_PERIOD_NS (50 * NSEC_PER_USEC)
#define LONGEST_PERIOD_NS NSEC_PER_MSEC
#define SHORTEST_STREAK 4
#define BACKOFF_LIFE_NS (256 * NSEC_PER_MSEC)
#define MOST_IDLE_RUNS 4
/* A doorbell that starts this many requests, or KiB, is a batch already. */
#define BATCH 16

/* A run costs a doorbell, and an interrupt. That takes about as long again as it is late. */
static void start_period(struct sefa_polling *polling)
{
	u32 cost = polling->usual_ns + 2 * polling->late_ns;

	polling->due = ktime_get_ns() +
		       clamp_t(u32, RUNS_PER_PERIOD * cost, SHORTEST_PERIOD_NS, LONGEST_PERIOD_NS);
	hrtimer_start(&polling->timer, polling->due, HRTIMER_MODE_ABS_SOFT);
}

/* Adds to a running mean. A sample far above that was interrupted, and counts for less. */
static u32 mean_with(u32 mean, u64 sample)
{
	u32 bounded = min_t(u64, sample, LONGEST_PERIOD_NS);

	return mean ? (3 * mean + min(bounded, 2 * mean)) / 4 : bounded;
}

static void set_polling(struct sefa_qp *qp, bool on)
{
	lockdep_assert_held(&qp->sq->lock);
	qp->sq->polling.on = on;
	if (!qp->features.trapped_doorbell)
		WRITE_ONCE(qp->config.sq_doorbell->nic_awake, cpu_to_le32(on));
}

void sefa_doorbell_stop_polling(struct sefa_qp *qp, enum sefa_context context)
{
	struct sefa_polling *polling = &qp->sq->polling;

	spin_lock_bh(&qp->sq->lock);
	set_polling(qp, false);
	polling->streak = 0;
	polling->backoff = polling->saved > 0 ? 0 : polling->backoff + 1;
	polling->stopped_at = ktime_get_ns();
	spin_unlock_bh(&qp->sq->lock);
	/* Either the process sees that it must ring, or we see its word. */
	smp_mb();
	sefa_sq_run(qp, &(struct sefa_pass){ .context = context, .doorbell = SEFA_READ_WORD });
}

static enum hrtimer_restart polling_timer_fn(struct hrtimer *timer)
{
	struct sefa_pass pass = { .context = SEFA_IN_SOFTIRQ, .doorbell = SEFA_READ_WORD };
	struct sefa_sq *sq = container_of(timer, struct sefa_sq, polling.timer);
	struct sefa_polling *polling = &sq->polling;
	struct sefa_qp *qp = sq->qp;
	u64 now = ktime_get_ns();
	bool idle;

	sefa_count(qp->nic, SEFA_TIMER_RUNS, 1);
	sefa_sq_run(qp, &pass);

	spin_lock(&sq->lock);
	if (now > polling->due)
		polling->late_ns = mean_with(polling->late_ns, now - polling->due);
	polling->saved += (s64)pass.requests - 1;
	polling->idle_runs = pass.requests > 1 ? 0 : polling->idle_runs + 1;
	idle = polling->on && polling->idle_runs >= MOST_IDLE_RUNS;
	spin_unlock(&sq->lock);
	if (idle && sefa_gate_enter(&qp->gate)) {
		if (qp->features.trapped_doorbell)
			qp->config.polling_idle(qp);
		else
			sefa_doorbell_stop_polling(qp, SEFA_IN_SOFTIRQ);
		sefa_gate_leave(&qp->gate);
	}

	spin_lock(&sq->lock);
	if (polling->on)
		start_period(polling);
	spin_unlock(&sq->lock);
	return HRTIMER_NORESTART;
}

/* A doorbell is hurried if the process spends more time on doorbells than between them. */
static void track_streak(struct sefa_sq *sq, const struct sefa_pass *pass, u64 began_at)
{
	bool is_small = pass->requests && pass->requests < BATCH && pass->bytes < BATCH * SZ_1K;
	struct sefa_polling *polling = &sq->polling;
	u64 now = ktime_get_ns();
	u32 cost = min_t(u64, now - began_at, LONGEST_PERIOD_NS);

	/* If only these requests are under way, the process may be waiting for each. */
	if (!is_small || began_at >= polling->hurried_until)
		polling->streak = 0;
	else if (atomic_read(&sq->active) != pass->requests)
		polling->streak++;
	polling->hurried_until = now + cost;
	if (is_small)
		polling->usual_ns = mean_with(polling->usual_ns, cost);
}

static u64 needed_streak(const struct sefa_polling *polling, u64 now)
{
	/* The process may since have begun to post in bursts shorter than the doubled streak. */
	if (now > polling->stopped_at + BACKOFF_LIFE_NS)
		return SHORTEST_STREAK;
	return (u64)SHORTEST_STREAK << min(polling->backoff, 32U);
}

__flatten bool sefa_doorbell_ring(struct sefa_qp *qp, enum sefa_context context,
				  enum sefa_doorbell_source source, u64 began_at)
{
	struct sefa_pass pass = { .context = context, .doorbell = source };
	struct sefa_polling *polling = &qp->sq->polling;
	bool starts;

	sefa_sq_run(qp, &pass);
	sefa_count(qp->nic, SEFA_DOORBELLS, 1);
	spin_lock_bh(&qp->sq->lock);
	track_streak(qp->sq, &pass, began_at);
	/* Polling would run batches together, so a limit on them could not be checked. */
	starts = !polling->on && !qp->config.max_batch &&
		 polling->streak >= needed_streak(polling, began_at);
	if (starts) {
		set_polling(qp, true);
		polling->idle_runs = 0;
		polling->saved = 0;
		start_period(polling);
		sefa_count(qp->nic, SEFA_POLLING_STARTS, 1);
	}
	spin_unlock_bh(&qp->sq->lock);
	return starts;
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
