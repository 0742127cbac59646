/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The NIC's connections: one transport state, route and timer for each remote GID and stripe. */
#ifndef SEFA_NIC_LINK_PEER_H
#define SEFA_NIC_LINK_PEER_H

#include <linux/hrtimer.h>
#include <linux/rhashtable-types.h>
#include <linux/siphash.h>
#include <linux/timer.h>

#include "../../srd/srd.h"
#include "../base/state.h"
#include "account.h"

struct sefa_qp;
struct task_struct;

struct sefa_peer_key {
	struct in6_addr address;
	u32 stripe;
};

/* Signs that several CPUs post to one connection at once. */
struct sefa_crowding {
	u64 since;
	u32 count; /* of posts that came upon another CPU's, since then */
	u32 cpu; /* of the last post, as is qpn */
	u16 qpn;
};

struct sefa_peer {
	struct rhash_head hash; /* by key, until it is dead */
	struct sefa_peer_key key;
	struct sefa_nic *nic;
	bool passive; /* made because it called first */

	spinlock_t lock; /* for this group */
	bool dead;
	u32 aborts; /* counts the messages that ended early */
	/* A task between two batches. A softirq that interrupts it leaves the data to it. */
	const struct task_struct *sender;
	struct sefa_account account; /* of what the transport allocates */
	struct sefa_crowding crowding;
	struct sefa_route route;
	u64 timer_due, timer_latest; /* when it may run; SRD_NEVER if it is not set */
	bool timer_is_loose;
	struct hrtimer timer;
	struct timer_list coarse_timer; /* stands in for it while a timeout may be a tick late */
	struct work_struct transmit_work; /* sends what a budget or a full queue left over */
	struct srd_conn conn;

	struct list_head node; /* until it is reaped */
	struct rcu_work reap_work;
	struct rcu_head rcu;
};

struct sefa_peers {
	struct srd_host host;
	siphash_key_t secret;
	struct rhashtable table;
	spinlock_t lock; /* for changes to the next two */
	struct list_head all;
	u32 nr_passive;
};

/* For nic->peers. NULL for lack of memory. */
struct sefa_peers *sefa_peers_create(const struct srd_ops *ops);
void sefa_peers_destroy(struct sefa_nic *nic);
/* Ends every connection, and with it the requests under way. */
void sefa_peers_end(struct sefa_nic *nic);

/*
 * For a QP's request, at the cost of its cgroup. Returns false if the table will not have the
 * peer, whoever adds it.
 */
bool sefa_peer_create(struct sefa_nic *nic, const struct in6_addr *address, u32 stripe,
		      const struct sefa_qp *asker, gfp_t flags);
/* For a peer that called. One that can do without is turned away sooner. */
void sefa_peer_accept(struct sefa_nic *nic, const struct in6_addr *address, u32 stripe,
		      bool optional);
/*
 * With bottom halves off, under RCU. Returns a live peer with its lock held, or NULL.
 * sefa_peer_transmit() drops the lock.
 */
struct sefa_peer *sefa_peer_lock(struct sefa_nic *nic, const struct in6_addr *address, u32 stripe);
bool sefa_peer_exists(struct sefa_nic *nic, const struct in6_addr *address, u32 stripe);
bool sefa_peer_exists_on_any_stripe(struct sefa_nic *nic, const struct in6_addr *address);
void sefa_peer_transmit_later(struct sefa_peer *peer);
void sefa_peer_set_timer(struct sefa_peer *peer, u64 now, u64 deadline);

#endif /* SEFA_NIC_LINK_PEER_H */
