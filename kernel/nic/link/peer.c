// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A peer ends in three steps. It is marked dead and unhashed under its lock, so
 * that nothing more is queued, sent or timed. A grace period then sees every
 * receiver close its placements. Only then is the connection closed. Its
 * requests point to it until that moment, so its memory waits a second period.
 */
#include <linux/jiffies.h>
#include <linux/random.h>
#include <linux/rhashtable.h>

#include "../../compat.h"
#include "../objects/qp.h"
#include "transmit.h"

/* A limit on the peers that connect to us. Those that we connect to are charged to a cgroup. */
#define MAX_PASSIVE_PEERS 16384
/* With so many, no more are taken that the caller can do without. */
#define MAX_OPTIONAL_PEERS (MAX_PASSIVE_PEERS / 4)
/* Longer waits are for idle or silent peers, and a far slot of the wheel is less exact. */
#define LONGEST_COARSE_WAIT_NS (50 * NSEC_PER_MSEC)
/* In batches. The timers of many peers run in one softirq, so each gets little. */
#define TIMER_BUDGET 2

static const struct rhashtable_params peer_table = {
	.head_offset = offsetof(struct sefa_peer, hash),
	.key_offset = offsetof(struct sefa_peer, key),
	.key_len = sizeof(struct sefa_peer_key),
	.automatic_shrinking = true,
};

static void peer_reap_work(struct work_struct *work)
{
	struct sefa_peer *peer = container_of(to_rcu_work(work), struct sefa_peer, reap_work);
	struct sefa_peers *peers = peer->nic->peers;

	hrtimer_cancel(&peer->timer);
	timer_delete_sync(&peer->coarse_timer);
	cancel_work_sync(&peer->transmit_work);
	spin_lock_bh(&peer->lock);
	srd_conn_close(&peer->conn, SEFA_STATUS_REMOTE_ABORT);
	spin_unlock_bh(&peer->lock);
	sefa_account_destroy(&peer->account);

	spin_lock_bh(&peers->lock);
	list_del_rcu(&peer->node);
	peers->nr_passive -= peer->passive;
	spin_unlock_bh(&peers->lock);
	kfree_rcu(peer, rcu);
}

static void kill_peer(struct sefa_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	if (peer->dead)
		return;
	peer->dead = true;
	rhashtable_remove_fast(&peer->nic->peers->table, &peer->hash, peer_table);
	sefa_route_release(&peer->route);
	queue_rcu_work(sefa_wq, &peer->reap_work);
}

static void run_timeouts(struct sefa_peer *peer)
{
	u64 now = ktime_get_ns();

	sefa_count(peer->nic, SEFA_TIMER_RUNS, 1);
	rcu_read_lock();
	spin_lock(&peer->lock);
	if (srd_conn_expired(&peer->conn, now))
		kill_peer(peer);
	if (!peer->dead)
		srd_timeout(&peer->conn, now, min(now, peer->timer_latest));
	peer->timer_due = SRD_NEVER;
	peer->timer_latest = SRD_NEVER;
	if (srd_is_at_rest(&peer->conn))
		sefa_route_rest(&peer->route);
	sefa_peer_transmit(peer, now, TIMER_BUDGET);
	rcu_read_unlock();
}

static enum hrtimer_restart peer_timer_fn(struct hrtimer *timer)
{
	run_timeouts(container_of(timer, struct sefa_peer, timer));
	return HRTIMER_NORESTART;
}

static void peer_coarse_timer_fn(struct timer_list *timer)
{
	run_timeouts(container_of(timer, struct sefa_peer, coarse_timer));
}

static void peer_transmit_work(struct work_struct *transmit_work)
{
	struct sefa_peer *peer = container_of(transmit_work, struct sefa_peer, transmit_work);

	local_bh_disable();
	rcu_read_lock();
	spin_lock(&peer->lock);
	sefa_peer_transmit_in_task(peer, ktime_get_ns(), SEFA_SEND_BUDGET);
	rcu_read_unlock();
	local_bh_enable();
}

/* An ordinary worker would wait for the time slice of a process that spins on its CQ. */
void sefa_peer_transmit_later(struct sefa_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	sefa_count(peer->nic, SEFA_DEFERRED_SENDS, 1);
	queue_work(system_highpri_wq, &peer->transmit_work);
}

/* The wheel needs no interrupt of its own, and moving later on it costs next to nothing. */
static void set_coarse_timer(struct sefa_peer *peer, u64 now, u64 deadline)
{
	u32 ticks = 2 + (u32)(deadline - now) / TICK_NSEC;

	peer->timer_is_loose = true;
	peer->timer_due = deadline;
	peer->timer_latest = now + ticks * TICK_NSEC;
	mod_timer(&peer->coarse_timer, jiffies + ticks);
}

/*
 * The fine timer only moves earlier: a run that finds nothing due costs less than re-arming often.
 * The slack lets the timers of many peers share an interrupt.
 */
void sefa_peer_set_timer(struct sefa_peer *peer, u64 now, u64 deadline)
{
	u64 slack = srd_timer_slack(&peer->conn, now, deadline);
	bool is_loose = srd_timer_is_loose(&peer->conn);

	lockdep_assert_held(&peer->lock);
	if (is_loose && slack >= TICK_NSEC && deadline - now < LONGEST_COARSE_WAIT_NS) {
		set_coarse_timer(peer, now, deadline);
		return;
	}
	if (deadline >= peer->timer_latest - slack ||
	    (deadline == peer->timer_due && (is_loose || !peer->timer_is_loose)))
		return;
	peer->timer_is_loose = is_loose;
	peer->timer_due = deadline;
	/* A deadline may have passed already, which is not the timer's lateness. */
	peer->timer_latest = max(deadline + slack, now);
	hrtimer_start_range_ns(&peer->timer, deadline, slack, HRTIMER_MODE_ABS_SOFT);
}

