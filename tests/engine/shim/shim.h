/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the linux/ headers are built on, and what a program that uses them calls.
 *
 * With SHIM_THREADS, threads run the timers, work items and RCU callbacks, the kernel's rules on
 * contexts are asserted, and tasks are delayed at random. Without it there is one thread, which
 * runs them by shim_run_due(). A second may join it while nothing is freed by RCU: see is_parallel.
 */
#ifndef SHIM_SHIM_H
#define SHIM_SHIM_H

#include <linux/list.h>

#ifndef SHIM_THREADS
#define SHIM_THREADS 0
#endif

#define shim_fail(...) shim_abort(__FILE__, __LINE__, __VA_ARGS__)
#define shim_assert(condition)                                                                     \
	(SHIM_THREADS && !(condition) ? shim_fail("assertion failed: %s", #condition) : (void)0)

__attribute__((noreturn))
__printf(3, 4) void shim_abort(const char *file, int line, const char *format, ...);

/* Tasks */

struct shim_task {
	u32 cpu;
	u32 bh_depth;
	u32 rcu_depth; /* includes bh_depth */
	u32 spinlocks; /* that it holds */
	u32 mappings; /* of a backing */
	bool never_delayed;
	u64 random;
	u64 lock_wait_ns; /* with is_parallel */
};

struct shim_options {
	u64 seed;
	u32 no_memory_odds; /* one in so many allocations that cannot sleep fails; 0 for none */
	bool is_parallel; /* without SHIM_THREADS: two tasks are running */
};

extern __thread struct shim_task shim_task;
extern struct shim_options shim_options;

/* Makes the caller a task, and starts the queues of timers, work and RCU callbacks. */
void shim_start(struct shim_options options);
/* Fails if a timer or work item is still pending. */
void shim_stop(void);

struct shim_thread *shim_thread_start(void (*run)(void *argument), void *argument);
void shim_thread_join(struct shim_thread *thread);
void shim_sleep_ns(u64 duration);
/* For a loop that waits: lets others make progress. */
void shim_relax(void);

void shim_delay_at_random(const void *variable);
/* A place where losing the CPU could matter, just before or after a use of the variable. */
#define shim_preempt_at(variable) (SHIM_THREADS ? shim_delay_at_random(variable) : (void)0)
#define shim_preempt() shim_preempt_at(NULL)
/* True if a task is in a long delay, and has last used a variable in this object of kmalloc(). */
bool shim_is_stalled_on(const void *object);

/* The task enters or leaves its outermost RCU section. */
void shim_rcu_cross(void);
void shim_wait_for_readers(void);

/* SplitMix64. */
static inline u64 shim_random(u64 *state)
{
	u64 x = *state += 0x9e3779b97f4a7c15ULL;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ULL;
	x = (x ^ x >> 27) * 0x94d049bb133111ebULL;
	return x ^ x >> 31;
}

u64 shim_hash(const void *data, size_t size, u64 key);

/* Locks */

/* Unlocked when zeroed. */
struct shim_lock {
	struct shim_task *owner;
	bool timed;
};

/* How long some locks are held. Only without SHIM_THREADS, and for locks that never nest. */
struct shim_lock_stat {
	const char *name; /* the argument of their spin_lock_init(), from now on; or NULL */
	u64 count;
	u64 total_ns;
	u64 longest_ns;
	u64 taken_at;
};

extern struct shim_lock_stat shim_lock_stat;

void shim_lock_init(struct shim_lock *lock, const char *name);
void shim_lock_wait(const struct shim_lock *lock);
void shim_lock_stat_begin(void);
void shim_lock_stat_end(void);

#define lockdep_assert_held(lock)                                                                  \
	shim_assert(READ_ONCE(((const struct shim_lock *)(lock))->owner) == &shim_task)

static __always_inline void shim_lock(struct shim_lock *lock)
{
	struct shim_task *owner = NULL;

	shim_preempt_at(lock);
	while (unlikely(!__atomic_compare_exchange_n(&lock->owner, &owner, &shim_task, false,
						     __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))) {
		if (owner == &shim_task)
			shim_fail("a task takes a lock that it holds");
		shim_lock_wait(lock);
		owner = NULL;
	}
	if (unlikely(lock->timed))
		shim_lock_stat_begin();
}

static __always_inline void shim_unlock(struct shim_lock *lock)
{
	lockdep_assert_held(lock);
	if (unlikely(lock->timed))
		shim_lock_stat_end();
	smp_store_release(&lock->owner, NULL);
	shim_preempt_at(lock);
}

/* Queues of jobs, in the order in which they are due. A job never runs twice at once. */

struct shim_job {
	struct list_head node;
	u64 due;
	bool pending;
	void (*run)(struct shim_job *job); /* may free the job */
};

struct shim_queue *shim_queue_create(u32 nr_threads);
/* Fails if a job is pending. */
void shim_queue_destroy(struct shim_queue *queue);
/* A job that is pending already keeps its time, unless move is set. */
void shim_queue_add(struct shim_queue *queue, struct shim_job *job, u64 due, bool move);
/* Returns once the job is neither pending nor running. */
void shim_queue_cancel(struct shim_queue *queue, struct shim_job *job);
/* Waits for the jobs that are due by then. */
void shim_queue_flush(struct shim_queue *queue, u64 time);
/* True if a pending job lies in that memory. */
bool shim_queue_has_job_in(struct shim_queue *queue, const void *memory, size_t size);
/* Without SHIM_THREADS: runs the first job, if it is due. */
bool shim_queue_run_one(struct shim_queue *queue);
/* The same for one timer, one work item and one RCU callback. */
void shim_run_due(void);

#endif /* SHIM_SHIM_H */
