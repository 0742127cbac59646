// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Shared memory within a host: when it is used, and what holds across it. */
#include "rings.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static struct side *a, *b;

static void begin(struct plan plan)
{
	a = side_open(plan);
	b = side_open(plan);
	introduce(a, b);
	introduce(b, a);
	CHECK(uses_ring(a, b) && uses_ring(b, a));
}

static void set_fault(const char *name, int percent)
{
	char path[128];
	FILE *file;

	snprintf(path, sizeof(path), "/sys/class/infiniband/sefa0/sefa/fault_%s", name);
	CHECK((file = fopen(path, "w")));
	fprintf(file, "%d\n", percent);
	OK(fclose(file));
}

/* It does not read the clock, which may be a system call. */
static void take_one(struct side *side)
{
	struct fi_cq_tagged_entry entry;

	EQUAL(fi_cq_read(side->cq, &entry, 1), 1);
}

static void send_traced_messages(int count)
{
	char *out = pages(8 * KIB), *in = pages(8 * KIB);

	begin((struct plan){ 0 });
	OK(ptrace(PTRACE_TRACEME, 0, 0, 0));
	raise(SIGSTOP);
	for (int i = 0; i < count; i++) {
		struct side *from = i % 2 ? a : b, *to = i % 2 ? b : a;
		size_t size = i % 16 ? (size_t)i % 300 : 8 * KIB;

		fill(out, size, i);
		OK(fi_recv(to->ep, in, size, NULL, to->peer, NULL));
		if (i % 3) {
			OK(fi_inject(from->ep, out, size, from->peer));
		} else {
			OK(fi_send(from->ep, out, size, NULL, from->peer, NULL));
			take_one(from);
		}
		take_one(to);
		CHECK(holds(in, size, i));
	}
	_exit(0);
}

/* What is left is the provider's tick, once a second. */
TEST(short_messages_make_no_system_call)
{
	pid_t child = fork_sides();
	int stops = 0, status;

	if (!child)
		send_traced_messages(5000);
	for (; waitpid(child, &status, 0) == child && WIFSTOPPED(status); stops++)
		OK(ptrace(PTRACE_SYSCALL, child, 0, 0));
	EQUAL(status, 0);
	printf("%d system calls\n", stops / 2);
	CHECK(stops >= 2 && stops / 2 < 50);
}

static size_t size_of(int number)
{
	return number % 97 == 96 ? 200 * KIB : number % 5 ? 8 + (size_t)number % 200 : 20 * KIB;
}

/* Each burst changes paths: the ring fills, or goes to sleep, or a fault comes or goes. */
TEST(order_holds_across_both_paths)
{
	enum {
		BURST = 60,
		BURSTS = 12
	};
	char *out = pages(BURST * 200 * KIB), *in = pages(200 * KIB);
	uint64_t before;

	begin((struct plan){ .wait = FI_WAIT_FD });
	before = device_requests();
	for (int first = 0; first < BURST * BURSTS; first += BURST) {
		b->is_paused = first / BURST % 2;
		for (int i = 0; i < BURST; i++) {
			char *bytes = out + 200 * KIB * i;

			if (first / BURST % 3 == 2 && i % 20 == 10)
				set_fault("reorder", i == 10 ? 50 : 0);
			if (first / BURST % 3 == 1 && i % 7 == 3)
				fi_trywait(b->fabric, &(struct fid *){ &b->cq->fid }, 1);
			fill(bytes, size_of(first + i), first + i);
			POST(fi_send(a->ep, bytes, size_of(first + i), NULL, a->peer, NULL));
			if (i % 4 == 0)
				progress();
		}
		b->is_paused = false;
		for (int i = first; i < first + BURST; i++) {
			POST(fi_recv(b->ep, in, 200 * KIB, NULL, b->peer, NULL));
			EQUAL(SUCCEEDS(b).len, size_of(i));
			CHECK(holds(in, size_of(i), i));
		}
		for (int i = 0; i < BURST; i++)
			SUCCEEDS(a);
	}
	CHECK(device_requests() - before > BURST);
	CHECK(uses_ring(a, b));
}

TEST(a_message_stays_behind_a_completed_write)
{
	char *window = pages(KIB), byte;

	begin((struct plan){ 0 });
	expose(b, window, KIB, 1);
	POST(fi_recv(b->ep, &byte, 1, NULL, b->peer, NULL));
	b->is_paused = true;
	POST(fi_writedata(a->ep, "x", 1, NULL, 7, a->peer, 0, 1, NULL));
	SUCCEEDS(a);
	POST(fi_inject(a->ep, "y", 1, a->peer));
	EQUAL(SUCCEEDS(b).data, 7);
	CHECK(SUCCEEDS(b).flags & FI_RECV);
}

