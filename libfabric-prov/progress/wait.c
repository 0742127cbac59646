// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "progress/wait.h"
#include "state/domain.h"

#include <poll.h>
#include <signal.h>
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

static int open_signal(void)
{
	return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

static void close_if_open(int fd)
{
	if (fd >= 0)
		close(fd);
}

int waiter_open(struct waiter *waiter, struct domain *domain, enum fi_wait_obj kind)
{
	int err = wait_check_kind(kind);

	*waiter = (struct waiter){
		.domain = domain, .signal = -1, .exported = -1, .exported_signal = -1
	};
	if (err || kind == FI_WAIT_NONE)
		return err;
	waiter->signal = open_signal();
	err = waiter->signal < 0 ? errno : 0;
	return err ? refuse(err, CORE, "cannot make a wait object: %s", fi_strerror(err)) : 0;
}

void waiter_close(struct waiter *waiter)
{
	close_if_open(waiter->signal);
	close_if_open(waiter->exported);
	close_if_open(waiter->exported_signal);
}

static int export(struct waiter *waiter)
{
	int epoll, signal, err;

	if (waiter->exported >= 0)
		return 0;
	epoll = epoll_create1(EPOLL_CLOEXEC);
	signal = open_signal();
	if (epoll >= 0 && signal >= 0 && watch(epoll, signal) &&
	    watch(epoll, waiter->domain->channel->fd) && watch(epoll, waiter->domain->timer)) {
		waiter->exported = epoll;
		__atomic_store_n(&waiter->exported_signal, signal, __ATOMIC_RELEASE);
		return 0;
	}
	err = errno;
	close_if_open(epoll);
	close_if_open(signal);
	return refuse(err, CORE, "cannot make a descriptor to wait on: %s", fi_strerror(err));
}

int waiter_control(struct waiter *waiter, int command, void *argument)
{
	int err;

	if (command != FI_GETWAIT || waiter->signal < 0)
		return wait_control(waiter->signal, command, argument);
	domain_lock(waiter->domain);
	err = export(waiter) ?: wait_control(waiter->exported, command, argument);
	domain_unlock(waiter->domain);
	return err;
}

void waiter_signal(struct waiter *waiter)
{
	if (waiter->exported_armed)
		eventfd_write(waiter->exported_signal, 1);
	if (waiter->armed) {
		waiter->unwoken = waiter->sleepers;
		waiter->signals++;
		eventfd_write(waiter->signal, 1);
	}
	waiter->armed = waiter->exported_armed = false;
}

void waiter_interrupt(struct waiter *waiter)
{
	int exported = __atomic_load_n(&waiter->exported_signal, __ATOMIC_ACQUIRE);

	eventfd_write(waiter->signal, 1);
	if (exported >= 0)
		eventfd_write(exported, 1);
}

/* True if nothing is left to do, and whatever the device does next will raise an event. */
static bool settle(struct domain *domain)
{
	progress_rearm(domain);
	return !progress_run(domain);
}

int waiter_try(struct waiter *waiter, wait_condition condition, void *argument)
{
	struct domain *domain = waiter->domain;
	eventfd_t ignored;
	int err;

	if (waiter->signal < 0)
		return refuse(FI_EINVAL, CORE, "there is nothing to wait on with FI_WAIT_NONE");
	err = export(waiter);
	if (err)
		return err;
	if (!settle(domain) || condition(argument))
		return -FI_EAGAIN;
	/* The channel of a device that has gone is readable for ever. */
	if (unlikely(domain->device_gone))
		epoll_ctl(waiter->exported, EPOLL_CTL_DEL, domain->channel->fd, NULL);
	eventfd_read(waiter->exported_signal, &ignored);
	waiter->exported_armed = true;
	return 0;
}

static bool may_sleep(struct waiter *waiter, wait_condition condition, void *argument)
{
	eventfd_t ignored;

	/* Programs wait with FI_WAIT_NONE too, and then can only spin. */
	if (waiter->signal < 0 || !settle(waiter->domain))
		return false;
	/* Clearing the signal before each sleeper has seen it would leave some asleep. */
	if (!waiter->unwoken)
		eventfd_read(waiter->signal, &ignored);
	if (condition(argument))
		return false;
	waiter->armed = true;
	return true;
}

/* A timeout of 0 only lets other threads have the lock. Returns false if a handler has run. */
static bool sleep_unlocked(struct waiter *waiter, int timeout, const sigset_t *mask)
{
	struct domain *domain = waiter->domain;
	struct pollfd fds[] = { { .fd = waiter->signal, .events = POLLIN },
				{ .fd = domain->timer, .events = POLLIN },
				{ .fd = domain->device_gone ? -1 : domain->channel->fd,
				  .events = POLLIN } };
	struct timespec time = { timeout / 1000, timeout % 1000 * 1000000L };
	uint64_t signals = waiter->signals;
	bool interrupted;

	waiter->sleepers++;
	domain_unlock(domain);
	interrupted =
		ppoll(fds, timeout ? ARRAY_SIZE(fds) : 0, timeout < 0 ? NULL : &time, mask) < 0 &&
		errno == EINTR;
	domain_lock(domain);
	waiter->sleepers--;
	if (signals != waiter->signals)
		waiter->unwoken--;
	return !interrupted;
}

/* Handlers then run only within ppoll, so a signal that comes between two sleeps is not missed. */
static void defer_signals(sigset_t *old)
{
	static const int faults[] = { SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP };
	sigset_t deferred;

	sigfillset(&deferred);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sigdelset(&deferred, faults[i]);
	pthread_sigmask(SIG_BLOCK, &deferred, old);
}

int waiter_wait(struct waiter *waiter, wait_condition condition, void *argument, uint64_t deadline)
{
	bool busy = progress_run(waiter->domain);
	sigset_t mask;
	int err = 0;

	if (condition(argument))
		return 0;
	if (!milliseconds_until(deadline))
		return -FI_ETIMEDOUT;
	defer_signals(&mask);
	while (!err && !condition(argument)) {
		int left = milliseconds_until(deadline);

		if (!left)
			err = -FI_ETIMEDOUT;
		else if (!sleep_unlocked(waiter,
					 !busy && may_sleep(waiter, condition, argument) ? left : 0,
					 &mask))
			err = -FI_EINTR;
		else
			busy = progress_run(waiter->domain);
	}
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	return condition(argument) ? 0 : err;
}
