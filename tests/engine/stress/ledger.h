/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What every request was, how it ended, and how often it arrived; and how much work was done. */
#ifndef ENGINE_STRESS_LEDGER_H
#define ENGINE_STRESS_LEDGER_H

#include <shim.h>

#define PATTERN_SIZE 400000
#define MAX_REQUESTS 4000000

/* All payload is cut from these bytes, which never change. */
extern u8 pattern[PATTERN_SIZE];

struct record {
	/* Written by the requester before it posts. */
	u8 op;
	bool has_imm; /* its number */
	bool unreliable;
	u32 length;
	u32 from; /* in the pattern */
	u32 target; /* the directory's index */
	u32 life; /* of the target's QP, and its qkey */
	u16 qpn;
	u32 rkey;
	u32 offset; /* in the remote region */

	/* Written by the requester at its completion. */
	bool ended;
	u8 status;

	u32 deliveries;
};

/* clang-format off */
#define FOR_EACH_COUNT(X) \
	X(sends) X(datagrams) X(writes) X(writes_with_imm) X(reads) X(writes_read_back) \
	X(receives) X(unregistered_buffers) X(efa_requests) X(flushed_requests) \
	X(flushed_receives) X(bad_local_keys) X(bad_remote_keys) X(bad_qps) X(rnr_failures) \
	X(cq_events) X(qps_failed) X(qps_drained) X(qps_reset) X(qps_destroyed_busy) \
	X(mrs_deregistered) X(ahs_destroyed) X(ports_reset) X(devices_closed) \
	X(same_host_requests) X(retransmits) X(rnr_retries) X(held_completions) \
	X(doorbells_polled) X(stripes_joined)
/* clang-format on */

#define COUNT_FIELD(name) u64 name;
extern struct counts {
	FOR_EACH_COUNT (COUNT_FIELD)
} counts;

#define count_by(name, n) __atomic_fetch_add(&counts.name, n, __ATOMIC_RELAXED)
#define count(name) count_by(name, 1)

void ledger_init(u32 nr_requests);
/* NULL once the run has had all its requests. */
struct record *ledger_add(void);
u32 ledger_size(void);
bool ledger_is_full(void);
u32 ledger_number(const struct record *record);
/* Counts one arrival of the request with that number. */
const struct record *ledger_deliver(u32 number);

/* A life lasts from a QP's move to RTS until it is reset or destroyed. */
u32 ledger_new_life(void);
/* Its owner has seen every completion that it was owed. */
void ledger_life_drained(u32 life);

/* After all threads have ended: checks every request, and prints the counts. */
void ledger_close(void);

#endif /* ENGINE_STRESS_LEDGER_H */
