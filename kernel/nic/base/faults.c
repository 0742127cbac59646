// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/hash.h>
#include <linux/rcupdate.h>

#include "../../compat.h"
#include "faults.h"

#define PACKET_DELAY_NS (100 * NSEC_PER_USEC)

static struct sefa_gso *take_delayed(struct sefa_faults *faults)
{
	struct sefa_gso *packet;

	spin_lock_bh(&faults->lock);
	packet = faults->nr_delayed ? faults->delayed[--faults->nr_delayed] : NULL;
	spin_unlock_bh(&faults->lock);
	return packet;
}

static enum hrtimer_restart faults_timer_fn(struct hrtimer *timer)
{
	struct sefa_faults *faults = container_of(timer, struct sefa_faults, timer);
	struct sefa_gso *packet;
	int i;

	rcu_read_lock();
	for (i = 0; i < SEFA_MOST_DELAYED && (packet = take_delayed(faults)); i++)
		sefa_gso_send(packet);
	rcu_read_unlock();
	return HRTIMER_NORESTART;
}

void sefa_faults_init(struct sefa_faults *faults)
{
	spin_lock_init(&faults->lock);
	sefa_timer_setup(&faults->timer, faults_timer_fn);
	sefa_faults_seed(faults, 0);
}

void sefa_faults_seed(struct sefa_faults *faults, u64 seed)
{
	int i;

	spin_lock_bh(&faults->lock);
	faults->seed = seed;
	/* Multiplied, because the generator starts alike from seeds that are alike. */
	for (i = 0; i < SEFA_NR_FAULTS; i++)
		prandom_seed_state(&faults->dice[i], (seed * 8 + i + 1) * GOLDEN_RATIO_64);
	prandom_seed_state(&faults->packet_dice, (seed * 8 + i + 1) * GOLDEN_RATIO_64);
	spin_unlock_bh(&faults->lock);
}

void sefa_faults_set(struct sefa_faults *faults, enum sefa_fault fault, u8 percent)
{
	spin_lock_bh(&faults->lock);
	WRITE_ONCE(faults->percent[fault], percent);
	assign_bit(fault, &faults->active, percent);
	spin_unlock_bh(&faults->lock);
}

static u32 roll(struct rnd_state *dice, u8 percent)
{
	u32 bits = prandom_u32_state(dice);

	return prandom_u32_state(dice) % 100 < percent ? bits | BIT(31) : 0;
}

u32 __sefa_fault_strikes(struct sefa_faults *faults, enum sefa_fault fault)
{
	u32 bits;

	spin_lock_bh(&faults->lock);
	bits = roll(&faults->dice[fault], faults->percent[fault]);
	spin_unlock_bh(&faults->lock);
	return bits;
}

/* Delayed packets leave in a random order. */
static bool delay(struct sefa_faults *faults, struct sefa_gso *packet)
{
	u32 bits = 0, count;

	spin_lock(&faults->lock);
	count = faults->nr_delayed;
	if (count < SEFA_MOST_DELAYED)
		bits = roll(&faults->packet_dice, faults->percent[SEFA_FAULT_REORDER]);
	if (bits) {
		faults->delayed[faults->nr_delayed++] = packet;
		swap(faults->delayed[count], faults->delayed[bits % (count + 1)]);
		if (!hrtimer_is_queued(&faults->timer))
			hrtimer_start(&faults->timer, PACKET_DELAY_NS, HRTIMER_MODE_REL_SOFT);
	}
	spin_unlock(&faults->lock);
	return bits;
}

bool sefa_faults_send(struct sefa_faults *faults, struct sefa_gso *packet)
{
	if (sefa_faults_any(faults, BIT(SEFA_FAULT_UNRESPONSIVE)) ||
	    sefa_fault_strikes(faults, SEFA_FAULT_LOSS)) {
		sefa_gso_free(packet);
		return false;
	}
	if (!delay(faults, packet))
		sefa_gso_send(packet);
	return true;
}

void sefa_faults_drop_delayed(struct sefa_faults *faults)
{
	struct sefa_gso *packet;

	/* A sender may still be between building a packet and delaying it. */
	synchronize_rcu();
	hrtimer_cancel(&faults->timer);
	while ((packet = take_delayed(faults)))
		sefa_gso_free(packet);
}
