// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sleeping, threads and datagrams. */
#include "side.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

static struct side *a, *b;

static void *send_later(void *unused)
{
	usleep(500000);
	OK(fi_inject(a->ep, "", 1, a->peer));
	return NULL;
}

static void *signal_later(void *unused)
{
	usleep(100000);
	OK(fi_cq_signal(b->cq));
	return NULL;
}

static pthread_t start(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	OK(pthread_create(&thread, NULL, run, argument));
	return thread;
}

static struct rusage usage(void)
{
	struct rusage now;

	OK(getrusage(RUSAGE_SELF, &now));
	return now;
}

/* A spinner would never give up the CPU, and a napper would do so all the time. */
#define SLEEPS(statement)                                                                          \
	({                                                                                         \
		struct rusage before_ = usage();                                                   \
		pthread_t sender_ = start(send_later, NULL);                                       \
		long sleeps_;                                                                      \
                                                                                                   \
		statement;                                                                         \
		sleeps_ = usage().ru_nvcsw - before_.ru_nvcsw;                                     \
		CHECK(sleeps_ >= 2 && sleeps_ < 100);                                              \
		pthread_join(sender_, NULL);                                                       \
	})

static void wait_on_descriptor(void)
{
	struct pollfd readable = { .events = POLLIN };
	struct fi_cq_tagged_entry entry;

	OK(fi_control(&b->cq->fid, FI_GETWAIT, &readable.fd));
	UNTIL (fi_cq_read(b->cq, &entry, 1) == 1)
		if (!fi_trywait(b->fabric, &(struct fid *){ &b->cq->fid }, 1))
			EQUAL(poll(&readable, 1, PATIENCE * 1000), 1);
}

static void try_waits(enum fi_progress mode)
{
	struct fi_cq_tagged_entry entry;
	struct fid_cntr *received;
	pthread_t signaller;
	char byte;

	open_pair(&a, &b, (struct plan){ .wait = FI_WAIT_FD, .progress = mode });
	exchange(a, b, 8);
	received = count(b, FI_RECV);
	for (int i = 0; i < 3; i++)
		OK(fi_recv(b->ep, &byte, 1, NULL, FI_ADDR_UNSPEC, NULL));
	EQUAL(fi_cq_sread(b->cq, &entry, 1, NULL, 30), -FI_EAGAIN);
	SLEEPS(EQUAL(fi_cq_sread(b->cq, &entry, 1, NULL, -1), 1));
	SLEEPS(wait_on_descriptor());
	SLEEPS(OK(fi_cntr_wait(received, 3, -1)));
	SUCCEEDS(b);
	signaller = start(signal_later, NULL);
	EQUAL(fi_cq_sread(b->cq, &entry, 1, NULL, -1), -FI_EAGAIN);
	pthread_join(signaller, NULL);
}

TEST(waits_sleep_with_manual_progress)
{
	try_waits(FI_PROGRESS_MANUAL);
}

TEST(waits_sleep_with_automatic_progress)
{
	try_waits(FI_PROGRESS_AUTO);
}

static void *sleep_on_cq(void *unused)
{
	struct fi_cq_tagged_entry entry;

	EQUAL(fi_cq_sread(b->cq, &entry, 1, NULL, -1), -FI_EAGAIN);
	return NULL;
}

static void ignore(int number)
{
}

static void wake_every_sleeper(void)
{
	pthread_t sleepers[3];

	for (size_t i = 0; i < ARRAY_SIZE(sleepers); i++)
		sleepers[i] = start(sleep_on_cq, NULL);
	/* A thread that is late would sleep for ever, so wait until all are in ppoll. */
	on_host(2,
		"until [ $(grep -l '^%d ' /proc/%d/task/*/syscall | wc -l) = %zu ]; do sleep 0.05; "
		"done",
		SYS_ppoll, getpid(), ARRAY_SIZE(sleepers));
	OK(fi_cq_signal(b->cq));
	for (size_t i = 0; i < ARRAY_SIZE(sleepers); i++)
		pthread_join(sleepers[i], NULL);
}

TEST(signals_end_waits)
{
	struct fi_cq_tagged_entry entry;
	struct fid_eq *eq;
	uint32_t event;

	b = side_open(
		(struct plan){ .host = 2, .threading = FI_THREAD_SAFE, .wait = FI_WAIT_UNSPEC });
	wake_every_sleeper();
	OK(fi_eq_open(b->fabric, &(struct fi_eq_attr){ .wait_obj = FI_WAIT_UNSPEC }, &eq, NULL));
	OK(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore, .sa_flags = SA_RESTART },
		     NULL));
	OK(setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 50000 }, { 0, 50000 } }, NULL));
	EQUAL(fi_cq_sread(b->cq, &entry, 1, NULL, -1), -FI_EAGAIN);
	EQUAL(fi_eq_sread(eq, &event, &entry, sizeof(entry), -1, 0), -FI_EAGAIN);
	EQUAL(fi_cntr_wait(count(b, 0), 1, 120), -FI_ETIMEDOUT);
	OK(setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL));
	OK(fi_close(&eq->fid));
}

