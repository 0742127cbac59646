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

/* The device is software, so it is on no bus and has no speed of its own. */
struct fid_nic *sfi_nic_describe(const struct device *device, const uint8_t *gid)
{
	struct nic nic = { .fid.fid = { FI_CLASS_NIC, NULL, &fid_ops },
			   .text = { .driver = PROVIDER_NAME, .network_type = "Ethernet" } };
	struct ibv_port_attr port;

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
