// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Memory that cannot be pinned, and processes that fork. The argument is a directory on a disk. */
#include "side.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define SIZE (MIB + 4096)

static const size_t sizes[] = { 8, 8193, SIZE };

static struct side *a, *b;

/* Linux refuses to pin such pages for writing. */
static char *mapped_file(void)
{
	char path[4096], *memory;
	int fd;

	snprintf(path, sizeof(path), "%s/XXXXXX", test_argument);
	fd = mkstemp(path);
	CHECK(fd >= 0);
	OK(ftruncate(fd, SIZE));
	memory = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(memory != MAP_FAILED);
	close(fd);
	return memory;
}

static void expose_unpinned(char *memory, uint64_t key)
{
	long pinned = process_status("VmPin");

	expose(b, memory, SIZE, key);
	EQUAL(process_status("VmPin"), pinned);
}

TEST(a_mapped_file_is_any_kind_of_buffer)
{
	char *local = mapped_file(), *window = mapped_file();
	uint64_t one = 1;

	open_pair(&a, &b, (struct plan){ 0 });
	expose_unpinned(window, 1);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		size_t size = sizes[i];

		fill(local, size, 1);
		POST(fi_recv(b->ep, window, size, NULL, b->peer, NULL));
		POST(fi_send(a->ep, local, size, NULL, a->peer, NULL));
		SUCCEEDS(b);
		SUCCEEDS(a);
		CHECK(holds(window, size, 1));
		fill(local, size, 2);
		POST(fi_writedata(a->ep, local, size, NULL, 7, a->peer, 0, 1, NULL));
		EQUAL(SUCCEEDS(b).len, size);
		CHECK(holds(window, size, 2));
		SUCCEEDS(a);
		fill(window, size, 3);
		POST(fi_read(a->ep, local, size, NULL, a->peer, 0, 1, NULL));
		SUCCEEDS(a);
		CHECK(holds(local, size, 3));
	}
	POST(fi_inject_write(a->ep, &one, 8, a->peer, 0, 1));
	one = 0;
	UNTIL (*(volatile uint64_t *)window == 1)
		progress();
	one = 1;
	POST(fi_fetch_atomic(a->ep, &one, 1, NULL, local, NULL, a->peer, 0, 1, FI_UINT64, FI_SUM,
			     NULL));
	SUCCEEDS(a);
	CHECK(*(uint64_t *)local == 1 && *(uint64_t *)window == 2);
}

TEST(a_region_serves_as_much_as_its_memory_allows)
{
	char *local = pages(SIZE), *constant = pages(SIZE), *holed = pages(SIZE);

	open_pair(&a, &b, (struct plan){ 0 });
	fill(constant, SIZE, 1);
	OK(mprotect(constant, SIZE, PROT_READ));
	OK(mprotect(holed + 65536, PAGE, PROT_NONE));
	expose_unpinned(constant, 1);
	expose_unpinned(holed, 2);
	POST(fi_read(a->ep, local, SIZE, NULL, a->peer, 0, 1, NULL));
	SUCCEEDS(a);
	CHECK(holds(local, SIZE, 1));
	POST(fi_write(a->ep, local, 8, NULL, a->peer, 0, 1, NULL));
	ENDS(a, FI_EACCES);
	POST(fi_atomic(a->ep, local, 1, NULL, a->peer, 0, 1, FI_UINT64, FI_SUM, NULL));
	ENDS(a, FI_EACCES);

	POST(fi_write(a->ep, constant, 65536, NULL, a->peer, 0, 2, NULL));
	SUCCEEDS(a);
	CHECK(holds(holed, 65536, 1));
	POST(fi_write(a->ep, local, SIZE, NULL, a->peer, 0, 2, NULL));
	ENDS(a, FI_EACCES);
	POST(fi_read(a->ep, local, SIZE, NULL, a->peer, 0, 2, NULL));
	ENDS(a, FI_EACCES);
}

static void map_anew(char *memory)
{
	CHECK(mmap(memory, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		   -1, 0) == memory);
}

TEST(a_remapped_region_follows_its_memory)
{
	char *local = pages(SIZE), *window = pages(SIZE);
	struct fid_mr *mr;

	open_pair(&a, &b, (struct plan){ 0 });
	expose(b, window, SIZE, 1);
	OK(fi_mr_reg(a->domain, local, SIZE, FI_READ | FI_WRITE, 0, 0, 0, &mr, NULL));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		map_anew(local);
		map_anew(window);
		fill(local, sizes[i], i);
		POST(fi_write(a->ep, local, sizes[i], fi_mr_desc(mr), a->peer, 0, 1, NULL));
		SUCCEEDS(a);
		CHECK(holds(window, sizes[i], i));
		/* It has been pinned again, so the device serves it alone. */
		b->is_paused = !i;
		fill(window, sizes[i], ~i);
		POST(fi_read(a->ep, local, sizes[i], fi_mr_desc(mr), a->peer, 0, 1, NULL));
		SUCCEEDS(a);
		CHECK(holds(local, sizes[i], ~i));
		b->is_paused = false;
	}
	OK(munmap(window, SIZE));
	POST(fi_write(a->ep, local, 8, NULL, a->peer, 0, 1, NULL));
	ENDS(a, FI_EACCES);
}

TEST(a_buffer_is_unpinned_before_its_receive_completes)
{
	char *out = pages(SIZE), *in = pages(SIZE);
	struct fi_cq_tagged_entry entry;

	open_pair(&a, &b, (struct plan){ 0 });
	POST(fi_recv(b->ep, in, SIZE, NULL, b->peer, NULL));
	POST(fi_send(a->ep, out, SIZE, NULL, a->peer, NULL));
	UNTIL (fi_cq_read(b->cq, &entry, 1) == 1)
		fi_cq_read(a->cq, NULL, 0);
	/* Only the endpoint's own buffers. */
	on_host(2, "[ $(rdma resource show mr | wc -l) = 1 ]");
}

/* All on one host, and so on the device that the parent has open. */
TEST(children_open_domains_of_their_own)
{
	uint64_t refusals = port_counter(1, "wr_err_bad_lkey");
	pid_t children[2];
	int ready[2];
	char byte;

	a = side_open((struct plan){ 0 });
	OK(pipe(ready));
	for (size_t i = 0; i < ARRAY_SIZE(children); i++) {
		children[i] = fork_sides();
		if (children[i])
			continue;
		a = side_open((struct plan){ 0 });
		b = side_open((struct plan){ 0 });
		introduce(a, b);
		expose(b, pages(8), 8, 1);
		/* Each keeps its key until both have it. */
		close(ready[1]);
		EQUAL(read(ready[0], &byte, 1), 0);
		b->is_paused = true;
		POST(fi_write(a->ep, "", 1, NULL, a->peer, 0, 1, NULL));
		SUCCEEDS(a);
		b->is_paused = false;
		exchange(a, b, SIZE);
		exit(0);
	}
	close(ready[1]);
	for (size_t i = 0; i < ARRAY_SIZE(children); i++)
		await_child(children[i]);
	b = side_open((struct plan){ 0 });
	introduce(a, b);
	exchange(a, b, SIZE);
	/* On its parent's context, a child could not pin its buffers. */
	EQUAL(port_counter(1, "wr_err_bad_lkey"), refusals);
}
