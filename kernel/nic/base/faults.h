/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Faults to inject, which make the NIC as awkward as a real network may be, from a seed. A new
 * one takes a number here, a call of sefa_fault_strikes() where it acts, a file in
 * driver/sysfs.c and a name in runner/sefarun/options.py.
 */
#ifndef SEFA_NIC_BASE_FAULTS_H
#define SEFA_NIC_BASE_FAULTS_H

#include <linux/bits.h>
#include <linux/hrtimer.h>
#include <linux/prandom.h>
#include <linux/spinlock.h>

#include "../../host.h"

#define SEFA_MOST_DELAYED 64 /* packets */

enum sefa_fault {
	SEFA_FAULT_REORDER, /* of requests and of packets */
	SEFA_FAULT_DELAY,
	SEFA_FAULT_RNR,
	SEFA_FAULT_LOSS,
	SEFA_FAULT_UNRESPONSIVE,
	SEFA_NR_FAULTS
};

/* These act on packets, so the same-host path is not taken while one is on. */
#define SEFA_PACKET_FAULTS \
	(BIT(SEFA_FAULT_REORDER) | BIT(SEFA_FAULT_LOSS) | BIT(SEFA_FAULT_UNRESPONSIVE))

struct sefa_faults {
	unsigned long active; /* a bit for each fault that is on */
	spinlock_t lock; /* innermost; for all below */
	u64 seed;
	u8 percent[SEFA_NR_FAULTS];
	/* Separate streams, so that packets, whose number varies, do not shift the others. */
	struct rnd_state dice[SEFA_NR_FAULTS];
	struct rnd_state packet_dice;
	struct sefa_gso *delayed[SEFA_MOST_DELAYED];
	u32 nr_delayed;
	struct hrtimer timer;
};

void sefa_faults_init(struct sefa_faults *faults);
/* Also restarts the random streams. */
void sefa_faults_seed(struct sefa_faults *faults, u64 seed);
void sefa_faults_set(struct sefa_faults *faults, enum sefa_fault fault, u8 percent);
u32 __sefa_fault_strikes(struct sefa_faults *faults, enum sefa_fault fault);

static inline bool sefa_faults_any(const struct sefa_faults *faults, unsigned long mask)
{
	return unlikely(READ_ONCE(faults->active) & mask);
}

/* 0 if the fault does not strike this time, else random bits. */
static inline u32 sefa_fault_strikes(struct sefa_faults *faults, enum sefa_fault fault)
{
	return sefa_faults_any(faults, BIT(fault)) ? __sefa_fault_strikes(faults, fault) : 0;
}

/* How long to delay something, from what sefa_fault_strikes() gave. */
static inline u64 sefa_fault_delay_ns(u32 bits)
{
	return (100 + (bits >> 8) % 400) * NSEC_PER_USEC;
}

/* Sends one packet now or later; or frees it, and returns false. */
bool sefa_faults_send(struct sefa_faults *faults, struct sefa_gso *packet);
void sefa_faults_drop_delayed(struct sefa_faults *faults);

#endif /* SEFA_NIC_BASE_FAULTS_H */
