// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Event queues. No control operation is asynchronous, so they hold only what is written. */
#include "progress/wait.h"
#include "state/fabric.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct event {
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

static struct eq *to_eq(struct fid *fid)
{
	return container_of(fid, struct eq, fid.fid);
}

static ssize_t take_event(struct eq *eq, uint32_t *type, void *buffer, size_t size, uint64_t flags)
{
	struct event *event = list_first(&eq->events, struct event, link);
	eventfd_t ignored;

	if (!event)
		return -FI_EAGAIN;
	if (size < event->size)
		return -FI_ETOOSMALL;
	size = event->size;
	*type = event->type;
	memcpy(buffer, event->bytes, size);
	if (!(flags & FI_PEEK)) {
		list_remove(&eq->events, &event->link);
		free(event);
		eventfd_read(eq->fd, &ignored);
	}
	return (ssize_t)size;
}

static ssize_t eq_read(struct fid_eq *fid, uint32_t *type, void *buffer, size_t size,
		       uint64_t flags)
{
	struct eq *eq = to_eq(&fid->fid);
	ssize_t result;

	pthread_mutex_lock(&eq->lock);
	result = take_event(eq, type, buffer, size, flags);
	pthread_mutex_unlock(&eq->lock);
	return result;
}

static ssize_t eq_read_error(struct fid_eq *fid, struct fi_eq_err_entry *entry, uint64_t flags)
{
	return -FI_EAGAIN;
}

static ssize_t eq_write(struct fid_eq *fid, uint32_t type, const void *buffer, size_t size,
			uint64_t flags)
{
	struct eq *eq = to_eq(&fid->fid);
	struct event *event;

	if (!eq->writable)
		return refuse(FI_EINVAL, EQ, "the EQ was opened without FI_WRITE");
	event = size <= MAX_TRANSFER_SIZE ? malloc(sizeof(*event) + size) : NULL;
	if (!event)
		return -FI_ENOMEM;
	event->type = type;
	event->size = size;
	memcpy(event->bytes, buffer, size);
	pthread_mutex_lock(&eq->lock);
	list_append(&eq->events, &event->link);
	eventfd_write(eq->fd, 1);
	pthread_mutex_unlock(&eq->lock);
	return (ssize_t)size;
}

static ssize_t eq_wait(struct fid_eq *fid, uint32_t *type, void *buffer, size_t size, int timeout,
		       uint64_t flags)
{
	struct pollfd readable = { .fd = to_eq(&fid->fid)->fd, .events = POLLIN };
	uint64_t deadline = deadline_after(timeout);

	for (;;) {
		ssize_t result = eq_read(fid, type, buffer, size, flags);
		int left = milliseconds_until(deadline);

		if (result != -FI_EAGAIN || !left)
			return result;
		if (poll(&readable, 1, left) < 0 && errno == EINTR)
			return eq_read(fid, type, buffer, size, flags);
	}
}

int eq_try_wait(struct fid *fid)
{
	struct pollfd readable = { .fd = to_eq(fid)->fd, .events = POLLIN };

	return poll(&readable, 1, 0) ? -FI_EAGAIN : 0;
}

static const char *eq_error_text(struct fid_eq *fid, int code, const void *data, char *buffer,
				 size_t size)
{
	return return_text(fi_strerror(code), buffer, size);
}

static int eq_control(struct fid *fid, int command, void *argument)
{
	return wait_control(to_eq(fid)->fd, command, argument);
}

static int eq_close(struct fid *fid)
{
	struct eq *eq = to_eq(fid);

	list_for_each (event, &eq->events, struct event, link) {
		list_remove(&eq->events, &event->link);
		free(event);
	}
	close(eq->fd);
	pthread_mutex_destroy(&eq->lock);
	__atomic_sub_fetch(&eq->fabric->event_queues, 1, __ATOMIC_RELEASE);
	free(eq);
	return 0;
}

static struct fi_ops fid_ops = FID_OPS(eq_close, no_bind, eq_control);

static struct fi_ops_eq eq_ops = {
	.size = sizeof(eq_ops),
	.read = eq_read,
	.readerr = eq_read_error,
	.write = eq_write,
	.sread = eq_wait,
	.strerror = eq_error_text,
};

int eq_open(struct fid_fabric *fid, struct fi_eq_attr *attr, struct fid_eq **result, void *context)
{
	int err = wait_check_kind(attr->wait_obj);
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
	eq->fabric = container_of(fid, struct fabric, fid);
	eq->writable = attr->flags & FI_WRITE;
	pthread_mutex_init(&eq->lock, NULL);
	__atomic_add_fetch(&eq->fabric->event_queues, 1, __ATOMIC_RELAXED);
	*result = &eq->fid;
	return 0;
}
