// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The rules for sharing the pin budget and waiting for it, with no device and a false clock. */
#include <channel/pin.h>
#include <stdio.h>

#define REQUIRE(condition)                                                                         \
	((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))
#define MIB ((size_t)1 << 20)

struct settings sfi_settings = { .pin_size = MIB };
static struct pin_budget budget;
static uint64_t now = 1000;

uint64_t sfi_now_milliseconds(clockid_t clock)
{
	return now;
}

static size_t allowance(enum pin_use use, bool other_is_due, size_t length)
{
	return sfi_pin_allowance(&budget, use, other_is_due, &(struct span){ .length = length });
}

static unsigned int polls_waited(enum pin_use use, size_t length)
{
	uint16_t polls = 0;
	unsigned int count = 0;

	while (sfi_pin_is_worth_waiting(&budget, use, length, &polls))
		count++;
	return count;
}

int main(void)
{
	REQUIRE(allowance(PIN_FOR_CTS, false, MIB) == MIB);
	REQUIRE(allowance(PIN_FOR_CTS, true, MIB) == MIB / 2);

	sfi_pin_charge(&budget, NULL, MIB / 2);
	REQUIRE(allowance(PIN_FOR_REQUEST, true, MIB) == 0);
	REQUIRE(allowance(PIN_FOR_REQUEST, false, MIB) == MIB / 2);
	REQUIRE(allowance(PIN_FOR_CTS, true, MIB) == MIB / 2);

	/* The wait follows the length of the copy that it may save, up to a limit. */
	REQUIRE(polls_waited(PIN_FOR_REQUEST, MIB / 4) == 256);
	REQUIRE(polls_waited(PIN_FOR_REQUEST, 64 * MIB) == 1024);
	/* Two endpoints whose sends waited for each other's receives would both stall. */
	REQUIRE(polls_waited(PIN_FOR_CTS, MIB) == 0);
	now += 50;
	REQUIRE(polls_waited(PIN_FOR_REQUEST, MIB) == 0);

	sfi_pin_refund(&budget, MIB / 2);
	sfi_settings.pin_size = 16 * MIB;
	REQUIRE(allowance(PIN_FOR_REQUEST, false, 8 * MIB) == 2 * MIB);
	return 0;
}