TEST(a_counter_is_not_slept_through)
{
	struct pollfd readable = { .events = POLLIN };
	struct fid_cntr *counter;
	struct fid *fid;

	b = side_open((struct plan){ 0 });
	counter = count(b, 0);
	fid = &counter->fid;
	OK(fi_control(fid, FI_GETWAIT, &readable.fd));
	/* Reading one of its values says nothing about the other. */
	OK(fi_cntr_add(counter, 1));
	EQUAL(fi_cntr_readerr(counter), 0);
	EQUAL(fi_trywait(b->fabric, &fid, 1), -FI_EAGAIN);
	OK(fi_cntr_adderr(counter, 1));
	EQUAL(fi_cntr_read(counter), 1);
	EQUAL(fi_trywait(b->fabric, &fid, 1), -FI_EAGAIN);
	OK(fi_trywait(b->fabric, &fid, 1));
	EQUAL(poll(&readable, 1, 0), 0);
	/* Another waiter does not take the event from the descriptor. */
	OK(fi_cntr_add(counter, 1));
	EQUAL(fi_cntr_wait(counter, 9, 20), -FI_ETIMEDOUT);
	EQUAL(poll(&readable, 1, 0), 1);
}

TEST(automatic_progress_needs_no_call)
{
	char *out = pages(3 * MIB), *in = pages(3 * MIB);

	open_pair(&a, &b, (struct plan){ .progress = FI_PROGRESS_AUTO });
	fill(out, 3 * MIB, 1);
	OK(fi_send(a->ep, out, 3 * MIB, NULL, a->peer, NULL));
	OK(fi_recv(b->ep, in, 3 * MIB, NULL, b->peer, NULL));
	UNTIL (holds(in, 3 * MIB, 1))
		usleep(10000);
}

enum {
	THREADS = 4,
	ROUNDS = 60
};

/* Any thread may read any entry, and marks its context. */
static void serve(struct side *side)
{
	struct fi_cq_tagged_entry entry;
	ssize_t result = fi_cq_sread(side->cq, &entry, 1, NULL, 1);

	CHECK(result == 1 || result == -FI_EAGAIN);
	if (result == 1)
		__atomic_add_fetch((int *)entry.op_context, 1, __ATOMIC_RELEASE);
}

static void *work(void *argument)
{
	uint64_t tag = (uintptr_t)argument, one = 1;
	char *out = pages(MIB), *in = pages(MIB);
	int *done = pages(sizeof(*done));

	for (int round = 1; round <= ROUNDS; round++) {
		size_t size = round % 10 ? round * 300 : 200000;

		fill(out, size, tag + round);
		OK(fi_trecv(b->ep, in, size, NULL, b->peer, tag, 0, done));
		OK(fi_tsend(a->ep, out, size, NULL, a->peer, tag, done));
		OK(fi_atomic(a->ep, &one, 1, NULL, a->peer, 0, 0, FI_UINT64, FI_SUM, done));
		UNTIL (__atomic_load_n(done, __ATOMIC_ACQUIRE) == 3 * round) {
			serve(a);
			serve(b);
		}
		CHECK(holds(in, size, tag + round));
	}
	return NULL;
}

TEST(threads_share_an_endpoint)
{
	uint64_t *sum = pages(8);
	pthread_t threads[THREADS];

	open_pair(&a, &b, (struct plan){ .threading = FI_THREAD_SAFE, .wait = FI_WAIT_UNSPEC });
	expose(b, sum, 8, 0);
	for (uintptr_t i = 0; i < THREADS; i++)
		threads[i] = start(work, (void *)(i << 20));
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	EQUAL(__atomic_load_n(sum, __ATOMIC_ACQUIRE), THREADS * ROUNDS);
}

/* As fabtests' fi_multi_mr does. */
TEST(a_wait_without_a_wait_object_spins)
{
	struct fi_cq_tagged_entry entry;
	static struct fid_cntr *counter;
	struct side *a, *b;

	open_pair(&a, &b, (struct plan){ .wait = FI_WAIT_NONE });
	OK(fi_cntr_open(b->domain, &(struct fi_cntr_attr){ 0 }, &counter, NULL));
	OK(fi_ep_bind(b->ep, &counter->fid, FI_RECV));
	EQUAL(fi_cntr_wait(counter, 1, 20), -FI_ETIMEDOUT);
	EQUAL(fi_cq_sread(a->cq, &entry, 1, NULL, 20), -FI_EAGAIN);
	POST(fi_recv(b->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL));
	POST(fi_send(a->ep, NULL, 0, NULL, a->peer, NULL));
	OK(fi_cntr_wait(counter, 1, PATIENCE * 1000));
	EQUAL(fi_cq_sread(a->cq, &entry, 1, NULL, -1), 1);
}

TEST(datagrams)
{
	char *out = pages(8193), *in = pages(8193);
	fi_addr_t source;

	open_pair(&a, &b, (struct plan){ .type = FI_EP_DGRAM, .extra_caps = FI_SOURCE });
	EQUAL(a->info->ep_attr->max_msg_size, 8192);
	EQUAL(fi_send(a->ep, out, 8193, NULL, a->peer, NULL), -FI_EMSGSIZE);
	EQUAL(fi_write(a->ep, out, 8, NULL, a->peer, 0, 0, NULL), -FI_EOPNOTSUPP);
	for (size_t size = 0; size <= 8192; size = size ? 2 * size : 1) {
		fill(out, size, size);
		POST(fi_recv(b->ep, in, 8192, NULL, FI_ADDR_UNSPEC, NULL));
		POST(fi_send(a->ep, out, size, NULL, a->peer, NULL));
		SUCCEEDS(a);
		EQUAL(next_entry(b, &source).len, size);
		CHECK(source == b->peer && holds(in, size, size));
	}
}
