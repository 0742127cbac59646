// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A peer ends in three steps. It is marked dead and unhashed under its lock, so
 * that nothing more is queued, sent or timed. A grace period then sees every
 * receiver close its placements. Only then is the connection closed. Its
 * requests point to it until that moment, so its memory waits a second period.
 */
#include <linux/random.h>
#include <linux/rhashtable.h>
#include <linux/seq_file.h>

#include "../compat.h"
#include "report.h"
#include "request.h"
#include "responder.h"
#include "wire.h"

/* A peer made for a request is charged to its process instead, which so cannot crowd others out. */
#define MAX_UNASKED_PEERS 16384
#define MOST_SLACK_NS NSEC_PER_MSEC
/* In batches. The timers of many peers run in one softirq, so each gets little. */
#define TIMER_BUDGET 2
/* Nothing acknowledges one, so it goes by several paths. */
#define GOODBYES 3

static const struct rhashtable_params peer_table = {
	.head_offset = offsetof(struct sefa_peer, hash),
	.key_offset = offsetof(struct sefa_peer, route.to),
	.key_len = sizeof(struct in6_addr),
	.automatic_shrinking = true,
};

static struct sefa_peer *peer_of(struct srd_conn *conn)
{
	struct sefa_peer *peer = container_of(conn, struct sefa_peer, conn);

	lockdep_assert_held(&peer->lock);
	return peer;
}

static void *conn_alloc(struct srd_conn *conn, size_t size)
{
	return sefa_account_alloc(&peer_of(conn)->account, size);
}

static void conn_free(struct srd_conn *conn, void *memory)
{
	sefa_account_free(&peer_of(conn)->account, memory);
}

static u64 conn_random(struct srd_conn *conn)
{
	return get_random_u64();
}

static u64 host_sign(const struct srd_host *host, const void *data, size_t size)
{
	return siphash(data, size, &container_of(host, struct sefa_peers, host)->secret);
}

static struct srd_inbound *conn_admit(struct srd_conn *conn,
				      const struct srd_header *header, u8 *status)
{
	struct sefa_peer *peer = peer_of(conn);
	struct sefa_inbound *inbound =
		sefa_responder_admit(peer->nic, &peer->route.to, header, true, status);

	return inbound ? &inbound->transport : NULL;
}

static void conn_finish(struct srd_conn *conn, struct srd_inbound *inbound, bool whole)
{
	sefa_responder_finish(sefa_inbound_of(inbound), whole);
}

static struct srd_message *conn_admit_read(struct srd_conn *conn, const struct srd_header *header,
					   u8 *status)
{
	struct sefa_peer *peer = peer_of(conn);
	struct sefa_outbound *response =
		sefa_responder_admit_read(peer->nic, &peer->route.to, header, status);

	return response ? &response->message : NULL;
}

static void conn_complete(struct srd_conn *conn, struct srd_message *message, u8 status)
{
	struct sefa_outbound *outbound = sefa_outbound_of(message);

	/* The peer places no more of a message that it has taken whole, or has refused. */
	if (unlikely(status) && status != SEFA_STATUS_REMOTE_RNR && status < SEFA_NAK_RECUT)
		peer_of(conn)->aborts++;
	if (outbound->is_response)
		sefa_responder_end_read(peer_of(conn)->nic, outbound, !status);
	else
		sefa_request_ended(sefa_request_of(outbound), status);
}

static void conn_event(struct srd_conn *conn, enum srd_event event, u32 amount)
{
	static const u8 counters[] = {
		[SRD_EVENT_RETRANSMIT] = SEFA_RETRANS_PKTS,
		[SRD_EVENT_TIMEOUT] = SEFA_TIMEOUTS,
		[SRD_EVENT_UNRESPONSIVE] = SEFA_UNRESPONSIVE,
		[SRD_EVENT_IMPAIRED] = SEFA_IMPAIRED,
		[SRD_EVENT_RESTARTED] = SEFA_RESTARTS,
	};
	struct sefa_nic *nic = peer_of(conn)->nic;

	sefa_count(nic, counters[event], 1);
	if (event == SRD_EVENT_RETRANSMIT)
		sefa_count(nic, SEFA_RETRANS_BYTES, amount);
}

