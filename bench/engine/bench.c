// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The NIC and the transport on native instructions; see tests/engine/README.md.
 *
 * One thread does the work of both hosts, so a figure is the sum of their costs, without the
 * system call and the network stack. Each is the median of many rounds, which are short enough
 * that most keep the CPU throughout. Where a case has two threads, each does that for a pair of
 * QPs of its own, on the same two NICs.
 */
#include <linux/random.h>
#include <linux/sizes.h>
#include <malloc.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "user/user.h"

#define ROUNDS 201
#define WARM_UP_ROUNDS 30
#define DEPTH 256
#define SMALL 8
#define SMALL_PER_ROUND 1024
#define SENDS_PER_DOORBELL 32
#define WRITES_PER_ROUND 8
#define WRITES_IN_FLIGHT 2
#define QKEY 1

struct end {
	struct user_context context;
	struct user_cq cq;
	struct user_qp qp;
	struct user_ah ah;
	struct user_mr mr;
	u32 in_flight;
	u64 received;
};

struct bench_case {
	const char *name;
	void (*round)(void);
	bool local, two_threads;
	u32 mtu;
	u32 size; /* of a message */
	u32 count; /* of messages in a round, for each thread */
};

/* One run of a case. */
struct trial {
	const struct bench_case *bench;
	struct wire_netdev *first, *second;
	atomic_t arrivals; /* of threads at meet() */
	u64 other_lock_wait_ns; /* the second thread's, in the last round */
};

static __thread struct end a, b;

static void post_receive(struct end *end)
{
	user_post_recv(&end->qp, &(struct sefa_recv_desc){ .length = SMALL, .ctrl = end->mr.lkey },
		       1);
}

static void open_end(struct end *end, struct wire_netdev *own, struct wire_netdev *other)
{
	*end = (struct end){};
	user_open(&end->context, own, false);
	user_create_cq(&end->context, &end->cq, 2 * DEPTH, sizeof(struct sefa_cqe), false);
	user_create_qp(
		&end->context, &end->qp,
		(struct user_qp_attr){ .cq = &end->cq, .sq_depth = DEPTH, .rq_depth = DEPTH });
	user_create_ah(&end->context, &end->ah, other);
	user_reg_mr(&end->context, &end->mr, aligned_alloc(SZ_4K, SZ_1M), SZ_1M,
		    SEFA_MAY_LOCAL_WRITE | SEFA_MAY_REMOTE_WRITE);
	get_random_bytes(end->mr.bytes, SZ_1M);
	user_start_qp(&end->qp, QKEY, SEFA_RNR_FOREVER);
	for (u32 i = 0; i < DEPTH; i++)
		post_receive(end);
}

static void close_end(struct end *end)
{
	u8 *bytes = end->mr.bytes;

	user_destroy_qp(&end->qp);
	user_dereg_mr(&end->mr);
	free(bytes);
	user_destroy_ah(&end->ah);
	user_destroy_cq(&end->cq);
	user_close(&end->context);
}

/* Returns false if the CQ was empty. */
static bool poll_end(struct end *end)
{
	struct user_completion completion;
	u32 before = end->cq.consumer;

	while (user_poll(&end->cq, &completion)) {
		if (completion.cqe.status)
			shim_fail("a completion has status %u", completion.cqe.status);
		if (completion.cqe.flags & SEFA_CQE_SEND_QUEUE) {
			end->in_flight--;
		} else {
			end->received++;
			post_receive(end);
		}
	}
	return end->cq.consumer != before;
}

static void progress(void)
{
	bool busy = wire_deliver();

	busy |= poll_end(&a);
	busy |= poll_end(&b);
	if (!busy)
		shim_run_due();
}

/* It kicks even while the NIC polls the doorbell, or the figure would be that timer's period. */
static void post(struct end *from, const struct sefa_wqe *wqe, u32 count, u32 most_in_flight)
{
	while (from->in_flight + count > most_in_flight)
		progress();
	from->in_flight += count;
	while (count--)
		user_post_send(&from->qp, wqe);
	from->qp.must_kick = true;
	user_ring(&from->qp);
}

static void send_small(struct end *from, const struct end *to, u32 count)
{
	struct sefa_wqe wqe = {
		.ctrl1 = SEFA_OP_SEND | SEFA_WQE_INLINE,
		.dest_qpn = to->qp.number,
		.length = SMALL,
		.ah = from->ah.number,
		.qkey = QKEY,
	};

	memcpy(wqe.sge, from->mr.bytes, SMALL);
	post(from, &wqe, count, DEPTH);
}

