/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The NIC's connections: one transport state, route and timer for each remote host. */
#ifndef SEFA_NIC_LINK_PEER_H
#define SEFA_NIC_LINK_PEER_H

#include <linux/hrtimer.h>
#include <linux/rhashtable-types.h>
#include <linux/siphash.h>

#include "../../srd/srd.h"
#include "../base/state.h"
#include "account.h"

struct sefa_qp;

struct sefa_peer {
	struct rhash_head hash; /* by route.to, until it is dead */
	struct sefa_nic *nic;
	bool passive; /* made because it called first */

	spinlock_t lock; /* for this group */
	bool dead;
	u32 aborts; /* counts the messages that ended early */
	struct sefa_account account; /* of what the transport allocates */
	struct sefa_route route;
	u64 timer_due, timer_latest; /* when it may run; SRD_NEVER if it is not set */
	struct hrtimer timer;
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
 * For the asker's request, at the cost of its cgroup; or with none, for a peer that called.
 * Returns false if the table will not have the address, whoever adds it.
 */
bool sefa_peer_create(struct sefa_nic *nic, const struct in6_addr *address,
		      const struct sefa_qp *asker, gfp_t flags);
/*
 * With bottom halves off, under RCU. Returns a live peer with its lock held, or NULL.
 * sefa_peer_transmit() drops the lock.
 */
struct sefa_peer *sefa_peer_lock(struct sefa_nic *nic, const struct in6_addr *address);
bool sefa_peer_exists(struct sefa_nic *nic, const struct in6_addr *address);
void sefa_peer_transmit_later(struct sefa_peer *peer);
void sefa_peer_set_timer(struct sefa_peer *peer, u64 now, u64 deadline);

#endif /* SEFA_NIC_LINK_PEER_H */
