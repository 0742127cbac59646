// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* An ordered stream whose sender closes, exits or is killed while its receiver is busy. */
#include "side.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* Of SIZE bytes each. The device takes 52 after starve_receivers, and there is credit for 683. */
#define BEYOND_BUFFERS 100
#define BEYOND_CREDIT 900
#define SIZE 1024

static struct side *a, *b;
static char bytes[SIZE];

/* As if other senders had filled their devices. */
static void starve_receivers(void)
{
	OK(setenv("FI_SEFA_RX_BUFFERS", "8", 1));
	OK(setenv("FI_SEFA_OVERFLOW_SIZE", "0", 1));
}

static void inject_numbered(struct side *side, int count)
{
	for (int i = 0; i < count; i++) {
		fill(bytes, SIZE, i);
		POST(fi_inject(side->ep, bytes, SIZE, side->peer));
	}
}

/* Returns how many came, in order, before the first error. */
static int receive_numbered(struct side *side, int most)
{
	static char in[SIZE];

	for (int i = 0; i < most; i++) {
		POST(fi_recv(side->ep, in, SIZE, NULL, FI_ADDR_UNSPEC, NULL));
		if (next_entry(side, NULL).err)
			return i;
		CHECK(holds(in, SIZE, i));
	}
	return most;
}

/* In a child, which then has a, and b's address. */
static pid_t fork_sender(void)
{
	char address[ADDRESS_SIZE];
	pid_t child;

	starve_receivers();
	b = side_open((struct plan){ .host = 2 });
	OK(fi_getname(&b->ep->fid, address, &(size_t){ sizeof(address) }));
	child = fork_sides();
	if (!child) {
		a = side_open((struct plan){ 0 });
		EQUAL(fi_av_insert(a->av, address, 1, &a->peer, 0, NULL), 1);
	}
	return child;
}

static void await_stop(pid_t child)
{
	int status;

	EQUAL(waitpid(child, &status, WUNTRACED), child);
	CHECK(WIFSTOPPED(status));
}

