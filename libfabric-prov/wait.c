// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "wait.h"
#include "domain.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define NEVER UINT64_MAX

uint64_t now_milliseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

uint64_t deadline_after(int timeout)
{
	if (timeout <= 0)
		return timeout ? NEVER : 0;
	/* Part of the present millisecond has gone. */
	return now_milliseconds(CLOCK_MONOTONIC) + timeout + 1;
}

int milliseconds_until(uint64_t deadline)
{
	uint64_t now;

	if (!deadline || deadline == NEVER)
		return deadline ? -1 : 0;
	now = now_milliseconds(CLOCK_MONOTONIC);
	return now < deadline ? (int)MIN(deadline - now, INT32_MAX) : 0;
}

int wait_check_kind(enum fi_wait_obj kind)
{
	if (kind == FI_WAIT_NONE || kind == FI_WAIT_UNSPEC || kind == FI_WAIT_FD ||
	    kind == FI_WAIT_YIELD)
		return 0;
	return refuse(FI_ENOSYS, CORE, "the wait object must be NONE, UNSPEC, FD or YIELD");
}

int wait_control(int fd, int command, void *argument)
{
	switch (command) {
	case FI_GETWAIT:
		if (fd < 0)
			return -FI_ENODATA;
		*(int *)argument = fd;
		return 0;
	case FI_GETWAITOBJ:
		*(enum fi_wait_obj *)argument = fd < 0 ? FI_WAIT_NONE : FI_WAIT_FD;
		return 0;
	default:
		return -FI_ENOSYS;
	}
}

static bool watch(int epoll, int fd)
{
	return !epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN });
}

int waiter_open(struct waiter *waiter, struct domain *domain, enum fi_wait_obj kind)
{
	int err = wait_check_kind(kind);

	*waiter = (struct waiter){ .domain = domain, .fd = -1, .signal = -1 };
	if (err || kind == FI_WAIT_NONE)
		return err;
	waiter->fd = epoll_create1(EPOLL_CLOEXEC);
	waiter->signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (waiter->fd >= 0 && waiter->signal >= 0 && watch(waiter->fd, waiter->signal) &&
	    watch(waiter->fd, domain->channel->fd) && watch(waiter->fd, domain->timer))
		return 0;
	err = errno;
	waiter_close(waiter);
	return refuse(err, CORE, "cannot make a wait object: %s", fi_strerror(err));
}

void waiter_close(struct waiter *waiter)
{
	if (waiter->fd >= 0)
		close(waiter->fd);
	if (waiter->signal >= 0)
		close(waiter->signal);
}

void waiter_signal(struct waiter *waiter)
{
	waiter->armed = false;
	waiter->unwoken = waiter->sleepers;
	waiter->signals++;
	eventfd_write(waiter->signal, 1);
}

int waiter_prepare(struct waiter *waiter, wait_condition condition, void *argument)
{
	eventfd_t ignored;

	if (waiter->fd < 0)
		return refuse(FI_EINVAL, CORE, "there is nothing to wait on with FI_WAIT_NONE");
	domain_rearm(waiter->domain);
	if (domain_progress(waiter->domain))
		return -FI_EAGAIN;
	/* Clearing the signal before each sleeper has seen it would leave some asleep. */
	if (!waiter->unwoken)
		eventfd_read(waiter->signal, &ignored);
	if (condition(argument))
		return -FI_EAGAIN;
	waiter->armed = true;
	return 0;
}

static void sleep_unlocked(struct waiter *waiter, int timeout)
{
	uint64_t signals = waiter->signals;

	waiter->sleepers++;
	domain_unlock(waiter->domain);
	if (timeout)
		poll(&(struct pollfd){ .fd = waiter->fd, .events = POLLIN }, 1, timeout);
	domain_lock(waiter->domain);
	waiter->sleepers--;
	if (signals != waiter->signals)
		waiter->unwoken--;
}

int waiter_wait(struct waiter *waiter, wait_condition condition, void *argument, int timeout)
{
	uint64_t deadline = deadline_after(timeout);

	for (;;) {
		bool busy = domain_progress(waiter->domain);
		int left;

		if (condition(argument))
			return 0;
		left = milliseconds_until(deadline);
		if (!left)
			return -FI_ETIMEDOUT;
		/* Programs wait with FI_WAIT_NONE too, and then can only spin. */
		if (busy || waiter->fd < 0 || waiter_prepare(waiter, condition, argument))
			left = 0;
		/* Even then, let other threads have the lock. */
		sleep_unlocked(waiter, left);
	}
}
