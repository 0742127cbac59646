// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * On link type efa the parent is a PCI function, as EFA software expects. On link type sefa it is
 * a platform device, by whose modalias libsefa knows its devices; that is the child of a PCI
 * function only if one was declared for the link.
 */
#include <linux/etherdevice.h>
#include <linux/platform_device.h>
#include <net/addrconf.h>

#include "parent.h"
#include "pci/bus.h"
#include "pci/claim.h"

/* From the top: the low 4 bytes of the MAC, the card's domain and bus, and the index on it. */
static __be64 efa_guid(const struct sefa_pci_slot *slot, const struct net_device *netdev)
{
	struct pci_bus *bus = slot->function->bus;
	u64 mac = netdev->addr_len == ETH_ALEN ? ether_addr_to_u64(netdev->dev_addr) : 0;
	u64 card = (u64)pci_domain_nr(bus) << 8 | (bus->number - slot->index_on_card);

	return cpu_to_be64(mac << 32 | card << 8 | slot->index_on_card);
}

static int add_efa(struct sefa_device *device, struct net_device *netdev)
{
	const struct sefa_pci_slot *slot = device->claim->slot;

	/*
	 * rdma-core's udev rule renames a link whose parent is on PCI, as this tells it. Only its
	 * later releases, on later kernels, spare a name that the user chose.
	 */
	if (device->claim->is_new)
		sysfs_remove_link(&slot->function->dev.kobj, "subsystem");
	device->ib.dev.parent = &slot->function->dev;
	device->ib.node_guid = efa_guid(slot, netdev);
	return 0;
}

static int add_native(struct sefa_device *device, struct net_device *netdev)
{
	const struct sefa_pci_slot *slot = device->claim->slot;
	struct device *function = slot ? &slot->function->dev : NULL;
	struct platform_device *parent =
		platform_device_register_data(function, "sefa", PLATFORM_DEVID_AUTO, NULL, 0);

	if (IS_ERR(parent))
		return PTR_ERR(parent);
	device->ib.dev.parent = &parent->dev;
	if (netdev->addr_len == ETH_ALEN)
		addrconf_addr_eui48((u8 *)&device->ib.node_guid, netdev->dev_addr);
	return 0;
}

int sefa_parent_add(struct sefa_device *device, const char *name, struct net_device *netdev)
{
	int err, node = dev_to_node(&netdev->dev);
	struct sefa_pci_claim *claim;

	claim = sefa_pci_claim(name, !device->type->native, node < 0 ? first_online_node : node);
	if (IS_ERR(claim))
		return PTR_ERR(claim);
	device->claim = claim;
	err = device->type->native ? add_native(device, netdev) : add_efa(device, netdev);
	if (!err)
		sefa_parent_show_profile(device);
	return err;
}

void sefa_parent_remove(struct sefa_device *device)
{
	if (device->type->native && device->ib.dev.parent)
		platform_device_unregister(to_platform_device(device->ib.dev.parent));
	if (device->claim)
		sefa_pci_unclaim(device->claim);
}

void sefa_parent_show_profile(const struct sefa_device *device)
{
	if (device->claim->slot)
		sefa_pci_set_device_id(device->claim->slot->function, device->profile->part_id);
}