static const struct srd_ops transport_ops = {
	.alloc = conn_alloc,
	.free = conn_free,
	.random = conn_random,
	.sign = host_sign,
	.admit = conn_admit,
	.finish = conn_finish,
	.admit_read = conn_admit_read,
	.complete = conn_complete,
	.event = conn_event,
};

static void peer_reap_work(struct work_struct *work)
{
	struct sefa_peer *peer = container_of(to_rcu_work(work), struct sefa_peer, reap_work);
	struct sefa_peers *peers = &peer->nic->peers;

	hrtimer_cancel(&peer->timer);
	cancel_work_sync(&peer->transmit_work);
	spin_lock_bh(&peer->lock);
	srd_conn_close(&peer->conn, SEFA_STATUS_REMOTE_ABORT);
	spin_unlock_bh(&peer->lock);
	sefa_account_destroy(&peer->account);

	spin_lock_bh(&peers->lock);
	list_del_rcu(&peer->node);
	peers->nr_unasked -= peer->unasked;
	spin_unlock_bh(&peers->lock);
	kfree_rcu(peer, rcu);
}

static void kill_peer(struct sefa_peer *peer)
{
	lockdep_assert_held(&peer->lock);
	if (peer->dead)
		return;
	peer->dead = true;
	rhashtable_remove_fast(&peer->nic->peers.table, &peer->hash, peer_table);
	sefa_route_release(&peer->route);
	queue_rcu_work(sefa_wq, &peer->reap_work);
}

static enum hrtimer_restart peer_timer_fn(struct hrtimer *timer)
{
	struct sefa_peer *peer = container_of(timer, struct sefa_peer, timer);
	u64 now = ktime_get_ns();

	sefa_count(peer->nic, SEFA_TIMER_RUNS, 1);
	rcu_read_lock();
	spin_lock(&peer->lock);
	peer->timer_due = SRD_NEVER;
	peer->timer_latest = SRD_NEVER;
	if (srd_conn_expired(&peer->conn, now))
		kill_peer(peer);
	if (!peer->dead)
		srd_timeout(&peer->conn, now);
	sefa_peer_transmit(peer, now, TIMER_BUDGET);
	rcu_read_unlock();
	return HRTIMER_NORESTART;
}

