// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Threads as the kernel's tasks: their CPUs, their RCU sections, and their delays. */
#include <linux/hrtimer.h>
#include <linux/percpu.h>
#include <linux/random.h>
#include <linux/wait_bit.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#include "task.h"

#define MAX_TASKS 24
#define SITES 1024
/* A task forgets which places it has visited after so many visits. */
#define VISITS_PER_EPOCH 32768
#define SHORT_DELAY_NS (100 * NSEC_PER_USEC)
#define LONG_DELAY_NS (3 * NSEC_PER_MSEC)

struct shim_thread {
	pthread_t thread;
	u32 number;
	void (*run)(void *argument);
	void *argument;
};

__thread struct shim_task shim_task;
struct shim_options shim_options;
struct shim_lock_stat shim_lock_stat;

static u32 nr_threads;
static __thread u32 own_number;
/* For each task, a count that is odd while it is in an RCU section. */
static u64 crossings[MAX_TASKS];
/* For each task, what it has last used while it is in a long delay, or NULL. */
static const void *stalled_on[MAX_TASKS];

void shim_task_init(u32 number)
{
	own_number = number;
	shim_task.cpu = number % NR_CPUS;
	shim_task.random = shim_hash(&number, sizeof(number), shim_options.seed);
	prctl(PR_SET_TIMERSLACK, 1);
}

static void *run_thread(void *argument)
{
	struct shim_thread *thread = argument;

	shim_task_init(thread->number);
	thread->run(thread->argument);
	return NULL;
}

struct shim_thread *shim_thread_start(void (*run)(void *argument), void *argument)
{
	struct shim_thread *thread = kzalloc(sizeof(*thread), GFP_KERNEL);

	*thread = (struct shim_thread){ .number = ++nr_threads, .run = run, .argument = argument };
	if (thread->number >= MAX_TASKS ||
	    pthread_create(&thread->thread, NULL, run_thread, thread))
		shim_fail("cannot start thread %u", thread->number);
	return thread;
}

void shim_thread_join(struct shim_thread *thread)
{
	pthread_join(thread->thread, NULL);
	kfree(thread);
}

u64 ktime_get_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

void shim_sleep_ns(u64 duration)
{
	nanosleep(&(struct timespec){ duration / NSEC_PER_SEC, duration % NSEC_PER_SEC }, NULL);
}

void shim_relax(void)
{
	if (SHIM_THREADS)
		shim_sleep_ns(SHORT_DELAY_NS);
	else
		shim_run_due();
}

static void stall(const void *variable)
{
	WRITE_ONCE(stalled_on[own_number], variable);
	shim_sleep_ns(get_random_u32_below(LONG_DELAY_NS));
	WRITE_ONCE(stalled_on[own_number], NULL);
}

bool shim_is_stalled_on(const void *object)
{
	size_t size = ksize(object);

	for (u32 i = 0; i < MAX_TASKS; i++)
		if ((unsigned long)READ_ONCE(stalled_on[i]) - (unsigned long)object < size)
			return true;
	return false;
}

/*
 * A race needs one task to stand still in a window of a few instructions while another does much.
 * The odds of a delay fall with each visit to a place, so rare paths get nearly as many as hot
 * ones.
 */
noinline void shim_delay_at_random(const void *variable)
{
	static __thread u16 visits[SITES];
	static __thread const void *last_used;
	static __thread u32 total;
	u64 site = (unsigned long)__builtin_return_address(0);
	u16 *count = &visits[shim_random(&site) % SITES];
	u32 dice = get_random_u32_below(8 + 8 * (*count)++);

	last_used = variable ?: last_used;
	if (shim_task.never_delayed)
		return;
	if (dice == 0)
		stall(last_used);
	else if (dice == 1)
		shim_sleep_ns(get_random_u32_below(SHORT_DELAY_NS));
	if (++total % VISITS_PER_EPOCH == 0)
		memset(visits, 0, sizeof(visits));
}

/* Only ever a release: readers are not ordered among themselves, or after a grace period. */
void shim_rcu_cross(void)
{
	u64 *count = &crossings[own_number];

	smp_store_release(count, READ_ONCE(*count) + 1);
	smp_mb();
}

void shim_wait_for_readers(void)
{
	smp_mb();
	for (u32 i = 0; i < MAX_TASKS; i++) {
		u64 seen = smp_load_acquire(&crossings[i]);

		while (seen & 1 && smp_load_acquire(&crossings[i]) == seen)
			shim_relax();
	}
}

u32 *shim_wakeups(const void *variable)
{
	static u32 counts[SITES];

	return &counts[shim_hash(&variable, sizeof(variable), 0) % SITES];
}

void shim_lock_init(struct shim_lock *lock, const char *name)
{
	*lock = (struct shim_lock){
		.timed = shim_lock_stat.name && strcmp(shim_lock_stat.name, name) == 0,
	};
}

void shim_lock_wait(const struct shim_lock *lock)
{
	u64 began_at;

	if (!shim_options.is_parallel) {
		shim_relax();
		return;
	}
	began_at = ktime_get_ns();
	/* Unlike the kernel's, the owner can lose its CPU. */
	while (READ_ONCE(lock->owner))
		if (ktime_get_ns() > began_at + SHORT_DELAY_NS)
			sched_yield();
	shim_task.lock_wait_ns += ktime_get_ns() - began_at;
}

void shim_lock_stat_begin(void)
{
	shim_lock_stat.taken_at = ktime_get_ns();
}

void shim_lock_stat_end(void)
{
	u64 held = ktime_get_ns() - shim_lock_stat.taken_at;

	shim_lock_stat.count++;
	shim_lock_stat.total_ns += held;
	shim_lock_stat.longest_ns = max(shim_lock_stat.longest_ns, held);
}
