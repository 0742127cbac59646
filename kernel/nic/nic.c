// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The life of a NIC. */
#include <linux/seq_file.h>

#include "link/receive.h"
#include "link/transmit.h"
#include "nic.h"
#include "transport.h"

#define EXPLAIN_LINES_PER_SECOND 50
/* Nothing acknowledges one, so it goes by several paths. */
#define GOODBYES 3

static void port_dropped(struct sefa_nic *nic, enum sefa_port_drop reason)
{
	static const u8 counters[] = {
		[SEFA_PORT_DROP_CHECKSUM] = SEFA_RX_DROP_CHECKSUM,
		[SEFA_PORT_DROP_ADDRESS] = SEFA_RX_DROP_ADDRESS,
		[SEFA_PORT_DROP_NO_MEMORY] = SEFA_RX_DROP_NO_MEMORY,
	};

	sefa_report_drop(nic, counters[reason]);
}

static enum sefa_gid_use port_gid_use(struct sefa_nic *nic)
{
	if (xa_empty(&nic->qps))
		return SEFA_GID_UNUSED;
	return atomic_read(&nic->nr_ahs) ? SEFA_GID_TALKING : SEFA_GID_PUBLISHED;
}

static void port_reset(struct sefa_nic *nic)
{
	sefa_peers_end(nic);
	sefa_faults_drop_delayed(&nic->faults);
}

const struct sefa_port_ops sefa_nic_port_ops = {
	.receive = sefa_receive,
	.dropped = port_dropped,
	.no_port = sefa_receive_without_link,
	.port_closed = sefa_receive_port_closed,
	.gid_use = port_gid_use,
	.reset = port_reset,
};

struct sefa_nic *sefa_nic_create(struct sefa_port *port, const char *name)
{
	struct sefa_nic *nic = kzalloc(sizeof(*nic), GFP_KERNEL);

	if (!nic)
		return NULL;
	nic->port = port;
	strscpy(nic->name, name, sizeof(nic->name));
	xa_init_flags(&nic->qps, XA_FLAGS_ACCOUNT);
	ratelimit_state_init(&nic->explain_limit, HZ, EXPLAIN_LINES_PER_SECOND);
	sefa_faults_init(&nic->faults);
	refcount_set(&nic->refs, 1);
	nic->counters = alloc_percpu(struct sefa_counters);
	nic->peers = nic->counters ? sefa_peers_create(&sefa_transport_ops) : NULL;
	if (nic->peers)
		return nic;
	sefa_nic_put(nic);
	return NULL;
}

bool sefa_nic_say_goodbye(struct sefa_nic *nic)
{
	struct srd_reply goodbye;
	struct sefa_peer *peer;
	bool told = false;
	int i;

	rcu_read_lock();
	list_for_each_entry_rcu(peer, &nic->peers->all, node) {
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

void sefa_nic_show_peers(struct sefa_nic *nic, struct seq_file *file)
{
	struct sefa_peer *peer;
	struct srd_info info;
	size_t memory;

	seq_puts(file,
		 "address state rtt_us window_bytes packet_bytes paths resent_packets memory_bytes stripe\n");
	rcu_read_lock();
	list_for_each_entry_rcu(peer, &nic->peers->all, node) {
		spin_lock_bh(&peer->lock);
		srd_conn_info(&peer->conn, &info);
		memory = kmalloc_size_roundup(sizeof(*peer)) + peer->account.bytes;
		spin_unlock_bh(&peer->lock);
		seq_printf(file, "%pI6c %s %llu %u %u %u %llu %zu %u\n", &peer->route.to,
			   info.established ? "connected" : "connecting",
			   div_u64(info.rtt_ns, NSEC_PER_USEC), info.window_bytes, info.packet_size,
			   info.paths, info.retransmits, memory, peer->key.stripe);
	}
	rcu_read_unlock();
}

void sefa_nic_destroy(struct sefa_nic *nic)
{
	sefa_peers_destroy(nic);
	WARN_ON(!xa_empty(&nic->qps));
	sefa_nic_put(nic);
}

void sefa_nic_set_give_up(struct sefa_nic *nic, u32 seconds)
{
	WRITE_ONCE(nic->peers->host.give_up_s, seconds);
}

int __init sefa_nics_init(void)
{
	int err;

	sefa_wq = alloc_workqueue("sefa", WQ_UNBOUND, 0);
	if (!sefa_wq)
		return -ENOMEM;
	err = sefa_transmit_init();
	if (err)
		goto err_destroy_workqueue;
	err = sefa_receive_init();
	if (err)
		goto err_exit_transmit;
	return 0;

err_exit_transmit:
	sefa_transmit_exit();
err_destroy_workqueue:
	destroy_workqueue(sefa_wq);
	return err;
}

void sefa_nics_exit(void)
{
	sefa_receive_exit();
	sefa_transmit_exit();
	destroy_workqueue(sefa_wq);
}