/* Opens a, whose peer is a child that never polls. */
static pid_t fork_idle_receiver(void)
{
	char *address =
		mmap(NULL, ADDRESS_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t child = fork_sides();

	CHECK(address != MAP_FAILED);
	starve_receivers();
	if (!child) {
		b = side_open((struct plan){ .host = 2 });
		OK(fi_getname(&b->ep->fid, address, &(size_t){ ADDRESS_SIZE }));
		raise(SIGSTOP);
		_exit(1);
	}
	await_stop(child);
	a = side_open((struct plan){ 0 });
	EQUAL(fi_av_insert(a->av, address, 1, &a->peer, 0, NULL), 1);
	return child;
}

static void kill_child(pid_t child)
{
	OK(kill(child, SIGKILL));
	EQUAL(waitpid(child, NULL, 0), child);
}

TEST(a_send_fails_with_those_ahead_of_it)
{
	pid_t child = fork_idle_receiver();
	struct fi_cq_err_entry entry;

	inject_numbered(a, BEYOND_BUFFERS);
	POST(fi_tsend(a->ep, "", 1, NULL, a->peer, 0, CONTEXT(1)));
	stays_quiet(a);
	kill_child(child);
	do
		entry = ENDS(a, FI_ECONNREFUSED);
	while (!entry.op_context);
}

TEST(rma_behind_a_fence_fails_when_its_target_goes)
{
	pid_t child = fork_idle_receiver();
	struct fi_msg msg = { &(struct iovec){ bytes, 1 }, NULL, 1, a->peer };

	for (int i = 0; i < 2; i++) {
		POST(fi_sendmsg(a->ep, &msg, FI_FENCE));
		SUCCEEDS(a);
	}
	EQUAL(fi_inject_write(a->ep, bytes, 1, a->peer, 0, 0), -FI_EAGAIN);
	stays_quiet(a);
	kill_child(child);
	POST(fi_inject_write(a->ep, bytes, 1, a->peer, 0, 0));
	ENDS(a, FI_ECONNREFUSED);
}

TEST(an_exit_touches_no_buffer_of_the_application)
{
	char *gone = pages(MIB), *in = pages(MIB), address[ADDRESS_SIZE];
	pid_t child = fork_sender();

	if (!child) {
		struct fi_msg msg = { &(struct iovec){ "end", 4 }, NULL, 1, a->peer };

		OK(fi_getname(&a->ep->fid, address, &(size_t){ sizeof(address) }));
		POST(fi_tinject(a->ep, address, sizeof(address), a->peer, 0));
		POST(fi_tsend(a->ep, gone, MIB, NULL, a->peer, 1, NULL));
		POST(fi_recv(a->ep, gone, SIZE, NULL, FI_ADDR_UNSPEC, NULL));
		/* The later ones wait in the provider, with the inject behind them. */
		for (int i = 0; i < BEYOND_CREDIT; i++)
			POST(fi_send(a->ep, gone, SIZE, NULL, a->peer, NULL));
		POST(fi_sendmsg(a->ep, &msg, FI_INJECT));
		OK(mprotect(gone, MIB, PROT_NONE));
		raise(SIGSTOP);
		exit(0);
	}
	await_stop(child);
	POST(fi_trecv(b->ep, address, sizeof(address), NULL, FI_ADDR_UNSPEC, 0, 0, NULL));
	SUCCEEDS(b);
	EQUAL(fi_av_insert(b->av, address, 1, &b->peer, 0, NULL), 1);
	POST(fi_send(b->ep, "", 1, NULL, b->peer, NULL));
	SUCCEEDS(b);
	POST(fi_trecv(b->ep, in, MIB, NULL, FI_ADDR_UNSPEC, 1, 0, NULL));
	OK(kill(child, SIGCONT));
	CHECK(next_entry(b, NULL).err);
	for (int i = 0; i < BEYOND_CREDIT; i++) {
		int err;

		POST(fi_recv(b->ep, in, SIZE, NULL, FI_ADDR_UNSPEC, NULL));
		err = next_entry(b, NULL).err;
		CHECK(err || i < BEYOND_CREDIT - 1);
	}
	POST(fi_recv(b->ep, in, SIZE, NULL, FI_ADDR_UNSPEC, NULL));
	SUCCEEDS(b);
	OK(strcmp(in, "end"));
	await_child(child);
}

TEST(a_send_does_not_complete_before_those_ahead_of_it)
{
	starve_receivers();
	open_pair(&a, &b, (struct plan){ 0 });
	b->is_paused = true;
	inject_numbered(a, BEYOND_BUFFERS);
	/* This one needs no buffer, so the device delivers it at once. */
	POST(fi_tsend(a->ep, "", 1, NULL, a->peer, 0, NULL));
	stays_quiet(a);
	EQUAL(receive_numbered(b, BEYOND_BUFFERS), BEYOND_BUFFERS);
	SUCCEEDS(a);
}

TEST(closing_waits_for_a_busy_receiver)
{
	pid_t child = fork_sender();

	if (!child) {
		inject_numbered(a, BEYOND_BUFFERS);
		raise(SIGSTOP);
		side_stop(a);
		_exit(0);
	}
	await_stop(child);
	OK(kill(child, SIGCONT));
	/* Longer than it waits for requests that were not injected. */
	usleep(2500000);
	EQUAL(receive_numbered(b, BEYOND_BUFFERS), BEYOND_BUFFERS);
	await_child(child);
}

/* Most of these become offers, since the receiver is full. */
TEST(an_exit_delivers_what_the_receiver_had_no_room_for)
{
	enum {
		COUNT = 400
	};
	int status;
	pid_t child;

	OK(setenv("FI_SEFA_UNEXPECTED_SIZE", "20000", 1));
	child = fork_sender();
	if (!child) {
		struct fi_msg msg = { &(struct iovec){ bytes, SIZE }, NULL, 1, a->peer };

		for (int i = 0; i < COUNT; i++) {
			fill(bytes, SIZE, i);
			POST(fi_sendmsg(a->ep, &msg, FI_INJECT));
			if (i == 50)
				FOR_SECONDS (0.3)
					progress();
		}
		exit(0);
	}
	UNTIL (waitpid(child, &status, WNOHANG) == child)
		progress();
	EQUAL(status, 0);
	EQUAL(receive_numbered(b, COUNT), COUNT);
}

static void *stop_side(void *side)
{
	side_stop(side);
	return NULL;
}

TEST(endpoints_that_close_do_not_wait_for_each_other)
{
	pthread_t thread;

	/* Longer than the test is given. */
	OK(setenv("FI_SEFA_LINGER", "1000000", 1));
	starve_receivers();
	open_pair(&a, &b, (struct plan){ 0 });
	a->is_paused = b->is_paused = true;
	inject_numbered(a, BEYOND_BUFFERS);
	inject_numbered(b, BEYOND_BUFFERS);
	OK(pthread_create(&thread, NULL, stop_side, a));
	side_stop(b);
	OK(pthread_join(thread, NULL));
}

TEST(a_close_that_gives_up_is_an_error_on_both_sides)
{
	int received;

	OK(setenv("FI_SEFA_LINGER", "300", 1));
	starve_receivers();
	open_pair(&a, &b, (struct plan){ 0 });
	b->is_paused = true;
	inject_numbered(a, BEYOND_BUFFERS);
	POST(fi_inject(a->ep, "", 1, a->peer));
	EQUAL(fi_close(&a->ep->fid), -FI_ETIMEDOUT);
	a->ep = NULL;
	received = receive_numbered(b, BEYOND_BUFFERS);
	CHECK(received && received < BEYOND_BUFFERS);
	POST(fi_recv(b->ep, bytes, SIZE, NULL, FI_ADDR_UNSPEC, NULL));
	stays_quiet(b);
}

TEST(a_receiver_with_a_full_cq_learns_of_a_loss)
{
	int sent = 0, number;

	OK(setenv("FI_SEFA_LINGER", "300", 1));
	starve_receivers();
	open_pair(&a, &b, (struct plan){ 0 });
	/* There is credit for 2,048, which is what the CQ and the device hold. */
	for (; sent < 2500; sent++)
		OK(fi_sendmsg(a->ep,
			      &(struct fi_msg){ &(struct iovec){ &sent, sizeof(sent) }, NULL, 1,
						a->peer },
			      FI_INJECT));
	EQUAL(fi_close(&a->ep->fid), -FI_ETIMEDOUT);
	a->ep = NULL;
	for (int i = 0;; i++) {
		CHECK(i < sent);
		POST(fi_recv(b->ep, &number, sizeof(number), NULL, FI_ADDR_UNSPEC, NULL));
		if (next_entry(b, NULL).err)
			break;
		EQUAL(number, i);
	}
}

TEST(a_hole_that_a_killed_sender_leaves_is_an_error)
{
	pid_t child = fork_sender();

	if (!child) {
		inject_numbered(a, BEYOND_BUFFERS);
		POST(fi_inject(a->ep, "", 1, a->peer));
		stays_quiet(a);
		raise(SIGKILL);
	}
	EQUAL(waitpid(child, NULL, 0), child);
	CHECK(receive_numbered(b, BEYOND_BUFFERS) < BEYOND_BUFFERS);
}

/* Open MPI follows the context of every error entry, and prints any other result of a read. */
TEST(a_failed_inject_fails_the_read_of_a_caller_that_follows_contexts)
{
	struct fi_cq_tagged_entry entry;
	ssize_t result;

	open_pair(&a, &b, (struct plan){ .mode = FI_CONTEXT });
	side_stop(b);
	POST(fi_tsend(a->ep, "", 1, NULL, a->peer, 0, CONTEXT(1)));
	EQUAL(ENDS(a, FI_ECONNREFUSED).op_context, 1);
	POST(fi_tinject(a->ep, "", 1, a->peer, 0));
	UNTIL ((result = fi_cq_read(a->cq, &entry, 1)) != -FI_EAGAIN)
		progress();
	EQUAL(result, -FI_ECONNREFUSED);
	CHECK(!ENDS(a, FI_ECONNREFUSED).op_context);
}