static void sleep_for_entry(struct side *side, bool on_descriptor)
{
	struct pollfd readable = { .events = POLLIN };
	struct fi_cq_tagged_entry entry;

	if (!on_descriptor) {
		EQUAL(fi_cq_sread(side->cq, &entry, 1, NULL, PATIENCE * 1000), 1);
		return;
	}
	OK(fi_control(&side->cq->fid, FI_GETWAIT, &readable.fd));
	while (fi_cq_read(side->cq, &entry, 1) != 1)
		if (!fi_trywait(side->fabric, &(struct fid *){ &side->cq->fid }, 1))
			EQUAL(poll(&readable, 1, PATIENCE * 1000), 1);
}

/* The echo races with our going to sleep, from a little earlier or later each time. */
TEST(a_sleeper_misses_no_message)
{
	a = side_open((struct plan){ .wait = FI_WAIT_FD });
	start_echo(a, NULL);
	CHECK(echo_uses_rings(a));
	for (int i = 0, back; i < 600; i++) {
		POST(fi_recv(a->ep, &back, sizeof(back), NULL, a->peer, NULL));
		POST(fi_inject(a->ep, &i, sizeof(i), a->peer));
		for (volatile int delay = 0; delay < i * 7; delay++)
			continue;
		sleep_for_entry(a, i % 2);
		EQUAL(back, i);
	}
	CHECK(echo_uses_rings(a));
}

static void *sleep_in_thread(void *side)
{
	sleep_for_entry(side, *test_argument);
	return NULL;
}

/* Polling by one thread must not wake a ring whose next packet only the sleeper would serve. */
TEST(a_sleeping_thread_serves_its_whole_domain)
{
	const struct plan plan = { .wait = FI_WAIT_FD, .threading = FI_THREAD_SAFE };
	uint64_t *total = pages(KIB);
	struct side *sleeper;
	pthread_t thread;

	begin(plan);
	expose(b, total, sizeof(*total), 1);
	sleeper = side_open((struct plan){ .shares = b, .wait = FI_WAIT_FD });
	sleeper->is_paused = true;
	OK(fi_recv(sleeper->ep, NULL, 0, NULL, FI_ADDR_UNSPEC, NULL));
	OK(pthread_create(&thread, NULL, sleep_in_thread, sleeper));
	for (uint64_t round = 1; round <= 20; round++) {
		b->is_paused = false;
		exchange(a, b, 8);
		b->is_paused = true;
		POST(fi_atomic(a->ep, &(uint64_t){ 1 }, 1, NULL, a->peer, 0, 1, FI_UINT64, FI_SUM,
			       NULL));
		SUCCEEDS(a);
		EQUAL(*total, round);
	}
	POST(fi_inject(a->ep, NULL, 0, introduce(a, sleeper)));
	OK(pthread_join(thread, NULL));
}

static void kill_child(pid_t child)
{
	OK(kill(child, SIGKILL));
	EQUAL(waitpid(child, NULL, 0), child);
}

TEST(the_first_send_to_a_killed_neighbour_fails)
{
	pid_t child = start_echo(a = side_open((struct plan){ 0 }), NULL);

	CHECK(echo_uses_rings(a));
	kill_child(child);
	for (int i = 0; i < 3; i++) {
		POST(fi_send(a->ep, "", 1, NULL, a->peer, NULL));
		ENDS(a, FI_ECONNREFUSED);
	}
}

TEST(what_waits_for_a_killed_neighbour_fails)
{
	pid_t child = start_echo(a = side_open((struct plan){ 0 }), NULL);

	CHECK(echo_uses_rings(a));
	POST(fi_tsend(a->ep, pages(MIB), MIB, NULL, a->peer, 1, NULL));
	stays_quiet(a);
	kill_child(child);
	ENDS(a, FI_ECONNREFUSED);
}

TEST(messages_outlive_their_sender)
{
	char *out = pages(50 * KIB), *in = pages(50 * KIB);

	begin((struct plan){ 0 });
	a->is_paused = true;
	fill(out, 50 * KIB, 1);
	POST(fi_send(b->ep, out, 50 * KIB, NULL, b->peer, NULL));
	SUCCEEDS(b);
	side_stop(b);
	POST(fi_send(a->ep, "", 1, NULL, a->peer, NULL));
	ENDS(a, FI_ECONNREFUSED);
	POST(fi_recv(a->ep, in, 50 * KIB, NULL, a->peer, NULL));
	SUCCEEDS(a);
	CHECK(holds(in, 50 * KIB, 1));
}

