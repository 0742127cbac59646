// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Timers, work items and RCU callbacks, each kind on a queue of its own. */
#include <linux/bottom_half.h>
#include <linux/hrtimer.h>
#include <linux/random.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/timer.h>
#include <linux/workqueue.h>

#include "task.h"

/* A softirq can wait for ksoftirqd, so one timer in so many runs up to so much late. */
#define LATE_ODDS 8
#define LATEST_NS (4 * NSEC_PER_MSEC)

struct workqueue_struct *system_highpri_wq;

static struct shim_queue *timers, *works, *callbacks;

static void run_timer(struct shim_job *job)
{
	struct hrtimer *timer = container_of(job, struct hrtimer, job);

	local_bh_disable();
	timer->function(timer);
	local_bh_enable();
}

void shim_hrtimer_setup(struct hrtimer *timer, enum hrtimer_restart (*function)(struct hrtimer *))
{
	*timer = (struct hrtimer){ .job.run = run_timer, .function = function };
}

void hrtimer_start_range_ns(struct hrtimer *timer, u64 time, u64 slack, enum hrtimer_mode mode)
{
	if (mode == HRTIMER_MODE_REL_SOFT)
		time += ktime_get_ns();
	if (SHIM_THREADS && !get_random_u32_below(LATE_ODDS))
		time += get_random_u32_below(LATEST_NS);
	shim_queue_add(timers, &timer->job, time + slack, true);
}

void hrtimer_cancel(struct hrtimer *timer)
{
	shim_queue_cancel(timers, &timer->job);
}

static void run_coarse_timer(struct shim_job *job)
{
	struct timer_list *timer = container_of(job, struct timer_list, job);

	local_bh_disable();
	timer->function(timer);
	local_bh_enable();
}

void timer_setup(struct timer_list *timer, void (*function)(struct timer_list *), u32 flags)
{
	*timer = (struct timer_list){ .job.run = run_coarse_timer, .function = function };
}

void mod_timer(struct timer_list *timer, unsigned long expires)
{
	shim_queue_add(timers, &timer->job, expires * TICK_NSEC, true);
}

void timer_delete_sync(struct timer_list *timer)
{
	shim_queue_cancel(timers, &timer->job);
}

void shim_run_work(struct shim_job *job)
{
	struct work_struct *work = container_of(job, struct work_struct, job);

	work->function(work);
}

void shim_queue_work(struct work_struct *work, unsigned long delay)
{
	shim_queue_add(works, &work->job, ktime_get_ns() + delay * (NSEC_PER_SEC / HZ), false);
}

static void queue_now(void *work)
{
	shim_queue_work(work, 0);
}

void queue_rcu_work(struct workqueue_struct *queue, struct rcu_work *work)
{
	shim_call_rcu(&work->rcu, queue_now, &work->work);
}

void cancel_work_sync(struct work_struct *work)
{
	might_sleep();
	shim_queue_cancel(works, &work->job);
}

void flush_workqueue(struct workqueue_struct *queue)
{
	might_sleep();
	shim_queue_flush(works, ktime_get_ns());
}

void synchronize_rcu(void)
{
	might_sleep();
	shim_wait_for_readers();
}

/* One grace period serves every callback that was queued before it began. */
static void run_callback(struct shim_job *job)
{
	struct rcu_head *head = container_of(job, struct rcu_head, job);
	static u64 period_began_at;

	if (job->due >= period_began_at) {
		period_began_at = ktime_get_ns();
		synchronize_rcu();
	}
	head->function(head->object);
}

void shim_call_rcu(struct rcu_head *head, void (*function)(void *object), void *object)
{
	*head = (struct rcu_head){ .job.run = run_callback,
				   .function = function,
				   .object = object };
	smp_mb();
	shim_queue_add(callbacks, &head->job, ktime_get_ns(), false);
}

static void free_object(void *object)
{
	kfree(object);
}

/* As CONFIG_DEBUG_OBJECTS_FREE, but before the grace period, in which a short timer would run. */
void shim_kfree_rcu(struct rcu_head *head, void *object)
{
	size_t size = ksize(object);

	if (shim_queue_has_job_in(timers, object, size) ||
	    shim_queue_has_job_in(works, object, size))
		shim_fail("an object is freed with a timer or work item pending");
	shim_call_rcu(head, free_object, object);
}

void rcu_barrier(void)
{
	might_sleep();
	shim_queue_flush(callbacks, ktime_get_ns());
}

void shim_run_due(void)
{
	shim_queue_run_one(timers);
	shim_queue_run_one(works);
	shim_queue_run_one(callbacks);
}

void shim_start(struct shim_options options)
{
	shim_options = options;
	shim_task_init(0);
	timers = shim_queue_create(2);
	works = shim_queue_create(2);
	callbacks = shim_queue_create(1);
	system_highpri_wq = (struct workqueue_struct *)works;
}

void shim_stop(void)
{
	rcu_barrier();
	shim_queue_destroy(callbacks);
	shim_queue_destroy(works);
	shim_queue_destroy(timers);
}