static void send_and_wait(struct end *from, struct end *to)
{
	u64 before = to->received;

	send_small(from, to, 1);
	while (to->received == before)
		progress();
}

static void ping(void)
{
	for (u32 i = 0; i < SMALL_PER_ROUND; i += 2) {
		send_and_wait(&a, &b);
		send_and_wait(&b, &a);
	}
}

static void stream(void)
{
	u64 goal = b.received + SMALL_PER_ROUND;

	for (u32 i = 0; i < SMALL_PER_ROUND; i += SENDS_PER_DOORBELL)
		send_small(&a, &b, SENDS_PER_DOORBELL);
	while (b.received < goal)
		progress();
}

static void write_large(void)
{
	struct sefa_wqe wqe = {
		.ctrl1 = SEFA_OP_WRITE,
		.dest_qpn = b.qp.number,
		.length = 1,
		.ah = a.ah.number,
		.qkey = QKEY,
		.remote = { SZ_1M, b.mr.rkey, 0 },
		.local = { SZ_1M, a.mr.lkey, 0 },
	};

	for (u32 i = 0; i < WRITES_PER_ROUND; i++)
		post(&a, &wqe, 1, WRITES_IN_FLIGHT);
	while (a.in_flight)
		progress();
}

static void copy_large(void)
{
	for (u32 i = 0; i < WRITES_PER_ROUND; i++) {
		memcpy(b.mr.bytes, a.mr.bytes, SZ_1M);
		barrier();
	}
}

/* The least that two copies cost: by whole batches, through one buffer that stays in the cache. */
static void copy_large_twice(void)
{
	static u8 batch[SZ_64K];

	for (u32 i = 0; i < WRITES_PER_ROUND; i++) {
		for (u32 at = 0; at < SZ_1M; at += sizeof(batch)) {
			memcpy(batch, a.mr.bytes + at, sizeof(batch));
			barrier();
			memcpy(b.mr.bytes + at, batch, sizeof(batch));
			barrier();
		}
	}
}

static const struct bench_case cases[] = {
	{ "ping-8", ping, false, false, 1500, SMALL, SMALL_PER_ROUND },
	{ "stream-8", stream, false, false, 1500, SMALL, SMALL_PER_ROUND },
	{ "stream-8-two-threads", stream, false, true, 1500, SMALL, SMALL_PER_ROUND },
	{ "local-8", ping, true, false, 1500, SMALL, SMALL_PER_ROUND },
	{ "write-1m-mtu1500", write_large, false, false, 1500, SZ_1M, WRITES_PER_ROUND },
	{ "write-1m-mtu9000", write_large, false, false, 9000, SZ_1M, WRITES_PER_ROUND },
	{ "write-1m-two-threads", write_large, false, true, 9000, SZ_1M, WRITES_PER_ROUND },
	{ "local-1m", write_large, true, false, 1500, SZ_1M, WRITES_PER_ROUND },
	{ "memcpy-1m", copy_large, true, false, 1500, SZ_1M, WRITES_PER_ROUND },
	{ "memcpy-twice-1m", copy_large_twice, true, false, 1500, SZ_1M, WRITES_PER_ROUND },
};

struct samples {
	double message_ns[ROUNDS];
	double lock_mean_ns[ROUNDS];
	double lock_longest_ns[ROUNDS];
	double lock_held_ns[ROUNDS]; /* for each message, as is the next */
	double lock_wait_ns[ROUNDS];
	u64 striped_ahs;
};

/* Waits for the other thread, which may need what this one has yet to deliver. */
static void meet(struct trial *trial)
{
	int goal;

	if (!trial->bench->two_threads)
		return;
	goal = round_up(atomic_inc_return(&trial->arrivals), 2);
	while (atomic_read_acquire(&trial->arrivals) < goal)
		if (!wire_deliver())
			sched_yield();
}

static void open_ends(const struct trial *trial)
{
	open_end(&a, trial->first, trial->second);
	open_end(&b, trial->second, trial->first);
}

static void close_ends(const struct trial *trial)
{
	if (memcmp(a.mr.bytes, b.mr.bytes, trial->bench->size) != 0)
		shim_fail("%s delivered wrong bytes", trial->bench->name);
	close_end(&a);
	close_end(&b);
}

static void run_second_thread(void *argument)
{
	struct trial *trial = argument;

	shim_task.cpu = 1;
	wire_enter_thread();
	open_ends(trial);
	for (u32 i = 0; i < WARM_UP_ROUNDS + ROUNDS; i++) {
		meet(trial);
		shim_task.lock_wait_ns = 0;
		trial->bench->round();
		trial->other_lock_wait_ns = shim_task.lock_wait_ns;
		meet(trial);
	}
	/* Closing frees by RCU, so the first thread must have stopped. */
	meet(trial);
	close_ends(trial);
	wire_leave_thread();
}

