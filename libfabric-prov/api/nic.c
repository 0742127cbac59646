// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The description of a device, as fi_nic(3) has it. */
#include "api/api.h"

#include <arpa/inet.h>
#include <stdio.h>

/* One block, whose pointers all lead into itself. */
struct nic {
	struct fid_nic fid;
	struct fi_device_attr device;
	struct fi_bus_attr bus;
	struct fi_link_attr link;
	struct {
		char name[IBV_SYSFS_NAME_MAX];
		char device_id[16], device_version[16], vendor_id[16];
		char driver[sizeof(PROVIDER_NAME)];
		char firmware[sizeof(((struct ibv_device_attr *)0)->fw_ver)];
		char address[INET6_ADDRSTRLEN];
		char network_type[16];
	} text;
};

static struct fid_nic *copy_nic(const struct nic *model)
{
	struct nic *nic = malloc(sizeof(*nic));

	if (!nic)
		return NULL;
	*nic = *model;
	nic->fid.device_attr = &nic->device;
	nic->fid.bus_attr = &nic->bus;
	nic->fid.link_attr = &nic->link;
	nic->device = (struct fi_device_attr){ nic->text.name,		 nic->text.device_id,
					       nic->text.device_version, nic->text.vendor_id,
					       nic->text.driver,	 nic->text.firmware };
	nic->link.address = nic->text.address;
	nic->link.network_type = nic->text.network_type;
	return &nic->fid;
}

static int sfi_nic_close(struct fid *fid)
{
	free(OBJECT(fid, nic));
	return 0;
}

static int sfi_nic_control(struct fid *fid, int command, void *argument)
{
	struct fid_nic **result = argument;

	if (command != FI_DUP)
		return -FI_ENOSYS;
	*result = copy_nic(OBJECT(fid, nic));
	return *result ? 0 : -FI_ENOMEM;
}

/* Appends to what the buffer holds. */
static int sfi_nic_text(const struct fid *fid, char *buffer, size_t size)
{
	const struct nic *nic = OBJECT(fid, nic);
	const struct fi_pci_attr *pci = &nic->bus.attr.pci;
	size_t used = strnlen(buffer, size);

	snprintf(buffer + used, size - used,
		 "    nic:\n"
		 "        device_attr:\n"
		 "            name: %s\n"
		 "            driver: %s\n"
		 "        link_attr:\n"
		 "            address: %s\n"
		 "            mtu: %zu\n"
		 "            state: %s\n"
		 "            network_type: %s\n",
		 nic->text.name, nic->text.driver, nic->text.address, nic->link.mtu,
		 nic->link.state == FI_LINK_UP ? "FI_LINK_UP" : "FI_LINK_UNKNOWN",
		 nic->text.network_type);
	used = strnlen(buffer, size);
	if (nic->bus.bus_type)
		snprintf(buffer + used, size - used,
			 "            speed: %zu\n"
			 "        bus_attr:\n"
			 "            pci: %04x:%02x:%02x.%x\n",
			 nic->link.speed, pci->domain_id, pci->bus_id, pci->device_id,
			 pci->function_id);
	return 0;
}

static struct fi_ops fid_ops = {
	.size = sizeof(fid_ops),
	.close = sfi_nic_close,
	.bind = sfi_no_bind,
	.control = sfi_nic_control,
	.ops_open = sfi_no_ops_open,
	.tostr = sfi_nic_text,
};

/* The nearest PCI function above the device in sysfs. It has one under sefa-run --gpus. */
static struct fi_bus_attr find_bus(const struct device *device)
{
	char *path = realpath(device->context->device->ibdev_path, NULL);
	struct fi_bus_attr bus = { 0 };

	for (char *slash; path && !bus.bus_type && (slash = strrchr(path, '/')); *slash = 0) {
		struct fi_pci_attr pci;
		int end = 0;

		/* NOLINTNEXTLINE(cert-err34-c): the widths leave no room for an overflow. */
		sscanf(slash, "/%4hx:%2hhx:%2hhx.%1hhx%n", &pci.domain_id, &pci.bus_id,
		       &pci.device_id, &pci.function_id, &end);
		if (end && !slash[end])
			bus = (struct fi_bus_attr){ FI_BUS_PCI, { pci } };
	}
	free(path);
	return bus;
}

/* In bits per second, or 0. ibv_query_port cannot tell the highest rates. */
static size_t read_speed(const struct device *device)
{
	char path[IBV_SYSFS_PATH_MAX + 16], gigabits[16];
	FILE *file;

	snprintf(path, sizeof(path), "%s/ports/1/rate", device->context->device->ibdev_path);
	file = fopen(path, "re");
	if (!file)
		return 0;
	if (!fgets(gigabits, sizeof(gigabits), file))
		gigabits[0] = 0;
	fclose(file);
	return strtoul(gigabits, NULL, 10) * 1000000000;
}

struct fid_nic *sfi_nic_describe(const struct device *device, const uint8_t *gid)
{
	struct nic nic = { .fid.fid = { FI_CLASS_NIC, NULL, &fid_ops },
			   .bus = find_bus(device),
			   .text = { .driver = PROVIDER_NAME, .network_type = "Ethernet" } };
	struct ibv_port_attr port;

	/* The device is software, and has no speed of its own unless it stands for a card. */
	if (nic.bus.bus_type)
		nic.link.speed = read_speed(device);
	/* Never FI_LINK_DOWN: requests wait for the port, but MPICH would not choose it. */
	if (!ibv_query_port(device->context, 1, &port)) {
		nic.link.mtu = 128u << port.active_mtu;
		nic.link.state = port.state == IBV_PORT_ACTIVE ? FI_LINK_UP : FI_LINK_UNKNOWN;
	}
	snprintf(nic.text.name, sizeof(nic.text.name), "%s", device_name(device));
	snprintf(nic.text.device_id, sizeof(nic.text.device_id), "0x%x",
		 device->attr.vendor_part_id);
	snprintf(nic.text.device_version, sizeof(nic.text.device_version), "%u",
		 device->attr.hw_ver);
	snprintf(nic.text.vendor_id, sizeof(nic.text.vendor_id), "0x%x", device->attr.vendor_id);
	memcpy(nic.text.firmware, device->attr.fw_ver, sizeof(nic.text.firmware) - 1);
	inet_ntop(AF_INET6, gid, nic.text.address, sizeof(nic.text.address));
	return copy_nic(&nic);
}
