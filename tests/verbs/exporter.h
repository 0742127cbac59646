/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* dma-bufs from the exporters that every guest has. They need root. */
#ifndef TESTS_EXPORTER_H
#define TESTS_EXPORTER_H

#include <stddef.h>

struct exported {
	int fd;
	char *bytes; /* the same memory, mapped */
	size_t size;
};

/* The flags are memfd_create()'s. The buffer starts at that offset of its memfd. */
struct exported export_memfd(size_t size, unsigned int flags, size_t offset);
struct exported export_from_heap(size_t size);
/* Leaves no descriptor or mapping of it. */
void drop_exported(struct exported buffer);

#endif /* TESTS_EXPORTER_H */
