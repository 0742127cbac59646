// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the NIC allocates for a process counts against its memory cgroup, and obeys the limit. */
#include "bystander.h"

#include <endian.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CGROUP "/tmp/cgroups/job"
/* The kernel charges in batches of 64 pages for each CPU. */
#define SLACK MIB

static struct node *a, *b;

static void make_cgroup(void)
{
	on_host(1, "mkdir -p /tmp/cgroups; [ -e /tmp/cgroups/cgroup.procs ] ||"
		   "mount -t cgroup2 none /tmp/cgroups; cd /tmp/cgroups;"
		   "echo +memory >cgroup.subtree_control; [ ! -e job ] || rmdir job; mkdir job");
}

static void write_number(const char *path, uint64_t number)
{
	FILE *file = fopen(path, "we");

	CHECK(file && fprintf(file, "%lu", number) > 0 && !fclose(file));
}

static void leave_room(uint64_t bytes)
{
	write_number(CGROUP "/memory.max", read_number(CGROUP "/memory.current", "") + bytes);
}

/* Nothing routes these, so each connection stays for the give-up time. */
static struct ibv_ah **silent_hosts(int count)
{
	struct ibv_ah **handles = pages(count * sizeof(struct ibv_ah *));

	for (int i = 0; i < count; i++) {
		union ibv_gid gid = { .global = { htobe64(0x20010db8ffff0000), htobe64(1 + i) } };

		handles[i] = make_ah(a->pd, gid);
	}
	return handles;
}

static void send_to_each(struct ibv_ah **handles, int count)
{
	struct ibv_ah *own = a->ah;

	ibv_wr_start(a->qp_ex);
	for (int i = 0; i < count; i++) {
		a->ah = handles[i];
		build(a, (struct request){ IBV_WR_SEND, 0, a->memory, 8 });
	}
	OK(ibv_wr_complete(a->qp_ex));
	a->ah = own;
}

/* The connections would take 12 MiB. The child touches no new page, so it meets no OOM killer. */
TEST(connections_stop_at_the_limit)
{
	uint64_t limit, peak;
	pid_t child;

	make_cgroup();
	child = fork_on(1);
	if (!child) {
		struct ibv_ah **handles;

		write_number(CGROUP "/cgroup.procs", getpid());
		a = node_open((struct shape){ .depth = 4096, .size = 4 * KIB });
		handles = silent_hosts(3000);
		OK(mlockall(MCL_CURRENT));
		leave_room(4 * MIB);
		send_to_each(handles, 3000);
		pause();
	}
	UNTIL (port_counter(1, "wr_err_internal") > 1000)
		;
	limit = read_number(CGROUP "/memory.max", "");
	peak = read_number(CGROUP "/memory.peak", "");
	CHECK(peak > limit - SLACK && peak <= limit + SLACK);
	EQUAL(waitpid(child, NULL, WNOHANG), 0);
}

/* As a job's cgroup is, once the job has read enough files. */
TEST(a_cgroup_that_is_full_of_cache_still_connects)
{
	struct ibv_ah **handles;

	make_cgroup();
	write_number(CGROUP "/cgroup.procs", getpid());
	open_pair(&a, &b, (struct shape){ .depth = 1024, .size = 64 * KIB });
	enter_host(1);
	handles = silent_hosts(500);
	leave_room(5 * MIB);
	on_host(1, "cat /usr/lib/gcc/*/*/cc1 >/dev/null");
	CHECK(read_number(CGROUP "/memory.events", "max"));
	send_to_each(handles, 500);
	checked_round(a, b);
	stays_quiet(a);
}
