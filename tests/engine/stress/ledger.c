// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "ledger.h"

#include <linux/random.h>
#include <linux/slab.h>
#include <sefa/rings.h>
#include <stdio.h>

u8 pattern[PATTERN_SIZE];
struct counts counts;

static struct record *records;
static u32 nr_records, capacity, nr_lives;
static bool drained[MAX_REQUESTS];

void ledger_init(u32 nr_requests)
{
	capacity = nr_requests;
	records = kvcalloc(capacity, sizeof(*records), GFP_KERNEL);
	get_random_bytes(pattern, sizeof(pattern));
}

/* The atomics here are relaxed, or they would order the threads and hide races. */
struct record *ledger_add(void)
{
	u32 number = __atomic_fetch_add(&nr_records, 1, __ATOMIC_RELAXED);

	return number < capacity ? &records[number] : NULL;
}

u32 ledger_size(void)
{
	return READ_ONCE(nr_records);
}

bool ledger_is_full(void)
{
	return ledger_size() >= capacity;
}

u32 ledger_number(const struct record *record)
{
	return record - records;
}

const struct record *ledger_deliver(u32 number)
{
	if (number >= capacity || !records[number].has_imm)
		shim_fail("request %u arrived, and nobody sent it", number);
	if (__atomic_fetch_add(&records[number].deliveries, 1, __ATOMIC_RELAXED))
		shim_fail("request %u arrived twice", number);
	return &records[number];
}

u32 ledger_new_life(void)
{
	u32 life = __atomic_add_fetch(&nr_lives, 1, __ATOMIC_RELAXED);

	shim_assert(life < ARRAY_SIZE(drained));
	return life;
}

void ledger_life_drained(u32 life)
{
	drained[life] = true;
}

/* With any other failure, the requester cannot know whether the message arrived. */
static bool is_refusal(u8 status)
{
	return status == SEFA_STATUS_REMOTE_BAD_QP || status == SEFA_STATUS_REMOTE_BAD_KEY ||
	       status == SEFA_STATUS_REMOTE_RNR || status == SEFA_STATUS_REMOTE_NO_AH ||
	       status == SEFA_STATUS_LOCAL_BAD_AH;
}

static void check(const struct record *record)
{
	if (!record->ended || !record->has_imm)
		return;
	if (!record->status && !record->unreliable && drained[record->life] && !record->deliveries)
		shim_fail("request %u succeeded, and never arrived", ledger_number(record));
	if (is_refusal(record->status) && record->deliveries)
		shim_fail("request %u was refused with status %u, and arrived",
			  ledger_number(record), record->status);
}

#define PRINT_COUNT(name) printf(#name " %llu\n", counts.name);

void ledger_close(void)
{
	for (u32 i = 0; i < capacity; i++)
		check(&records[i]);
	kvfree(records);
	FOR_EACH_COUNT (PRINT_COUNT)
}
