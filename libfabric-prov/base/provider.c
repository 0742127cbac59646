// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/provider.h"

#include <sys/random.h>
#include <unistd.h>

/* The entry point, in api/fabric.c, fills in the rest. */
struct fi_provider sfi_provider = { .name = PROVIDER_NAME };

int sfi_fill_random(void *bytes, size_t size)
{
	while (getrandom(bytes, size, 0) < 0)
		if (errno != EINTR)
			return refuse(errno, CORE, "cannot get random bytes: %s", strerror(errno));
	return 0;
}

uint64_t sfi_now_milliseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

uint64_t sfi_deadline_after(int timeout)
{
	if (timeout <= 0)
		return timeout ? NO_DEADLINE : 0;
	/* Part of the present millisecond has gone. */
	return sfi_now_milliseconds(CLOCK_MONOTONIC) + timeout + 1;
}

int sfi_milliseconds_until(uint64_t deadline)
{
	uint64_t now;

	if (!deadline || deadline == NO_DEADLINE)
		return deadline ? -1 : 0;
	now = sfi_now_milliseconds(CLOCK_MONOTONIC);
	return now < deadline ? (int)MIN(deadline - now, INT32_MAX) : 0;
}
