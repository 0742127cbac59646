// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/module.h>
#include <rdma/rdma_netlink.h>

#include "../memory/dmabuf.h"
#include "../net/netdev.h"
#include "pci/declare.h"
#include "register.h"

static int add_native_link(const char *name, struct net_device *netdev)
{
	return sefa_device_add(&sefa_native_type, name, netdev);
}

static int add_efa_link(const char *name, struct net_device *netdev)
{
	return sefa_device_add(&sefa_efa_type, name, netdev);
}

static struct rdma_link_ops native_link_ops = { .type = "sefa", .newlink = add_native_link };
static struct rdma_link_ops efa_link_ops = { .type = "efa", .newlink = add_efa_link };

static int __init sefa_init(void)
{
	int err;

	err = sefa_dmabuf_init();
	if (err)
		return err;
	err = sefa_nics_init();
	if (err)
		goto err_exit_dmabuf;
	err = sefa_ports_init();
	if (err)
		goto err_exit_nics;
	err = sefa_pci_init();
	if (err)
		goto err_exit_ports;
	err = sefa_devices_init();
	if (err)
		goto err_exit_pci;
	rdma_link_register(&native_link_ops);
	rdma_link_register(&efa_link_ops);
	return 0;

err_exit_pci:
	sefa_pci_exit();
err_exit_ports:
	sefa_ports_exit();
err_exit_nics:
	sefa_nics_exit();
err_exit_dmabuf:
	sefa_dmabuf_exit();
	return err;
}

static void __exit sefa_exit(void)
{
	rdma_link_unregister(&efa_link_ops);
	rdma_link_unregister(&native_link_ops);
	sefa_devices_exit();
	sefa_pci_exit();
	sefa_ports_exit();
	sefa_nics_exit();
	sefa_dmabuf_exit();
}

module_init(sefa_init);
module_exit(sefa_exit);

MODULE_DESCRIPTION("Soft-EFA: a software RDMA NIC with EFA's programming model, over UDP");
MODULE_LICENSE("Dual BSD/GPL");
MODULE_ALIAS_RDMA_LINK("sefa");
MODULE_ALIAS_RDMA_LINK("efa");