/* Takes over a zeroed peer. most_passive is 0 for one of our own asking. */
static noinline bool add_peer(struct sefa_nic *nic, struct sefa_peer *peer,
			      struct sefa_peer_key key, u32 most_passive)
{
	struct sefa_peers *peers = nic->peers;
	u64 now = ktime_get_ns();
	int err = -ENOSPC;

	if (!peer)
		return false;
	peer->key = key;
	peer->passive = most_passive;
	peer->nic = nic;
	peer->route.to = key.address;
	peer->timer_due = SRD_NEVER;
	peer->timer_latest = SRD_NEVER;
	spin_lock_init(&peer->lock);
	sefa_account_init(&peer->account, &peer->lock);
	sefa_timer_setup(&peer->timer, peer_timer_fn);
	timer_setup(&peer->coarse_timer, peer_coarse_timer_fn, 0);
	INIT_WORK(&peer->transmit_work, peer_transmit_work);
	INIT_RCU_WORK(&peer->reap_work, peer_reap_work);
	srd_conn_init(&peer->conn, &peers->host, key.stripe, now);

	/* Held until it has a timer, without which it would never expire. */
	spin_lock_bh(&peer->lock);
	spin_lock(&peers->lock);
	if (!peer->passive || peers->nr_passive < most_passive)
		err = rhashtable_lookup_insert_fast(&peers->table, &peer->hash, peer_table);
	if (!err) {
		list_add_tail_rcu(&peer->node, &peers->all);
		peers->nr_passive += peer->passive;
	}
	spin_unlock(&peers->lock);
	if (!err)
		sefa_peer_set_timer(peer, now, srd_deadline(&peer->conn));
	spin_unlock_bh(&peer->lock);
	if (err)
		kfree(peer);
	return !err || err == -EEXIST;
}

bool sefa_peer_create(struct sefa_nic *nic, const struct in6_addr *address, u32 stripe,
		      const struct sefa_qp *asker, gfp_t flags)
{
	return add_peer(nic, sefa_memcg_zalloc(asker->memcg, sizeof(struct sefa_peer), flags),
			(struct sefa_peer_key){ *address, stripe }, 0);
}

void sefa_peer_accept(struct sefa_nic *nic, const struct in6_addr *address, u32 stripe,
		      bool optional)
{
	add_peer(nic, sefa_memcg_zalloc(NULL, sizeof(struct sefa_peer), GFP_ATOMIC),
		 (struct sefa_peer_key){ *address, stripe },
		 optional ? MAX_OPTIONAL_PEERS : MAX_PASSIVE_PEERS);
}

struct sefa_peer *sefa_peer_lock(struct sefa_nic *nic, const struct in6_addr *address, u32 stripe)
{
	struct sefa_peer_key key = { *address, stripe };
	struct sefa_peer *peer;

	lockdep_assert_in_softirq();
	for (;;) {
		peer = rhashtable_lookup(&nic->peers->table, &key, peer_table);
		if (unlikely(!peer))
			return NULL;
		spin_lock(&peer->lock);
		if (likely(!peer->dead))
			break;
		spin_unlock(&peer->lock);
	}
	/* Sparse cannot follow a lock that a result brings along. */
	__release(&peer->lock);
	return peer;
}

bool sefa_peer_exists(struct sefa_nic *nic, const struct in6_addr *address, u32 stripe)
{
	struct sefa_peer_key key = { *address, stripe };

	return rhashtable_lookup_fast(&nic->peers->table, &key, peer_table);
}

bool sefa_peer_exists_on_any_stripe(struct sefa_nic *nic, const struct in6_addr *address)
{
	u32 stripe;

	for (stripe = 0; stripe < SRD_NR_STRIPES; stripe++)
		if (sefa_peer_exists(nic, address, stripe))
			return true;
	return false;
}

void sefa_peers_end(struct sefa_nic *nic)
{
	struct sefa_peer *peer;

	rcu_read_lock();
	list_for_each_entry_rcu(peer, &nic->peers->all, node) {
		spin_lock_bh(&peer->lock);
		kill_peer(peer);
		spin_unlock_bh(&peer->lock);
	}
	rcu_read_unlock();
}

struct sefa_peers *sefa_peers_create(const struct srd_ops *ops)
{
	struct sefa_peers *peers = kzalloc(sizeof(*peers), GFP_KERNEL);

	if (!peers)
		return NULL;
	peers->host.ops = ops;
	get_random_bytes(&peers->secret, sizeof(peers->secret));
	spin_lock_init(&peers->lock);
	INIT_LIST_HEAD(&peers->all);
	if (!rhashtable_init(&peers->table, &peer_table))
		return peers;
	kfree(peers);
	return NULL;
}

void sefa_peers_destroy(struct sefa_nic *nic)
{
	sefa_peers_end(nic);
	rcu_barrier();
	flush_workqueue(sefa_wq);
	WARN_ON(!list_empty(&nic->peers->all));
	rhashtable_destroy(&nic->peers->table);
	kfree(nic->peers);
}
