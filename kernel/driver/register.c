// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A device's life. The RDMA core may unregister one at any time, and tells us
 * through dealloc_driver. Every device also passes through our removal work,
 * whose ib_unregister_device() waits for the core to be done with our code.
 * ib_unregister_driver() would do that too, but would take real EFAs along.
 */
#include <linux/debugfs.h>
#include <net/ipv6.h>

#include "link.h"
#include "parent.h"
#include "register.h"
#include "verbs.h"
#include "watch.h"

/* They are all alike, but EFA software takes a single one to mean "no CQ events". */
#define COMPLETION_VECTORS 32

static LIST_HEAD(devices);
static DEFINE_MUTEX(devices_lock);
static struct workqueue_struct *removals;
static struct dentry *debug_root;

static void removal_work(struct work_struct *work)
{
	struct sefa_device *device = container_of(work, struct sefa_device, removal);

	ib_unregister_device(&device->ib);
	mutex_lock(&devices_lock);
	list_del(&device->node);
	mutex_unlock(&devices_lock);
	put_device(&device->ib.dev);
}

static void queue_removal(struct sefa_device *device)
{
	lockdep_assert_held(&devices_lock);
	if (!device->removing && !list_empty(&device->node))
		queue_work(removals, &device->removal);
	device->removing = true;
}

static void remove_later(struct sefa_device *device)
{
	mutex_lock(&devices_lock);
	queue_removal(device);
	mutex_unlock(&devices_lock);
}

static void raise_event(struct sefa_device *device, enum ib_event_type type)
{
	struct ib_event event = { .device = &device->ib, .element.port_num = 1, .event = type };

	ib_dispatch_event(&event);
}

