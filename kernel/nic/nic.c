// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "nic.h"
#include "report.h"
#include "wire.h"

#define EXPLAIN_LINES_PER_SECOND 50

struct workqueue_struct *sefa_wq;

static LIST_HEAD(nics);
static DEFINE_MUTEX(nics_lock); /* taken before RTNL */

static struct sefa_nic *nic_of(struct sefa_port *port)
{
	return container_of(port, struct sefa_nic, port);
}

static void port_receive(struct sefa_port *port, struct sefa_arrival *arrival)
{
	sefa_receive(nic_of(port), arrival);
}

static void port_dropped(struct sefa_port *port, enum sefa_port_drop reason)
{
	static const u8 counters[] = {
		[SEFA_PORT_DROP_CHECKSUM] = SEFA_RX_DROP_CHECKSUM,
		[SEFA_PORT_DROP_ADDRESS] = SEFA_RX_DROP_ADDRESS,
		[SEFA_PORT_DROP_NO_MEMORY] = SEFA_RX_DROP_NO_MEMORY,
	};

	sefa_report_drop(nic_of(port), counters[reason]);
}

static void port_unreachable(struct sefa_port *port, const struct in6_addr *address,
			     const u8 *quoted, u32 size)
{
	sefa_receive_unreachable(nic_of(port), address, quoted, size);
}

static unsigned long give_up_jiffies(const struct sefa_nic *nic)
{
	return (unsigned long)READ_ONCE(nic->peers.host.give_up_s) * HZ;
}

static void port_describe_use(struct sefa_port *port, struct sefa_gid_policy *policy)
{
	struct sefa_nic *nic = nic_of(port);

	policy->give_up = give_up_jiffies(nic);
	if (xa_empty(&nic->qps))
		policy->use = SEFA_GID_UNUSED;
	else
		policy->use = atomic_read(&nic->nr_ahs) ? SEFA_GID_TALKING :
								SEFA_GID_PUBLISHED;
}

static void port_reset(struct sefa_port *port)
{
	sefa_peers_end(nic_of(port));
	sefa_faults_drop_delayed(&nic_of(port)->faults);
}

static void port_changed(struct sefa_port *port)
{
	blocking_notifier_call_chain(&nic_of(port)->listeners, 0, NULL);
}

static const struct sefa_port_ops port_ops = {
	.receive = port_receive,
	.dropped = port_dropped,
	.no_port = sefa_receive_without_link,
	.refused = port_unreachable,
	.describe_use = port_describe_use,
	.reset = port_reset,
	.changed = port_changed,
};

static struct sefa_nic *create(struct net_device *netdev, const char *name)
{
	struct sefa_nic *nic = kzalloc(sizeof(*nic), GFP_KERNEL);
	int err = -ENOMEM;

	if (!nic)
		return ERR_PTR(err);
	strscpy(nic->name, name, sizeof(nic->name));
	xa_init_flags(&nic->qps, XA_FLAGS_ACCOUNT);
	ratelimit_state_init(&nic->explain_limit, HZ, EXPLAIN_LINES_PER_SECOND);
	BLOCKING_INIT_NOTIFIER_HEAD(&nic->listeners);
	sefa_faults_init(&nic->faults);
	refcount_set(&nic->refs, 1);
	INIT_LIST_HEAD(&nic->links);

	nic->counters = alloc_percpu(struct sefa_counters);
	if (!nic->counters)
		goto err_free;
	err = sefa_peers_init(nic);
	if (err)
		goto err_free;
	err = sefa_port_open(&nic->port, netdev, &port_ops);
	if (err)
		goto err_destroy_peers;
	list_add(&nic->node, &nics);
	return nic;

err_destroy_peers:
	sefa_peers_destroy(nic);
	sefa_faults_drop_delayed(&nic->faults);
err_free:
	sefa_nic_put(nic);
	return ERR_PTR(err);
}

void sefa_nic_put(struct sefa_nic *nic)
{
	if (!refcount_dec_and_test(&nic->refs))
		return;
	free_percpu(nic->counters);
	kfree(nic);
}

static void destroy(struct sefa_nic *nic)
{
	/* A peer may miss the goodbye, and then asks for as long as it waits. */
	unsigned long linger = sefa_peers_say_goodbye(nic) ? give_up_jiffies(nic) : 0;

	list_del(&nic->node);
	sefa_port_close(&nic->port, linger);
	sefa_peers_destroy(nic);
	WARN_ON(!xa_empty(&nic->qps));
	sefa_nic_put(nic);
}

static struct sefa_nic *find(const struct net_device *netdev)
{
	struct sefa_nic *nic;

	lockdep_assert_held(&nics_lock);
	list_for_each_entry(nic, &nics, node)
		if (sefa_port_netdev(&nic->port) == netdev)
			return nic;
	return NULL;
}

/* The links share their connections, which must last as long as the most patient needs. */
static void update_give_up(struct sefa_nic *nic)
{
	const struct sefa_link *link;
	u32 longest = 0;

	lockdep_assert_held(&nics_lock);
	list_for_each_entry(link, &nic->links, node)
		longest = max(longest, link->give_up_s);
	WRITE_ONCE(nic->peers.host.give_up_s, longest);
	sefa_port_announce(&nic->port);
}

struct sefa_nic *sefa_nic_attach(struct net_device *netdev, const char *name,
				 struct sefa_link *link)
{
	struct sefa_nic *nic;

	mutex_lock(&nics_lock);
	nic = find(netdev) ?: create(netdev, name);
	if (!IS_ERR(nic)) {
		list_add(&link->node, &nic->links);
		update_give_up(nic);
	}
	mutex_unlock(&nics_lock);
	return nic;
}

void sefa_nic_detach(struct sefa_nic *nic, struct sefa_link *link)
{
	mutex_lock(&nics_lock);
	list_del(&link->node);
	if (list_empty(&nic->links))
		destroy(nic);
	else
		update_give_up(nic);
	mutex_unlock(&nics_lock);
}

void sefa_nic_set_give_up(struct sefa_nic *nic, struct sefa_link *link, u32 seconds)
{
	mutex_lock(&nics_lock);
	WRITE_ONCE(link->give_up_s, seconds);
	update_give_up(nic);
	mutex_unlock(&nics_lock);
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
	err = sefa_ports_init();
	if (err)
		goto err_exit_receive;
	return 0;

err_exit_receive:
	sefa_receive_exit();
err_exit_transmit:
	sefa_transmit_exit();
err_destroy_workqueue:
	destroy_workqueue(sefa_wq);
	return err;
}

void sefa_nics_exit(void)
{
	WARN_ON(!list_empty(&nics));
	sefa_ports_exit();
	sefa_receive_exit();
	sefa_transmit_exit();
	destroy_workqueue(sefa_wq);
}
