// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Driving a domain's endpoints: from the application's calls, or from a thread that sleeps. */
#include "protocol/outbox.h"
#include "state/domain.h"
#include "state/endpoint.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define TICK_MILLISECONDS 1000
/* The coarse clock must have reached the tick by the time the timer wakes a sleeper. */
#define CLOCK_LAG_MILLISECONDS 20

static void set_tick(struct domain *domain, uint64_t now, bool wakes)
{
	uint64_t wake = wakes ? now + TICK_MILLISECONDS + CLOCK_LAG_MILLISECONDS : 0;
	struct itimerspec timer = { .it_value = { (time_t)(wake / 1000),
						  (long)(wake % 1000 * 1000000) } };

	if (wakes || domain->tick_wakes)
		timerfd_settime(domain->timer, TFD_TIMER_ABSTIME, &timer, NULL);
	domain->next_tick = now + TICK_MILLISECONDS;
	domain->tick_wakes = wakes;
}

void domain_schedule_tick(struct domain *domain)
{
	if (!domain->tick_wakes)
		set_tick(domain, now_milliseconds(CLOCK_MONOTONIC_COARSE), true);
}

static bool tick_if_due(struct domain *domain)
{
	uint64_t now = now_milliseconds(CLOCK_MONOTONIC_COARSE);
	bool sending = false, was_wanted = domain->tick_wakes;

	if (now < domain->next_tick)
		return false;
	list_for_each (peer, &domain->watched, struct peer, watch_link)
		keepalive_check(peer);
	list_for_each (endpoint, &domain->endpoints, struct endpoint, link) {
		port_flush(&endpoint->port);
		sending |= port_tick(&endpoint->port);
	}
	set_tick(domain, now, sending || domain->watched.first);
	return was_wanted;
}

bool progress_run(struct domain *domain)
{
	bool busy = false;

	list_for_each (endpoint, &domain->endpoints, struct endpoint, link) {
		/* Whatever a job waits for comes with a completion. */
		if (port_poll(&endpoint->port)) {
			outbox_resume(endpoint);
			busy = true;
		}
		port_flush(&endpoint->port);
	}
	/* Reading the clock would delay what has just arrived, so it mostly waits for a lull. */
	if (!busy || !++domain->busy_rounds)
		busy |= tick_if_due(domain);
	return busy;
}

/* Whoever takes an event rearms, so each CQ is always either armed or has an event waiting. */
void progress_rearm(struct domain *domain)
{
	struct ibv_cq *cq;
	void *context;

	while (!ibv_get_cq_event(domain->channel, &cq, &context)) {
		ibv_ack_cq_events(cq, 1);
		ibv_req_notify_cq(cq, 0);
	}
	if (unlikely(errno == EIO)) {
		domain->device_gone = true;
		list_for_each (endpoint, &domain->endpoints, struct endpoint, link)
			port_lose_device(&endpoint->port);
	}
}

static bool is_stopping(void *domain)
{
	return ((struct domain *)domain)->stopping;
}

static void *run_thread(void *argument)
{
	struct domain *domain = argument;

	domain_lock(domain);
	while (!domain->stopping)
		waiter_wait(&domain->thread_waiter, is_stopping, domain, deadline_after(-1));
	domain_unlock(domain);
	return NULL;
}

static int start_thread(struct domain *domain)
{
	int err = waiter_open(&domain->thread_waiter, domain, FI_WAIT_FD);
	sigset_t all, old;

	if (err)
		return err;
	/* The application's handlers expect its own threads. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &old);
	err = pthread_create(&domain->thread, NULL, run_thread, domain);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	if (err) {
		waiter_close(&domain->thread_waiter);
		return refuse(err, DOMAIN, "cannot start the progress thread: %s", strerror(err));
	}
	pthread_setname_np(domain->thread, "sefa-progress");
	domain->has_thread = true;
	return 0;
}

static int open_descriptors(struct domain *domain)
{
	domain->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (domain->timer >= 0)
		domain->channel = ibv_create_comp_channel(domain->device->context);
	if (domain->channel && !fcntl(domain->channel->fd, F_SETFL, O_NONBLOCK))
		return 0;
	return refuse(errno, DOMAIN, "cannot make a timer and a channel: %s", strerror(errno));
}

int progress_open(struct domain *domain, bool automatic)
{
	int err = open_descriptors(domain);

	if (!err && automatic)
		err = start_thread(domain);
	if (err)
		progress_close(domain);
	return err;
}

void progress_close(struct domain *domain)
{
	if (domain->has_thread) {
		domain_lock(domain);
		domain->stopping = true;
		waiter_wake(&domain->thread_waiter);
		domain_unlock(domain);
		pthread_join(domain->thread, NULL);
		waiter_close(&domain->thread_waiter);
	}
	if (domain->channel)
		ibv_destroy_comp_channel(domain->channel);
	if (domain->timer >= 0)
		close(domain->timer);
}