static int port_changed(struct notifier_block *listener, unsigned long action, void *data)
{
	struct sefa_device *device = container_of(listener, struct sefa_device, listener);
	const struct sefa_port *port = device->port;
	struct in6_addr address = sefa_port_address(port);
	bool up = READ_ONCE(port->up);

	if (ib_device_try_get(&device->ib)) {
		if (!ipv6_addr_equal(&address, &device->known_address)) {
			/* Older cores read the GID again only for this event. */
			raise_event(device, IB_EVENT_GID_CHANGE);
			/* They pass it on to users only for RoCE. */
			raise_event(device, IB_EVENT_CLIENT_REREGISTER);
		}
		if (up != device->known_up)
			raise_event(device, up ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
		device->known_address = address;
		device->known_up = up;
		ib_device_put(&device->ib);
	}
	if (READ_ONCE(port->gone))
		remove_later(device);
	return NOTIFY_DONE;
}

static int peers_show(struct seq_file *file, void *unused)
{
	sefa_nic_show_peers(file->private, file);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(peers);

/* `rdma resource` leaves SRD QPs out, as it does on hardware. */
static int objects_show(struct seq_file *file, void *unused)
{
	struct sefa_device *device = file->private;
	int kind;

	for (kind = 0; kind < SEFA_NR_OBJECT_KINDS; kind++)
		seq_printf(file, "%s %d\n", sefa_limit_info[kind].name + strlen("max_"),
			   atomic_read(&device->objects[kind]));
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(objects);

/* Also undoes a device that was only partly made. */
static void dealloc_driver(struct ib_device *ib)
{
	struct sefa_device *device = sefa_device_of(ib);
	int kind;

	for (kind = 0; kind < SEFA_NR_OBJECT_KINDS; kind++)
		WARN_ON(atomic_read(&device->objects[kind]));
	debugfs_remove(device->debug_directory);
	if (device->nic) {
		blocking_notifier_chain_unregister(&device->port->listeners, &device->listener);
		sefa_watch_remove_device(device);
		sefa_link_detach(device);
	}
	sefa_parent_remove(device);
	remove_later(device);
}

static const struct ib_device_ops device_ops = {
	.owner = THIS_MODULE,
	.dealloc_driver = dealloc_driver,
	.device_group = &sefa_attribute_group,
};

static const struct ib_device_ops native_ops = {
	.uverbs_abi_ver = SEFA_ABI_VERSION,
	.uverbs_no_driver_id_binding = true,
};

static const struct ib_device_ops efa_ops = {
	.driver_id = RDMA_DRIVER_EFA,
	.uverbs_abi_ver = SEFA_EFA_ABI_VERSION,
};

static void set_ops(struct sefa_device *device)
{
	static const struct ib_device_ops *const shared[] = {
		&device_ops, &sefa_context_ops, &sefa_query_ops, &sefa_mr_ops, &sefa_cq_ops,
		&sefa_qp_ops, &sefa_qp_state_ops, &sefa_mmap_ops, &sefa_stats_ops,
	};
	struct ib_device *ib = &device->ib;
	int i;

	ib->node_type = RDMA_NODE_UNSPECIFIED;
	ib->phys_port_cnt = 1;
	ib->num_comp_vectors = COMPLETION_VECTORS;
	ib->driver_def = device->type->native ? sefa_native_methods : sefa_efa_methods;
	ib_set_device_ops(ib, device->type->native ? &native_ops : &efa_ops);
	if (!device->type->native)
		ib_set_device_ops(ib, &sefa_newer_ops);
	for (i = 0; i < ARRAY_SIZE(shared); i++)
		ib_set_device_ops(ib, shared[i]);
}

static int set_up(struct sefa_device *device, const char *name, struct net_device *netdev)
{
	int err;

	device->link.features = &device->type->features;
	device->link.give_up_s = device->type->give_up_s;
	err = sefa_link_attach(device, netdev, name) ?: sefa_watch_add_device(device, netdev);
	if (err)
		return err;
	device->known_address = sefa_port_address(device->port);
	device->known_up = READ_ONCE(device->port->up);
	device->listener.notifier_call = port_changed;
	blocking_notifier_chain_register(&device->port->listeners, &device->listener);

	err = sefa_parent_add(device, name, netdev);
	if (err)
		return err;
	device->debug_directory = debugfs_create_dir(dev_name(device->ib.dev.parent), debug_root);
	debugfs_create_file("objects", 0400, device->debug_directory, device, &objects_fops);
	debugfs_create_file("peers", 0400, device->debug_directory, device->nic, &peers_fops);
	return 0;
}

/* From registration on, the core may take the device away; our reference keeps its memory. */
static int publish(struct sefa_device *device, const char *name)
{
	int err;

	get_device(&device->ib.dev);
	err = ib_register_device(&device->ib, name, NULL);
	if (err) {
		put_device(&device->ib.dev);
		return err == -ENFILE ? -EEXIST : err;
	}
	/* The port may have changed before events could be raised. */
	if (ib_device_try_get(&device->ib)) {
		sefa_port_announce(device->port);
		ib_device_put(&device->ib);
	}
	mutex_lock(&devices_lock);
	list_add(&device->node, &devices);
	if (device->removing)
		queue_work(removals, &device->removal);
	mutex_unlock(&devices_lock);
	return 0;
}

int sefa_device_add(const struct sefa_link_type *type, const char *name, struct net_device *netdev)
{
	struct sefa_device *device = ib_alloc_device(sefa_device, ib);
	int err;

	if (!device)
		return -ENOMEM;
	device->type = type;
	mutex_init(&device->lock);
	INIT_LIST_HEAD(&device->node);
	INIT_WORK(&device->removal, removal_work);
	sefa_device_set_profile(device, type->default_profile);
	device->gbps = SEFA_USUAL_GBPS;
	set_ops(device);

	err = set_up(device, name, netdev) ?: publish(device, name);
	if (err)
		ib_dealloc_device(&device->ib);
	return err;
}

int __init sefa_devices_init(void)
{
	removals = alloc_workqueue("sefa-removal", WQ_UNBOUND, 0);
	if (!removals)
		return -ENOMEM;
	debug_root = debugfs_create_dir("sefa", NULL);
	return 0;
}

void sefa_devices_exit(void)
{
	struct sefa_device *device;

	mutex_lock(&devices_lock);
	list_for_each_entry(device, &devices, node)
		queue_removal(device);
	mutex_unlock(&devices_lock);
	destroy_workqueue(removals);
	debugfs_remove(debug_root);
}