static void peer_transmit_work(struct work_struct *transmit_work)
{
	struct sefa_peer *peer = container_of(transmit_work, struct sefa_peer, transmit_work);

	local_bh_disable();
	rcu_read_lock();
	spin_lock(&peer->lock);
	sefa_peer_transmit(peer, ktime_get_ns(), SEFA_SEND_BUDGET);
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

/*
 * Most packets move the deadline later, and the timer does not follow: a spare run costs less.
 * The slack lets the timers of many peers share an interrupt.
 */
void sefa_peer_set_timer(struct sefa_peer *peer, u64 now, u64 deadline)
{
	u64 slack = deadline > now ? min_t(u64, (deadline - now) / 8, MOST_SLACK_NS) : 0;

	lockdep_assert_held(&peer->lock);
	if (deadline == peer->timer_due || deadline >= peer->timer_latest - slack)
		return;
	peer->timer_due = deadline;
	peer->timer_latest = deadline + slack;
	hrtimer_start_range_ns(&peer->timer, deadline, slack, HRTIMER_MODE_ABS_SOFT);
}

bool sefa_peer_create(struct sefa_nic *nic, const struct in6_addr *address,
		      const struct sefa_qp *asker, gfp_t flags)
{
	struct sefa_peer *peer = sefa_memcg_zalloc(asker ? asker->memcg : NULL, sizeof(*peer),
						   flags);
	struct sefa_peers *peers = &nic->peers;
	u64 now = ktime_get_ns();
	int err = -ENOSPC;

	if (!peer)
		return false;
	peer->unasked = !asker;
	peer->nic = nic;
	peer->route.to = *address;
	peer->timer_due = SRD_NEVER;
	peer->timer_latest = SRD_NEVER;
	spin_lock_init(&peer->lock);
	sefa_account_init(&peer->account, &peer->lock);
	sefa_timer_setup(&peer->timer, peer_timer_fn);
	INIT_WORK(&peer->transmit_work, peer_transmit_work);
	INIT_RCU_WORK(&peer->reap_work, peer_reap_work);
	srd_conn_init(&peer->conn, &peers->host, now);

	/* Held until it has a timer, without which it would never expire. */
	spin_lock_bh(&peer->lock);
	spin_lock(&peers->lock);
	if (asker || peers->nr_unasked < MAX_UNASKED_PEERS)
		err = rhashtable_lookup_insert_fast(&peers->table, &peer->hash, peer_table);
	if (!err) {
		list_add_tail_rcu(&peer->node, &peers->all);
		peers->nr_unasked += peer->unasked;
	}
	spin_unlock(&peers->lock);
	if (!err)
		sefa_peer_set_timer(peer, now, srd_deadline(&peer->conn));
	spin_unlock_bh(&peer->lock);
	if (err)
		kfree(peer);
	return !err || err == -EEXIST;
}

struct sefa_peer *sefa_peer_lock(struct sefa_nic *nic, const struct in6_addr *address)
{
	struct sefa_peer *peer;

	lockdep_assert_in_softirq();
	for (;;) {
		peer = rhashtable_lookup(&nic->peers.table, address, peer_table);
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

bool sefa_peer_exists(struct sefa_nic *nic, const struct in6_addr *address)
{
	return rhashtable_lookup_fast(&nic->peers.table, address, peer_table);
}

void sefa_peers_end(struct sefa_nic *nic)
{
	struct sefa_peer *peer;

	rcu_read_lock();
	list_for_each_entry_rcu(peer, &nic->peers.all, node) {
		spin_lock_bh(&peer->lock);
		kill_peer(peer);
		spin_unlock_bh(&peer->lock);
	}
	rcu_read_unlock();
}

bool sefa_peers_say_goodbye(struct sefa_nic *nic)
{
	struct srd_reply goodbye;
	struct sefa_peer *peer;
	bool told = false;
	int i;

	rcu_read_lock();
	list_for_each_entry_rcu(peer, &nic->peers.all, node) {
		local_bh_disable();
		spin_lock(&peer->lock);
		srd_goodbye(&peer->conn, &goodbye);
		spin_unlock(&peer->lock);
		for (i = 0; goodbye.size && i < GOODBYES; i++)
			sefa_send_reply(nic, &peer->route.to, &goodbye);
		local_bh_enable();
		told |= goodbye.size;
	}
	rcu_read_unlock();
	return told;
}

void sefa_peers_show(struct sefa_nic *nic, struct seq_file *file)
{
	struct sefa_peer *peer;
	struct srd_info info;
	size_t memory;

	seq_puts(file,
		 "address state rtt_us window_bytes packet_bytes paths resent_packets memory_bytes\n");
	rcu_read_lock();
	list_for_each_entry_rcu(peer, &nic->peers.all, node) {
		spin_lock_bh(&peer->lock);
		srd_conn_info(&peer->conn, &info);
		memory = kmalloc_size_roundup(sizeof(*peer)) + peer->account.bytes;
		spin_unlock_bh(&peer->lock);
		seq_printf(file, "%pI6c %s %llu %u %u %u %llu %zu\n", &peer->route.to,
			   info.established ? "connected" : "connecting",
			   div_u64(info.rtt_ns, NSEC_PER_USEC), info.window_bytes, info.packet_size,
			   info.paths, info.retransmits, memory);
	}
	rcu_read_unlock();
}

int sefa_peers_init(struct sefa_nic *nic)
{
	struct sefa_peers *peers = &nic->peers;

	peers->host.ops = &transport_ops;
	get_random_bytes(&peers->secret, sizeof(peers->secret));
	spin_lock_init(&peers->lock);
	INIT_LIST_HEAD(&peers->all);
	return rhashtable_init(&peers->table, &peer_table);
}

void sefa_peers_destroy(struct sefa_nic *nic)
{
	sefa_peers_end(nic);
	rcu_barrier();
	flush_workqueue(sefa_wq);
	WARN_ON(!list_empty(&nic->peers.all));
	rhashtable_destroy(&nic->peers.table);
}
