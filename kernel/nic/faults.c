// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "../compat.h"
#include "../net/route.h"
#include "report.h"

#define MAX_DELAYED_PACKETS 64
#define PACKET_DELAY_NS (100 * NSEC_PER_USEC)

static enum hrtimer_restart faults_timer_fn(struct hrtimer *timer)
{
	struct sefa_faults *faults = container_of(timer, struct sefa_faults, timer);
	struct sk_buff_head due;
	struct sk_buff *skb;

	__skb_queue_head_init(&due);
	spin_lock(&faults->lock);
	skb_queue_splice_init(&faults->held, &due);
	spin_unlock(&faults->lock);
	rcu_read_lock();
	while ((skb = __skb_dequeue(&due)))
		sefa_route_send(skb);
	rcu_read_unlock();
	return HRTIMER_NORESTART;
}

void sefa_faults_init(struct sefa_faults *faults)
{
	spin_lock_init(&faults->lock);
	__skb_queue_head_init(&faults->held);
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

static bool hold(struct sefa_faults *faults, struct sk_buff *skb)
{
	u32 bits = 0;

	spin_lock(&faults->lock);
	if (skb_queue_len(&faults->held) < MAX_DELAYED_PACKETS)
		bits = roll(&faults->packet_dice, faults->percent[SEFA_FAULT_REORDER]);
	if (bits) {
		if (skb_queue_empty(&faults->held))
			hrtimer_start(&faults->timer, PACKET_DELAY_NS, HRTIMER_MODE_REL_SOFT);
		if (bits & 1)
			__skb_queue_head(&faults->held, skb);
		else
			__skb_queue_tail(&faults->held, skb);
	}
	spin_unlock(&faults->lock);
	return bits;
}

void sefa_faults_send(struct sefa_nic *nic, struct sk_buff *skb)
{
	struct sefa_faults *faults = &nic->faults;

	if (sefa_faults_any(faults, BIT(SEFA_FAULT_UNRESPONSIVE)) ||
	    sefa_fault_strikes(faults, SEFA_FAULT_LOSS)) {
		sefa_report_drop(nic, SEFA_TX_DROP_FAULT);
		kfree_skb(skb);
	} else if (!hold(faults, skb)) {
		sefa_route_send(skb);
	}
}

void sefa_faults_drop_delayed(struct sefa_faults *faults)
{
	/* A sender may still be between building a packet and holding it. */
	synchronize_net();
	hrtimer_cancel(&faults->timer);
	spin_lock_bh(&faults->lock);
	__skb_queue_purge(&faults->held);
	spin_unlock_bh(&faults->lock);
}
