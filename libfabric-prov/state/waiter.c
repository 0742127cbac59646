// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "state/waiter.h"
#include "state/domain.h"

#include <sys/eventfd.h>
#include <unistd.h>

int sfi_wait_check_kind(enum fi_wait_obj kind)
{
	if (kind == FI_WAIT_NONE || kind == FI_WAIT_UNSPEC || kind == FI_WAIT_FD ||
	    kind == FI_WAIT_YIELD)
		return 0;
	return refuse(FI_ENOSYS, CORE, "the wait object must be NONE, UNSPEC, FD or YIELD");
}

int sfi_waiter_open(struct waiter *waiter, struct domain *domain, enum fi_wait_obj kind)
{
	int err = sfi_wait_check_kind(kind);

	*waiter = (struct waiter){
		.domain = domain, .signal = -1, .exported = -1, .exported_signal = -1
	};
	if (err || kind == FI_WAIT_NONE)
		return err;
	waiter->signal = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (waiter->signal < 0)
		return refuse(errno, CORE, "cannot make a wait object: %s", strerror(errno));
	return 0;
}

void sfi_waiter_arm_exported(struct waiter *waiter, bool armed)
{
	waiter->domain->sleepers += armed - waiter->exported_armed;
	waiter->exported_armed = armed;
}

void sfi_waiter_close(struct waiter *waiter)
{
	if (waiter->signal >= 0)
		close(waiter->signal);
	if (waiter->exported >= 0) {
		GUARD(waiter->domain);
		sfi_waiter_arm_exported(waiter, false);
		close(waiter->exported);
		close(waiter->exported_signal);
	}
}

void sfi_waiter_wake(struct waiter *waiter)
{
	if (waiter->exported_armed) {
		eventfd_write(waiter->exported_signal, 1);
		sfi_waiter_arm_exported(waiter, false);
	}
	if (waiter->armed) {
		waiter->unwoken = waiter->sleepers;
		waiter->signals++;
		eventfd_write(waiter->signal, 1);
	}
	waiter->armed = false;
}

void sfi_waiter_interrupt(struct waiter *waiter)
{
	int exported = __atomic_load_n(&waiter->exported_signal, __ATOMIC_ACQUIRE);

	eventfd_write(waiter->signal, 1);
	if (exported >= 0)
		eventfd_write(exported, 1);
}
