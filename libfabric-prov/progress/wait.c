// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sleeping until there is something to do: in the application's waits, and in the thread. */
#include "progress/progress.h"

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

int sfi_wait_control_fd(int fd, int command, void *argument)
{
	if (command == FI_GETWAITOBJ)
		*(enum fi_wait_obj *)argument = fd < 0 ? FI_WAIT_NONE : FI_WAIT_FD;
	else if (command == FI_GETWAIT && fd >= 0)
		*(int *)argument = fd;
	else
		return command == FI_GETWAIT ? -FI_ENODATA : -FI_ENOSYS;
	return 0;
}

static bool add_to_epoll(int epoll, int fd)
{
	return !epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN });
}

static int export_fd(struct waiter *waiter)
{
	int epoll, signal, err;

	if (waiter->exported >= 0)
		return 0;
	epoll = epoll_create1(EPOLL_CLOEXEC);
	signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (epoll >= 0 && signal >= 0 && add_to_epoll(epoll, signal) &&
	    add_to_epoll(epoll, waiter->domain->comp_channel->fd) &&
	    add_to_epoll(epoll, waiter->domain->timer)) {
		waiter->exported = epoll;
		__atomic_store_n(&waiter->exported_signal, signal, __ATOMIC_RELEASE);
		return 0;
	}
	err = errno;
	if (epoll >= 0)
		close(epoll);
	if (signal >= 0)
		close(signal);
	return refuse(err, CORE, "cannot make a descriptor to wait on: %s", fi_strerror(err));
}

int sfi_wait_control(struct waiter *waiter, int command, void *argument)
{
	if (command != FI_GETWAIT || waiter->signal < 0)
		return sfi_wait_control_fd(waiter->signal, command, argument);
	GUARD(waiter->domain);
	return export_fd(waiter) ?: sfi_wait_control_fd(waiter->exported, command, argument);
}

/* True if nothing is left to do, and whatever comes next will raise an event of the device. */
static bool arm_device(struct domain *domain)
{
	sfi_progress_rearm(domain);
	return !sfi_progress_run(domain) && sfi_nearby_sleep(domain);
}

int sfi_wait_try(struct waiter *waiter, wait_condition condition, void *argument)
{
	struct domain *domain = waiter->domain;
	eventfd_t ignored;
	int err;

	if (waiter->signal < 0)
		return refuse(FI_EINVAL, CORE, "there is nothing to wait on with FI_WAIT_NONE");
	err = export_fd(waiter);
	if (err)
		return err;
	if (!arm_device(domain) || condition(argument))
		return -FI_EAGAIN;
	/* The completion channel of a device that has gone is readable for ever. */
	if (unlikely(domain->device_gone))
		epoll_ctl(waiter->exported, EPOLL_CTL_DEL, domain->comp_channel->fd, NULL);
	eventfd_read(waiter->exported_signal, &ignored);
	sfi_waiter_arm_exported(waiter, true);
	return 0;
}

static bool may_sleep(struct waiter *waiter, wait_condition condition, void *argument)
{
	eventfd_t ignored;

	/* Programs wait with FI_WAIT_NONE too, and then can only spin. */
	if (waiter->signal < 0 || !arm_device(waiter->domain))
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
				{ .fd = domain->device_gone ? -1 : domain->comp_channel->fd,
				  .events = POLLIN } };
	struct timespec time = { timeout / 1000, timeout % 1000 * 1000000L };
	uint64_t signals = waiter->signals;
	bool interrupted;

	waiter->sleepers++;
	domain->sleepers += !!timeout;
	domain_unlock(domain);
	interrupted =
		ppoll(fds, timeout ? ARRAY_SIZE(fds) : 0, timeout < 0 ? NULL : &time, mask) < 0 &&
		errno == EINTR;
	domain_lock(domain);
	domain->sleepers -= !!timeout;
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

int sfi_wait_until(struct waiter *waiter, wait_condition condition, void *argument,
		   uint64_t deadline)
{
	bool busy = sfi_progress_run(waiter->domain);
	sigset_t mask;
	int err = 0;

	if (condition(argument))
		return 0;
	if (!sfi_milliseconds_until(deadline))
		return -FI_ETIMEDOUT;
	defer_signals(&mask);
	while (!err && !condition(argument)) {
		int left = sfi_milliseconds_until(deadline);

		if (!left)
			err = -FI_ETIMEDOUT;
		else if (!sleep_unlocked(waiter,
					 !busy && may_sleep(waiter, condition, argument) ? left : 0,
					 &mask))
			err = -FI_EINTR;
		else
			busy = sfi_progress_run(waiter->domain);
	}
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
	return condition(argument) ? 0 : err;
}

static bool is_stopping(void *domain)
{
	return ((struct domain *)domain)->stopping;
}

static void *sfi_progress_thread(void *argument)
{
	struct domain *domain = argument;

	GUARD(domain);
	while (!domain->stopping)
		sfi_wait_until(&domain->thread_waiter, is_stopping, domain, NO_DEADLINE);
	return NULL;
}

int sfi_wait_start_thread(struct domain *domain)
{
	int err = sfi_waiter_open(&domain->thread_waiter, domain, FI_WAIT_FD);
	sigset_t all, old;

	if (err)
		return err;
	/* The application's handlers expect its own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(&domain->thread, NULL, sfi_progress_thread, domain);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (err) {
		sfi_waiter_close(&domain->thread_waiter);
		return refuse(err, DOMAIN, "cannot start the progress thread: %s", strerror(err));
	}
	pthread_setname_np(domain->thread, "sefa-progress");
	domain->has_thread = true;
	return 0;
}

void sfi_wait_stop_thread(struct domain *domain)
{
	domain_lock(domain);
	domain->stopping = true;
	sfi_waiter_wake(&domain->thread_waiter);
	domain_unlock(domain);
	pthread_join(domain->thread, NULL);
	sfi_waiter_close(&domain->thread_waiter);
}
