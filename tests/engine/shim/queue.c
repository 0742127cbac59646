// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Jobs that run at a given time, on threads of the queue's own. */
#include <linux/hrtimer.h>
#include <linux/overflow.h>
#include <linux/slab.h>
#include <pthread.h>
#include <time.h>

/* A job that is running, and may have been freed. */
struct run {
	struct list_head node;
	const struct shim_job *job;
	u64 due;
};

struct shim_queue {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct list_head pending;
	struct list_head runs;
	bool stopping;
	u32 nr_threads;
	struct shim_thread *threads[];
};

static void lock(struct shim_queue *queue)
{
	if (SHIM_THREADS || shim_options.is_parallel)
		pthread_mutex_lock(&queue->lock);
}

static void unlock(struct shim_queue *queue)
{
	if (SHIM_THREADS || shim_options.is_parallel)
		pthread_mutex_unlock(&queue->lock);
}

static void relax(struct shim_queue *queue)
{
	unlock(queue);
	shim_relax();
	lock(queue);
}

static bool is_running(struct shim_queue *queue, const struct shim_job *job)
{
	struct run *run;

	list_for_each_entry (run, &queue->runs, node)
		if (run->job == job)
			return true;
	return false;
}

static struct shim_job *next_job(struct shim_queue *queue)
{
	struct shim_job *job;

	list_for_each_entry (job, &queue->pending, node)
		if (!is_running(queue, job))
			return job;
	return NULL;
}

static void take_out(struct shim_job *job)
{
	if (job->pending)
		list_del(&job->node);
	WRITE_ONCE(job->pending, false);
}

static bool run_if_due(struct shim_queue *queue, struct shim_job *job)
{
	struct run run = { .job = job };

	if (!job || (job->due && job->due > ktime_get_ns()))
		return false;
	run.due = job->due;
	take_out(job);
	list_add(&run.node, &queue->runs);
	unlock(queue);
	shim_preempt_at(job);
	job->run(job);
	shim_assert(!shim_task.rcu_depth && !shim_task.spinlocks);
	lock(queue);
	list_del(&run.node);
	return true;
}

static void serve(void *argument)
{
	struct shim_queue *queue = argument;

	lock(queue);
	while (!queue->stopping) {
		struct shim_job *job = next_job(queue);
		u64 wake_at = job ? job->due : ktime_get_ns() + NSEC_PER_SEC;
		struct timespec time = { wake_at / NSEC_PER_SEC, wake_at % NSEC_PER_SEC };

		if (!run_if_due(queue, job))
			pthread_cond_timedwait(&queue->changed, &queue->lock, &time);
	}
	unlock(queue);
}

bool shim_queue_run_one(struct shim_queue *queue)
{
	bool ran;

	lock(queue);
	ran = run_if_due(queue, next_job(queue));
	unlock(queue);
	return ran;
}

void shim_queue_add(struct shim_queue *queue, struct shim_job *job, u64 due, bool move)
{
	struct list_head *before;

	lock(queue);
	if (move || !job->pending) {
		take_out(job);
		before = queue->pending.prev;
		while (before != &queue->pending &&
		       list_entry(before, struct shim_job, node)->due > due)
			before = before->prev;
		list_add(&job->node, before);
		job->due = due;
		WRITE_ONCE(job->pending, true);
		if (SHIM_THREADS && next_job(queue) == job)
			pthread_cond_broadcast(&queue->changed);
	}
	unlock(queue);
}

void shim_queue_cancel(struct shim_queue *queue, struct shim_job *job)
{
	lock(queue);
	for (take_out(job); is_running(queue, job); take_out(job))
		relax(queue);
	unlock(queue);
}

static bool has_due(struct shim_queue *queue, u64 time)
{
	struct shim_job *first = list_first_entry_or_null(&queue->pending, struct shim_job, node);
	struct run *run;

	list_for_each_entry (run, &queue->runs, node)
		if (run->due <= time)
			return true;
	return first && first->due <= time;
}

void shim_queue_flush(struct shim_queue *queue, u64 time)
{
	lock(queue);
	while (has_due(queue, time))
		if (SHIM_THREADS || !run_if_due(queue, next_job(queue)))
			relax(queue);
	unlock(queue);
}

bool shim_queue_has_job_in(struct shim_queue *queue, const void *memory, size_t size)
{
	struct shim_job *job;
	bool found = false;

	lock(queue);
	list_for_each_entry (job, &queue->pending, node)
		found |= (unsigned long)job - (unsigned long)memory < size;
	unlock(queue);
	return found;
}

struct shim_queue *shim_queue_create(u32 nr_threads)
{
	struct shim_queue *queue = kzalloc(struct_size(queue, threads, nr_threads), GFP_KERNEL);
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&queue->changed, &attributes);
	pthread_mutex_init(&queue->lock, NULL);
	INIT_LIST_HEAD(&queue->pending);
	INIT_LIST_HEAD(&queue->runs);
	while (SHIM_THREADS && queue->nr_threads < nr_threads)
		queue->threads[queue->nr_threads++] = shim_thread_start(serve, queue);
	return queue;
}

void shim_queue_destroy(struct shim_queue *queue)
{
	lock(queue);
	queue->stopping = true;
	pthread_cond_broadcast(&queue->changed);
	unlock(queue);
	while (queue->nr_threads)
		shim_thread_join(queue->threads[--queue->nr_threads]);
	if (!list_empty(&queue->pending))
		shim_fail("a job is still pending at the end");
	kfree(queue);
}
