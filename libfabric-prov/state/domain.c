// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "state/domain.h"

#include <sys/timerfd.h>
#include <unistd.h>

#define SEIZE_NAPS 200
#define SEIZE_NAP_MICROSECONDS 1000
#define TICK_MILLISECONDS 1000
/* The coarse clock must have reached the tick by the time the timer wakes a sleeper. */
#define CLOCK_LAG_MILLISECONDS 20

void sfi_domain_add_object(struct domain *domain)
{
	GUARD(domain);
	domain->objects++;
}

int sfi_domain_remove_object(struct domain *domain, const unsigned int *users)
{
	GUARD(domain);
	if (*users)
		return refuse(FI_EBUSY, DOMAIN, "close what this object is bound to first");
	domain->objects--;
	return 0;
}

bool sfi_domain_seize(struct domain *domain)
{
	__atomic_store_n(&domain->needs_lock, true, __ATOMIC_SEQ_CST);
	for (int naps = 0; naps < SEIZE_NAPS; naps++) {
		/* A call that has missed needs_lock has shown in_call by the end of a nap. */
		if ((naps || domain->threading == FI_THREAD_SAFE) &&
		    !__atomic_load_n(&domain->in_call, __ATOMIC_ACQUIRE) &&
		    !pthread_mutex_trylock(&domain->lock))
			return true;
		usleep(SEIZE_NAP_MICROSECONDS);
	}
	return false;
}

void sfi_domain_set_tick(struct domain *domain, uint64_t now, bool wakes)
{
	uint64_t wake = wakes ? now + TICK_MILLISECONDS + CLOCK_LAG_MILLISECONDS : 0;
	struct itimerspec timer = { .it_value = { (time_t)(wake / 1000),
						  (long)(wake % 1000 * 1000000) } };

	if (wakes || domain->tick_wakes)
		timerfd_settime(domain->timer, TFD_TIMER_ABSTIME, &timer, NULL);
	domain->next_tick = now + TICK_MILLISECONDS;
	domain->tick_wakes = wakes;
}

void sfi_domain_schedule_tick(struct domain *domain)
{
	if (!domain->tick_wakes)
		sfi_domain_set_tick(domain, sfi_now_milliseconds(CLOCK_MONOTONIC_COARSE), true);
}
