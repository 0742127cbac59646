// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The calls of fi_eq(3). Nothing is asynchronous, so an EQ holds only what is written to it. */
#include "api/api.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct eq_entry {
	struct link link;
	uint32_t type;
	size_t size;
	char bytes[];
};

struct eq {
	struct fid_eq fid;
	struct fabric *fabric;
	bool writable;
	int fd; /* readable while there are events */
	pthread_mutex_t lock;
	struct list events;
};

static ssize_t sfi_eq_read(struct fid_eq *fid, uint32_t *type, void *buffer, size_t size,
			   uint64_t flags)
{
	struct eq *eq = OBJECT(fid, eq);
	struct eq_entry *entry;
	eventfd_t ignored;

	GUARD_MUTEX(&eq->lock);
	entry = list_first(&eq->events, struct eq_entry, link);
	if (!entry)
		return -FI_EAGAIN;
	if (size < entry->size)
		return -FI_ETOOSMALL;
	size = entry->size;
	*type = entry->type;
	memcpy(buffer, entry->bytes, size);
	if (!(flags & FI_PEEK)) {
		list_remove(&eq->events, &entry->link);
		free(entry);
		eventfd_read(eq->fd, &ignored);
	}
	return (ssize_t)size;
}

static ssize_t sfi_eq_read_error(struct fid_eq *fid, struct fi_eq_err_entry *entry, uint64_t flags)
{
	return -FI_EAGAIN;
}

static ssize_t sfi_eq_write(struct fid_eq *fid, uint32_t type, const void *buffer, size_t size,
			    uint64_t flags)
{
	struct eq *eq = OBJECT(fid, eq);
	struct eq_entry *entry;

	if (!eq->writable)
		return refuse(FI_EINVAL, EQ, "the EQ was opened without FI_WRITE");
	entry = size <= MAX_TRANSFER_SIZE ? malloc(sizeof(*entry) + size) : NULL;
	if (!entry)
		return -FI_ENOMEM;
	entry->type = type;
	entry->size = size;
	memcpy(entry->bytes, buffer, size);
	GUARD_MUTEX(&eq->lock);
	list_append(&eq->events, &entry->link);
	eventfd_write(eq->fd, 1);
	return (ssize_t)size;
}

static ssize_t sfi_eq_wait(struct fid_eq *fid, uint32_t *type, void *buffer, size_t size,
			   int timeout, uint64_t flags)
{
	struct pollfd readable = { .fd = OBJECT(fid, eq)->fd, .events = POLLIN };
	uint64_t deadline = sfi_deadline_after(timeout);

	for (;;) {
		ssize_t result = sfi_eq_read(fid, type, buffer, size, flags);
		int left = sfi_milliseconds_until(deadline);

		if (result != -FI_EAGAIN || !left)
			return result;
		if (poll(&readable, 1, left) < 0 && errno == EINTR)
			return sfi_eq_read(fid, type, buffer, size, flags);
	}
}

int sfi_eq_try_wait(struct fid *fid)
{
	struct pollfd readable = { .fd = OBJECT(fid, eq)->fd, .events = POLLIN };

	return poll(&readable, 1, 0) ? -FI_EAGAIN : 0;
}

static const char *sfi_eq_error_text(struct fid_eq *fid, int code, const void *data, char *buffer,
				     size_t size)
{
	return sfi_return_text(fi_strerror(code), buffer, size);
}

static int sfi_eq_control(struct fid *fid, int command, void *argument)
{
	return sfi_wait_control_fd(OBJECT(fid, eq)->fd, command, argument);
}

static int sfi_eq_close(struct fid *fid)
{
	struct eq *eq = OBJECT(fid, eq);

	list_for_each (entry, &eq->events, struct eq_entry, link) {
		list_remove(&eq->events, &entry->link);
		free(entry);
	}
	close(eq->fd);
	pthread_mutex_destroy(&eq->lock);
	__atomic_sub_fetch(&eq->fabric->event_queues, 1, __ATOMIC_RELEASE);
	free(eq);
	return 0;
}

static struct fi_ops fid_ops = FID_OPS(sfi_eq_close, sfi_no_bind, sfi_eq_control);

static struct fi_ops_eq eq_ops = {
	.size = sizeof(eq_ops),
	.read = sfi_eq_read,
	.readerr = sfi_eq_read_error,
	.write = sfi_eq_write,
	.sread = sfi_eq_wait,
	.strerror = sfi_eq_error_text,
};

int sfi_eq_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **result,
		void *context)
{
	int err = sfi_wait_check_kind(attr->wait_obj);
	struct eq *eq;

	if (err)
		return err;
	eq = calloc(1, sizeof(*eq));
	if (!eq)
		return -FI_ENOMEM;
	eq->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK | EFD_SEMAPHORE);
	if (eq->fd < 0) {
		err = -errno;
		free(eq);
		return err;
	}
	eq->fid = (struct fid_eq){ { FI_CLASS_EQ, context, &fid_ops }, &eq_ops };
	eq->fabric = OBJECT(fid, fabric);
	eq->writable = attr->flags & FI_WRITE;
	pthread_mutex_init(&eq->lock, NULL);
	__atomic_add_fetch(&eq->fabric->event_queues, 1, __ATOMIC_RELAXED);
	*result = &eq->fid;
	return 0;
}
