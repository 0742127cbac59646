// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Neighbours that are strangers, stopped or hostile. */
#include "rings.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOBODY 65534

static struct side *a, *bad, *healthy;
static struct iovec rings[MOST_RINGS];
static int ring_count;

static void open_a_and_bad(void)
{
	a = side_open((struct plan){ 0 });
	bad = side_open((struct plan){ 0 });
	introduce(a, bad);
	introduce(bad, a);
}

/* Lists the rings between a and bad, before there are any others. */
static void begin(void)
{
	open_a_and_bad();
	CHECK(uses_ring(a, bad) && uses_ring(bad, a));
	ring_count = find_rings(rings);
	EQUAL(ring_count, 4);
	healthy = side_open((struct plan){ 0 });
	introduce(healthy, a);
}

/* All that it maps is its own offer. */
static void stays_on_the_device(void (*isolate)(void))
{
	start_echo(a = side_open((struct plan){ 0 }), isolate);
	CHECK(!echo_uses_rings(a));
	EQUAL(find_rings(NULL), 1);
	/* That is closed once the neighbour has used the ring. */
	CHECK(offered_descriptor() >= 0);
}

static void become_nobody(void)
{
	OK(setresgid(NOBODY, NOBODY, NOBODY));
	OK(setresuid(NOBODY, NOBODY, NOBODY));
	OK(prctl(PR_SET_DUMPABLE, 1));
	OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
}

/* Not even root, who could open it, maps another user's ring. */
TEST(another_user_shares_no_memory)
{
	stays_on_the_device(become_nobody);
}

static void enter_container(void)
{
	pid_t first;

	OK(unshare(CLONE_NEWPID | CLONE_NEWNS));
	first = fork_sides();
	if (first) {
		await_child(first);
		_exit(0);
	}
	OK(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	OK(mount("proc", "/proc", "proc", 0, NULL));
}

TEST(another_container_shares_no_memory)
{
	stays_on_the_device(enter_container);
}

/* Both are in this very process, but the device takes the network between them. */
TEST(another_network_namespace_shares_no_memory)
{
	a = side_open((struct plan){ 0 });
	healthy = side_open((struct plan){ .host = 2 });
	introduce(a, healthy);
	CHECK(!uses_ring(a, healthy));
	EQUAL(find_rings(NULL), 0);
}

TEST(a_stopped_neighbour_holds_up_no_other)
{
	enum {
		COUNT = 400
	};
	char *out = pages(KIB), *in = pages(KIB);
	struct fi_cq_tagged_entry entry;
	int sent = 0;

	begin();
	bad->is_paused = true;
	for (; sent < COUNT; sent++) {
		fill(out, KIB, sent);
		if (fi_inject(a->ep, out, KIB, a->peer))
			break;
		EQUAL(fi_cq_read(a->cq, &entry, 1), -FI_EAGAIN);
	}
	/* More than its ring holds. */
	CHECK(sent > 128);
	introduce(a, healthy);
	CHECK(uses_ring(healthy, a) && uses_ring(a, healthy));
	bad->is_paused = false;
	for (int i = 0; i < sent; i++) {
		POST(fi_recv(bad->ep, in, KIB, NULL, bad->peer, NULL));
		SUCCEEDS(bad);
		CHECK(holds(in, KIB, i));
	}
}

/* Takes the errors that a spoilt ring leaves, and shows that the pair goes on by the device. */
static void recovers(void)
{
	char byte;

	for (int tagged = 0; tagged < 2; tagged++) {
		POST(tagged ? fi_trecv(a->ep, &byte, 1, NULL, a->peer, 0, 0, NULL)
			    : fi_recv(a->ep, &byte, 1, NULL, a->peer, NULL));
		ENDS(a, FI_ECONNABORTED);
	}
	ENDS(bad, FI_ECONNRESET);
	CHECK(!uses_ring(bad, a));
	CHECK(uses_ring(healthy, a));
}

/* Leaves only the ring from bad to a, and fills that with the word. */
static void scribble(uint32_t word)
{
	open_a_and_bad();
	CHECK(uses_ring(bad, a));
	EQUAL(find_rings(rings), 2);
	healthy = side_open((struct plan){ 0 });
	introduce(healthy, a);
	for (size_t i = 0; i < rings[0].iov_len / sizeof(word); i++)
		((uint32_t *)rings[0].iov_base)[i] = word;
}

TEST(a_record_that_is_too_long_bars_its_writer)
{
	scribble(0x7fffffff);
	recovers();
}

TEST(a_malformed_packet_bars_its_writer)
{
	scribble(200);
	recovers();
}

/* A whole MESSAGE, whose turn in the sequence never comes. */
TEST(a_packet_that_stays_early_bars_its_writer)
{
	scribble(0x105);
	recovers();
}

/* A page that is punched out reads as zeroes, which is an empty ring. */
TEST(a_neighbour_cannot_take_the_memory_away)
{
	begin();
	for (int i = 0; i < ring_count; i++) {
		char path[128], *start = rings[i].iov_base;
		int fd;

		snprintf(path, sizeof(path), "/proc/self/map_files/%lx-%lx", (uintptr_t)start,
			 (uintptr_t)start + rings[i].iov_len);
		fd = open(path, O_RDWR);
		CHECK(fd >= 0);
		CHECK(ftruncate(fd, 0) && errno == EPERM);
		OK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
			     (off_t)rings[i].iov_len));
		close(fd);
	}
	exchange(a, bad, 100);
	exchange(bad, a, 100);
	CHECK(uses_ring(healthy, a));
}

/* Puts a file of the test's in place of the ring that is on offer. True if a then maps it. */
static bool takes_substitute(bool same_name, off_t missing, int seals)
{
	char path[64], target[64] = "", *name = target + strlen("/memfd:");
	int offered, fd;
	struct stat status;
	bool taken;

	open_a_and_bad();
	a->is_paused = true;
	UNTIL ((offered = offered_descriptor()) >= 0) {
		POST(fi_inject(a->ep, "", 1, a->peer));
		progress();
	}
	snprintf(path, sizeof(path), "/proc/self/fd/%d", offered);
	CHECK(readlink(path, target, sizeof(target) - 1) > 0);
	*strchr(name, ' ') = 0;
	name[strlen(name) - 1] ^= !same_name;
	fd = memfd_create(name, MFD_ALLOW_SEALING);
	OK(fstat(offered, &status));
	OK(ftruncate(fd, status.st_size - missing));
	OK(fcntl(fd, F_ADD_SEALS, seals));
	EQUAL(dup2(fd, offered), offered);
	close(fd);
	a->is_paused = false;
	stays_quiet(a);
	taken = find_rings(NULL) == 2;
	if (!taken)
		exchange(a, bad, 8);
	side_stop(a);
	side_stop(bad);
	return taken;
}

TEST(only_a_sealed_ring_with_its_token_is_mapped)
{
	const int all = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;

	CHECK(takes_substitute(true, 0, all));
	CHECK(!takes_substitute(false, 0, all));
	CHECK(!takes_substitute(true, 8 * KIB, all));
	CHECK(!takes_substitute(true, 0, all & ~F_SEAL_SHRINK));
}
