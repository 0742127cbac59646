// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "nic.h"
#include "report.h"
#include "wire.h"

#define EXPLAIN_LINES_PER_SECOND 50

struct workqueue_struct *sefa_wq;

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
	.port_closed = sefa_receive_unreachable,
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
	if (nic->counters && !sefa_peers_init(nic))
		return nic;
	sefa_nic_put(nic);
	return NULL;
}

void sefa_nic_put(struct sefa_nic *nic)
{
	if (!refcount_dec_and_test(&nic->refs))
		return;
	free_percpu(nic->counters);
	kfree(nic);
}

void sefa_nic_destroy(struct sefa_nic *nic)
{
	sefa_peers_destroy(nic);
	WARN_ON(!xa_empty(&nic->qps));
	sefa_nic_put(nic);
}

void sefa_nic_set_give_up(struct sefa_nic *nic, u32 seconds)
{
	WRITE_ONCE(nic->peers.host.give_up_s, seconds);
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
