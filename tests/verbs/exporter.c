// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "exporter.h"

#include <check.h>
#include <fcntl.h>
#include <linux/dma-heap.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE (2 * MIB)

static int ask(const char *device, unsigned long request, void *argument)
{
	int fd = open(device, O_RDWR | O_CLOEXEC);
	int answer = ioctl(fd, request, argument);

	CHECK(answer >= 0);
	OK(close(fd));
	return answer;
}

static struct exported mapped(int fd, size_t size)
{
	char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	CHECK(bytes != MAP_FAILED);
	return (struct exported){ fd, bytes, size };
}

struct exported export_memfd(size_t size, unsigned int flags, size_t offset)
{
	int memfd = memfd_create("exported", MFD_ALLOW_SEALING | flags);
	struct udmabuf_create create = { memfd, UDMABUF_FLAGS_CLOEXEC, offset, size };
	int fd;

	OK(fallocate(memfd, 0, 0, (offset + size + HUGE_PAGE - 1) / HUGE_PAGE * HUGE_PAGE));
	OK(fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK));
	fd = ask("/dev/udmabuf", UDMABUF_CREATE, &create);
	OK(close(memfd));
	return mapped(fd, size);
}

struct exported export_from_heap(size_t size)
{
	struct dma_heap_allocation_data allocation = { .len = size, .fd_flags = O_RDWR };

	ask("/dev/dma_heap/system", DMA_HEAP_IOCTL_ALLOC, &allocation);
	return mapped((int)allocation.fd, size);
}

void drop_exported(struct exported buffer)
{
	OK(munmap(buffer.bytes, buffer.size));
	OK(close(buffer.fd));
}