static void time_round(struct trial *trial, struct samples *samples, u32 i)
{
	u32 messages = trial->bench->count << trial->bench->two_threads;
	const struct shim_lock_stat *stat = &shim_lock_stat;
	u64 began_at;

	meet(trial);
	began_at = ktime_get_ns();
	shim_lock_stat = (struct shim_lock_stat){ .name = stat->name };
	shim_task.lock_wait_ns = 0;
	trial->bench->round();
	meet(trial);
	samples->message_ns[i] = (double)(ktime_get_ns() - began_at) / messages;
	if (stat->name && !stat->count)
		shim_fail("no lock is called %s", stat->name);
	samples->lock_mean_ns[i] = (double)stat->total_ns / max(stat->count, 1);
	samples->lock_longest_ns[i] = stat->longest_ns;
	samples->lock_held_ns[i] = (double)stat->total_ns / messages;
	samples->lock_wait_ns[i] =
		(double)(shim_task.lock_wait_ns + trial->other_lock_wait_ns) / messages;
	shim_run_due();
}

/* Reading the clock at each lock costs time, so that has a run of its own. */
static void measure(const struct bench_case *bench, bool times_lock, struct samples *samples)
{
	struct trial trial = { .bench = bench };
	struct shim_thread *second_thread = NULL;

	shim_lock_stat.name = times_lock ? "&peer->lock" : NULL;
	shim_options.is_parallel = bench->two_threads;
	wire_start((struct wire_options){});
	trial.first = wire_add_netdev(0, bench->mtu);
	trial.second = bench->local ? trial.first : wire_add_netdev(1, bench->mtu);
	open_ends(&trial);
	if (bench->two_threads)
		second_thread = shim_thread_start(run_second_thread, &trial);
	for (u32 i = 0; i < WARM_UP_ROUNDS; i++)
		time_round(&trial, samples, 0);
	for (u32 i = 0; i < ROUNDS; i++)
		time_round(&trial, samples, i);
	if (second_thread) {
		atomic_inc_return(&trial.arrivals);
		shim_thread_join(second_thread);
		samples->striped_ahs = sefa_counter_read(a.context.nic, SEFA_STRIPED_AHS);
	}
	close_ends(&trial);
	wire_stop();
}

static int compare(const void *left, const void *right)
{
	double difference = *(const double *)left - *(const double *)right;

	return (difference > 0) - (difference < 0);
}

static double median(double values[ROUNDS])
{
	qsort(values, ROUNDS, sizeof(*values), compare);
	return values[ROUNDS / 2];
}

static void report(const struct bench_case *bench)
{
	static struct samples samples;

	measure(bench, false, &samples);
	if (bench->size == SMALL)
		printf("%s time %.1f ns\n", bench->name, median(samples.message_ns));
	else
		printf("%s bandwidth %.2f GB/s\n", bench->name,
		       bench->size / median(samples.message_ns));
	if (bench->two_threads) {
		printf("%s lock-wait %.1f ns\n", bench->name, median(samples.lock_wait_ns));
		printf("%s striped %llu AHs\n", bench->name, samples.striped_ahs);
	}
	if (bench->local || bench->two_threads)
		return;
	measure(bench, true, &samples);
	printf("%s lock-per-message %.0f ns\n", bench->name, median(samples.lock_held_ns));
	printf("%s lock-mean %.0f ns\n", bench->name, median(samples.lock_mean_ns));
	printf("%s lock-longest %.0f ns\n", bench->name, median(samples.lock_longest_ns));
}

static const struct bench_case *find_case(const char *name)
{
	for (u32 i = 0; i < ARRAY_SIZE(cases); i++)
		if (strcmp(cases[i].name, name) == 0)
			return &cases[i];
	fprintf(stderr, "there is no case '%s'; the cases are", name);
	for (u32 i = 0; i < ARRAY_SIZE(cases); i++)
		fprintf(stderr, " %s", cases[i].name);
	fprintf(stderr, "\n");
	exit(2);
}

int main(int argc, char **argv)
{
	/* Or freed packets would go back to the system, and each new one cost page faults. */
	mallopt(M_TRIM_THRESHOLD, SZ_1G);
	shim_start((struct shim_options){});
	user_load_module();
	for (int i = 1; i < argc; i++)
		report(find_case(argv[i]));
	for (u32 i = 0; argc == 1 && i < ARRAY_SIZE(cases); i++)
		report(&cases[i]);
	user_unload_module();
	shim_stop();
	return 0;
}
