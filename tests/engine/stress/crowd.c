// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One thread posts for two QPs, and changes its CPU number at will. */
#include "crowd.h"

#include <nic/link/peer.h>

#include "../user/user.h"

#define DEPTH 256
#define QKEY 1
#define MOST_OPTIONAL_PEERS 4096
/* A crowd and a second hello both depend on time, so rounds go on until they have come. */
#define MOST_ROUNDS 10000

static struct end {
	struct user_context context;
	struct user_cq cq;
	struct user_qp qps[2];
	struct user_ah ah;
	struct user_mr mr;
	u8 bytes[8];
} sender, receiver;

static void open_end(struct end *end, struct wire_netdev *own, struct wire_netdev *other)
{
	user_open(&end->context, own, false);
	user_create_cq(&end->context, &end->cq, 2 * DEPTH, sizeof(struct sefa_cqe), false);
	for (u32 i = 0; i < 2; i++) {
		user_create_qp(&end->context, &end->qps[i],
			       (struct user_qp_attr){
				       .cq = &end->cq, .sq_depth = DEPTH, .rq_depth = DEPTH });
		/* With a limit, no timer of another CPU's polls the doorbell. */
		end->qps[i].qp->config.max_batch = DEPTH;
		user_start_qp(&end->qps[i], QKEY, SEFA_RNR_FOREVER);
	}
	user_create_ah(&end->context, &end->ah, other);
	user_reg_mr(&end->context, &end->mr, end->bytes, sizeof(end->bytes),
		    SEFA_MAY_LOCAL_WRITE | SEFA_MAY_REMOTE_WRITE);
}

static void close_end(struct end *end)
{
	for (u32 i = 0; i < 2; i++)
		user_destroy_qp(&end->qps[i]);
	user_dereg_mr(&end->mr);
	user_destroy_ah(&end->ah);
	user_destroy_cq(&end->cq);
	user_close(&end->context);
}

/* If the receiver is deaf during the posts, each finds the earlier ones under way. */
static void write_round(u32 nr_cpus, bool is_deaf)
{
	struct sefa_faults *faults = &receiver.context.nic->faults;
	struct user_completion completion;
	struct sefa_wqe wqe = {
		.ctrl1 = SEFA_OP_WRITE,
		.dest_qpn = receiver.qps[0].number,
		.length = 1,
		.ah = sender.ah.number,
		.qkey = QKEY,
		.remote = { 0, receiver.mr.rkey, 0 },
		.local = { 0, sender.mr.lkey, 0 },
	};

	sefa_faults_set(faults, SEFA_FAULT_UNRESPONSIVE, is_deaf);
	for (u32 i = 0; i < DEPTH; i++) {
		struct user_qp *qp = &sender.qps[i % 2];

		shim_task.cpu = i % nr_cpus;
		user_post_send(qp, &wqe);
		qp->must_kick = true;
		user_ring(qp);
	}
	sefa_faults_set(faults, SEFA_FAULT_UNRESPONSIVE, 0);
	for (u32 i = 0; i < DEPTH; i++) {
		while (!user_poll(&sender.cq, &completion))
			shim_relax();
		shim_assert(!completion.cqe.status);
	}
}

static u64 striped_ahs(void)
{
	return sefa_counter_read(sender.context.nic, SEFA_STRIPED_AHS);
}

static bool has_stripe_1(const struct end *end)
{
	return sefa_peer_exists(end->context.nic, &end->ah.ah->gid, 1);
}

static void check_who_is_striped(void)
{
	write_round(1, true);
	shim_assert(!striped_ahs());
	for (u32 i = 0; i < MOST_ROUNDS && !striped_ahs(); i++)
		write_round(2, true);
	shim_assert(striped_ahs() == 1);
	/* The new stripe's first hello was lost, and requests go on succeeding until the next. */
	for (u32 i = 0; i < MOST_ROUNDS && !has_stripe_1(&receiver); i++)
		write_round(2, false);
	shim_assert(has_stripe_1(&receiver));
}

static void check_that_optional_peers_yield(struct sefa_nic *nic)
{
	struct in6_addr address = {};
	u32 nr_passive;

	for (u32 i = 0; i <= MOST_OPTIONAL_PEERS; i++) {
		memcpy(&address, &i, sizeof(i));
		sefa_peer_accept(nic, &address, 1, true);
	}
	spin_lock_bh(&nic->peers->lock);
	nr_passive = nic->peers->nr_passive;
	spin_unlock_bh(&nic->peers->lock);
	shim_assert(nr_passive && nr_passive <= MOST_OPTIONAL_PEERS);
	sefa_peer_accept(nic, &address, 2, false);
	shim_assert(sefa_peer_exists(nic, &address, 2));
}

void crowd_check(void)
{
	struct wire_netdev *first = wire_add_netdev(0, 1500), *second = wire_add_netdev(1, 1500);

	shim_task.never_delayed = true;
	open_end(&sender, first, second);
	open_end(&receiver, second, first);
	check_who_is_striped();
	check_that_optional_peers_yield(receiver.context.nic);
	close_end(&sender);
	close_end(&receiver);
}
