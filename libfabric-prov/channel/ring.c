// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "channel/ring.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define MEMFD_NAME "sefa-ring-%016" PRIx64
#define TEXT_SIZE 64
/* Touching memory that has been truncated would raise SIGBUS. */
#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

static bool map(struct ring *ring, int fd)
{
	void *memory = mmap(NULL, sizeof(struct ring_memory), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_POPULATE, fd, 0);

	if (memory == MAP_FAILED)
		return false;
	/* A child would keep the memory alive, and could write to it. */
	madvise(memory, sizeof(struct ring_memory), MADV_DONTFORK);
	*ring = (struct ring){ .memory = memory };
	return true;
}

bool sfi_ring_create(struct ring *ring, struct ring_name *name)
{
	char text[TEXT_SIZE];
	struct rlimit limit;
	int fd;

	/* Going beyond this limit would raise SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) || limit.rlim_cur < sizeof(struct ring_memory) ||
	    sfi_fill_random(&name->token, sizeof(name->token)))
		return false;
	name->token |= 1;
	snprintf(text, sizeof(text), MEMFD_NAME, name->token);
	fd = memfd_create(text, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0)
		return false;
	if (fd > UINT16_MAX || fallocate(fd, 0, 0, sizeof(struct ring_memory)) ||
	    fcntl(fd, F_ADD_SEALS, SEALS) || !map(ring, fd)) {
		close(fd);
		return false;
	}
	ring_swap(ring, 0, RING_ASLEEP);
	name->pid = getpid();
	name->fd = fd;
	return true;
}

/*
 * The name comes from a peer, and could be that of any file, or of a ring meant for someone else.
 * So the file is opened only after it has shown the token, which is the secret of its maker.
 */
static int open_by_name(const struct ring_name *name)
{
	char path[TEXT_SIZE], wanted[TEXT_SIZE], found[TEXT_SIZE];
	int length =
		snprintf(wanted, sizeof(wanted), "/memfd:" MEMFD_NAME " (deleted)", name->token);
	int handle, fd = -1;

	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/fd/%u", name->pid, name->fd);
	handle = open(path, O_PATH | O_CLOEXEC);
	if (handle < 0)
		return -1;
	snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", handle);
	if (readlink(path, found, sizeof(found)) == length && !memcmp(found, wanted, length))
		fd = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	close(handle);
	return fd;
}

bool sfi_ring_attach(struct ring *ring, const struct ring_name *name)
{
	int fd = open_by_name(name), seals;
	struct stat status;
	bool attached;

	if (fd < 0)
		return false;
	seals = fcntl(fd, F_GET_SEALS);
	/* No file of huge pages has this size, so a hole in it cannot raise SIGBUS either. */
	attached = seals >= 0 && (seals & SEALS) == SEALS && !fstat(fd, &status) &&
		   status.st_size == sizeof(struct ring_memory) && status.st_uid == geteuid() &&
		   map(ring, fd);
	close(fd);
	return attached;
}

void sfi_ring_close(struct ring *ring)
{
	if (ring->memory)
		munmap(ring->memory, sizeof(struct ring_memory));
	ring->memory = NULL;
}