TEST(a_service_that_starts_again_gets_new_rings)
{
	a = side_open((struct plan){ .host = 2 });
	introduce_service(a);
	for (int life = 0; life < 2; life++) {
		b = side_open((struct plan){ .host = 2, .service = SERVICE });
		introduce(b, a);
		for (int i = 0; i < 20; i++) {
			exchange(a, b, 100 + life);
			exchange(b, a, 100 + life);
		}
		EQUAL(find_rings(NULL), 4);
		side_stop(b);
	}
}

/* find_rings checks that the memory has no name, so it goes with its last mapping or descriptor. */
TEST(nothing_is_left_of_a_killed_neighbour)
{
	pid_t child = start_echo(a = side_open((struct plan){ 0 }), NULL), heir;

	CHECK(echo_uses_rings(a));
	EQUAL(find_rings(NULL), 2);
	EQUAL(offered_descriptor(), -1);
	heir = fork_sides();
	if (!heir)
		_exit(find_rings(NULL));
	await_child(heir);
	kill_child(child);
	side_stop(a);
	EQUAL(find_rings(NULL), 0);
}

TEST(idle_rings_are_closed_and_offered_again)
{
	begin((struct plan){ 0 });
	UNTIL (!find_rings(NULL))
		progress();
	CHECK(uses_ring(a, b) && uses_ring(b, a));
}

TEST(the_option_turns_it_off_from_either_side)
{
	a = side_open((struct plan){ 0 });
	b = side_open((struct plan){ .option = OPT_SHARED_MEMORY_PERMITTED });
	introduce(a, b);
	introduce(b, a);
	CHECK(!uses_ring(a, b));
	EQUAL(find_rings(NULL), 0);
	/* What is left is a's offer, which b has not taken. */
	CHECK(!uses_ring(b, a));
	CHECK(find_rings(NULL) <= 1);
}

TEST(a_limit_on_file_sizes_raises_no_signal)
{
	OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 64 * KIB, 64 * KIB }));
	a = side_open((struct plan){ 0 });
	b = side_open((struct plan){ 0 });
	introduce(a, b);
	CHECK(!uses_ring(a, b));
}

TEST(injected_faults_reach_local_traffic)
{
	static const char *const faults[] = { "reorder", "delay", "rnr", "loss" };
	char byte = 0;

	begin((struct plan){ 0 });
	set_fault("unresponsive", 1);
	POST(fi_recv(b->ep, &byte, 1, NULL, b->peer, NULL));
	POST(fi_send(a->ep, "x", 1, NULL, a->peer, NULL));
	stays_quiet(b);
	set_fault("unresponsive", 0);
	SUCCEEDS(a);
	SUCCEEDS(b);
	EQUAL(byte, 'x');
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		set_fault(faults[i], 1);
		CHECK(!uses_ring(a, b));
		set_fault(faults[i], 0);
		CHECK(uses_ring(a, b));
	}
}

/* It needs two rails. */
TEST(rings_join_two_devices_of_a_host)
{
	a = side_open((struct plan){ 0 });
	b = side_open((struct plan){ .rail = 1 });
	introduce(a, b);
	introduce(b, a);
	CHECK(uses_ring(b, a) && uses_ring(a, b));
	EQUAL(find_rings(NULL), 4);
}

TEST(a_neighbour_takes_no_more_heap_than_any_peer)
{
	enum {
		NEIGHBOURS = 63
	};
	struct side *others[NEIGHBOURS];
	size_t before;

	begin((struct plan){ 0 });
	for (int i = 0; i < NEIGHBOURS; i++) {
		others[i] = side_open((struct plan){ .shares = b });
		others[i]->is_paused = true;
		/* These make its CQ and its tables grow. */
		introduce(others[i], others[i]);
		exchange(others[i], others[i], 8);
		others[i]->peer = b->peer;
		introduce(a, others[i]);
	}
	before = heap_bytes();
	for (int i = 0; i < NEIGHBOURS; i++) {
		a->peer = i + 1;
		for (int round = 0; round < WARM_UP; round++) {
			exchange(a, others[i], 8);
			exchange(others[i], a, 8);
		}
		CHECK(find_rings(NULL) >= 4);
	}
	/* The allowance is for what malloc keeps for reuse. */
	CHECK(heap_bytes() - before <= 2 * NEIGHBOURS * 256 + 2 * KIB);
}
