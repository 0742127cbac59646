// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "queue.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>

#define NS_PER_SECOND 1000000000
#define NS_PER_MS 1000000
/* Beyond this, submitting runs the oldest work. It bounds the searches below. */
#define DEPTH 1024

static struct work *head, **tail = &head;
static size_t depth;
static uint64_t last_ticket;
static pthread_cond_t worker_wakes = PTHREAD_COND_INITIALIZER;
static pthread_cond_t host_function_ends = PTHREAD_COND_INITIALIZER;

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

static bool is_host_function(const struct work *work)
{
	return work->function || work->callback;
}

/* Whether CUDA orders later after earlier, which was submitted before it. */
static bool precedes(const struct work *earlier, const struct work *later)
{
	const struct lane *a = &earlier->lane, *b = &later->lane;

	if (later->after == earlier->ticket)
		return true;
	if (a->context != b->context)
		return false;
	return a->stream == b->stream || (!a->stream && b->blocking) || (!b->stream && a->blocking);
}

/* The oldest queued work that precedes this, which need not be queued itself. */
static struct work *predecessor(const struct work *work)
{
	for (struct work *earlier = head; earlier && earlier != work; earlier = earlier->next)
		if (precedes(earlier, work))
			return earlier;
	return NULL;
}

static struct work *find(uint64_t ticket)
{
	struct work *work = head;

	while (work && work->ticket < ticket)
		work = work->next;
	return work && work->ticket == ticket ? work : NULL;
}

static void complete(struct work *work)
{
	struct work **link = &head;

	if (work->run)
		work->run(work);
	while (*link != work)
		link = &(*link)->next;
	*link = work->next;
	if (!*link)
		tail = link;
	depth--;
	free(work->staged);
	free(work);
}

/* Runs one piece of work on the way to this one. False if that is for the worker to do. */
static bool advance(struct work *work)
{
	for (struct work *earlier; (earlier = predecessor(work));)
		work = earlier;
	if (!is_host_function(work)) {
		complete(work);
		return true;
	}
	work->due_ns = 0;
	pthread_cond_signal(&worker_wakes);
	return false;
}

static void call_host_function(const struct work *work)
{
	pthread_mutex_unlock(&driver.lock);
	if (work->function)
		work->function(work->data);
	else
		work->callback(work->lane.stream, CUDA_SUCCESS, work->data);
	pthread_mutex_lock(&driver.lock);
	pthread_cond_broadcast(&host_function_ends);
}

/* A host function that a thread waits for, or else the oldest work. Neither has a predecessor. */
static struct work *most_urgent(void)
{
	for (struct work *work = head; work; work = work->next)
		if (!work->due_ns)
			return work;
	return head;
}

static void *worker(void *unused)
{
	in_host_function = true;
	pthread_mutex_lock(&driver.lock);
	for (;;) {
		struct work *work = most_urgent();

		if (!work) {
			pthread_cond_wait(&worker_wakes,
					  &driver.lock); /* NOLINT(*-wake-up-functions,cert-con*) */
		} else if (work->due_ns > now_ns()) {
			struct timespec due = { work->due_ns / NS_PER_SECOND,
						work->due_ns % NS_PER_SECOND };

			pthread_cond_clockwait(&worker_wakes, &driver.lock, CLOCK_MONOTONIC, &due);
		} else {
			if (is_host_function(work))
				call_host_function(work);
			complete(work);
		}
	}
	return NULL;
}

static CUresult start_worker(void)
{
	static bool started;
	sigset_t all, before;
	pthread_t thread;

	if (started)
		return CUDA_SUCCESS;
	/* The program's signals are for its own threads. */
	sigfillset(&all);
	sigdelset(&all, SIGSEGV);
	sigdelset(&all, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	started = !pthread_create(&thread, NULL, worker, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!started)
		return FAIL(CUDA_ERROR_OPERATING_SYSTEM, "cannot start a thread for streams");
	pthread_setname_np(thread, "sefa-cuda");
	pthread_detach(thread);
	return CUDA_SUCCESS;
}

CUresult queue_submit(struct work *work)
{
	struct work *queued;
	CUresult error;

	work->ticket = ++last_ticket;
	/* Only copies and host functions take time, and only when they are not waited for at once.
	 */
	if (!is_host_function(work) && (!work->size || work->at_once || !driver.delay_ms) &&
	    !predecessor(work)) {
		if (work->run)
			work->run(work);
		free(work->staged);
		return CUDA_SUCCESS;
	}
	error = start_worker();
	queued = error ? NULL : malloc(sizeof(*queued));
	if (!queued) {
		free(work->staged);
		return error ? error : CUDA_ERROR_OUT_OF_MEMORY;
	}
	*queued = *work;
	queued->due_ns = now_ns() + driver.delay_ms * NS_PER_MS;
	queued->next = NULL;
	if (!head)
		pthread_cond_signal(&worker_wakes);
	*tail = queued;
	tail = &queued->next;
	if (++depth > DEPTH)
		advance(head);
	if (work->at_once)
		queue_wait(work->ticket);
	return CUDA_SUCCESS;
}

bool queue_is_done(uint64_t ticket)
{
	return !find(ticket);
}

void queue_wait(uint64_t ticket)
{
	for (struct work *work; (work = find(ticket));)
		if (!advance(work))
			pthread_cond_wait(&host_function_ends, &driver.lock);
}

bool queue_poll(uint64_t ticket)
{
	struct work *work = find(ticket);
	bool done = !work;

	while (work && advance(work))
		work = find(ticket);
	return done;
}

bool queue_poll_lane(const struct lane *lane)
{
	const struct work next = { .lane = *lane };
	struct work *work = predecessor(&next);
	bool done = !work;

	while (work && advance(work))
		work = predecessor(&next);
	return done;
}

void queue_finish_context(CUcontext context)
{
	uint64_t last = last_ticket;
	const struct work *work = head;

	while (work && work->ticket <= last) {
		if (work->lane.context != context) {
			work = work->next;
			continue;
		}
		queue_wait(work->ticket);
		work = head;
	}
}

static bool touches(const struct work *work, const struct span *span)
{
	return work->size && (span_overlaps(span, work->to, work->size) ||
			      (work->from && span_overlaps(span, work->from, work->size)));
}

struct range *queue_idle_range(uintptr_t address)
{
	for (struct range *range; (range = range_find(address));) {
		const struct work *work = head;

		while (work && !touches(work, &range->span))
			work = work->next;
		if (!work)
			return range;
		queue_wait(work->ticket);
	}
	return NULL;
}
