// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/bitfield.h>

#include "config.h"

/* The offsets of the capabilities. Only a bridge has the second. */
#define PCIE_CAP 0x40
#define SSVID_CAP 0x80

#define PCIE_VERSION 2
#define MULTIFUNCTION 0x80
/* A bridge's window is closed if its base is above its limit. */
#define CLOSED_IO_WINDOW 0x00f0
#define CLOSED_MEMORY_WINDOW 0xfff0

static u32 halves(u16 low, u16 high)
{
	return low | (u32)high << 16;
}

static bool is_bridge(const struct sefa_pci_config *config)
{
	return config->type != PCI_EXP_TYPE_ENDPOINT;
}

static bool faces_down(const struct sefa_pci_config *config)
{
	return config->type == PCI_EXP_TYPE_ROOT_PORT || config->type == PCI_EXP_TYPE_DOWNSTREAM;
}

static u8 header_type(const struct sefa_pci_config *config)
{
	if (!is_bridge(config))
		return PCI_HEADER_TYPE_NORMAL;
	if (config->type == PCI_EXP_TYPE_DOWNSTREAM)
		return PCI_HEADER_TYPE_BRIDGE | MULTIFUNCTION;
	return PCI_HEADER_TYPE_BRIDGE;
}

/* The link's capabilities and its status lay these out alike. */
static u16 speed_and_width(const struct sefa_pci_config *config)
{
	return config->link.generation | FIELD_PREP(PCI_EXP_LNKSTA_NLW, config->link.lanes);
}

static u32 read_bridge(const struct sefa_pci_config *config, unsigned int offset)
{
	switch (offset) {
	case PCI_PRIMARY_BUS:
		return config->bus | config->secondary << 8 | config->subordinate << 16;
	case PCI_IO_BASE:
		return CLOSED_IO_WINDOW;
	case PCI_MEMORY_BASE:
	case PCI_PREF_MEMORY_BASE:
		return CLOSED_MEMORY_WINDOW;
	case SSVID_CAP:
		return PCI_CAP_ID_SSVID;
	case SSVID_CAP + PCI_SSVID_VENDOR_ID:
		return halves(SEFA_PCI_AMAZON, SEFA_PCI_SUBSYSTEM);
	}
	return 0;
}

u32 sefa_pci_config_read(const struct sefa_pci_config *config, unsigned int offset)
{
	switch (offset) {
	case PCI_VENDOR_ID:
		return halves(config->vendor, READ_ONCE(config->device));
	case PCI_COMMAND:
		return halves(0, PCI_STATUS_CAP_LIST);
	case PCI_CLASS_REVISION:
		return halves(0, config->class);
	case PCI_CACHE_LINE_SIZE:
		return halves(0, header_type(config));
	case PCI_SUBSYSTEM_VENDOR_ID:
		return is_bridge(config) ? 0 : halves(SEFA_PCI_AMAZON, SEFA_PCI_SUBSYSTEM);
	case PCI_CAPABILITY_LIST:
		return PCIE_CAP;
	case PCIE_CAP:
		return halves(PCI_CAP_ID_EXP | (is_bridge(config) ? SSVID_CAP << 8 : 0),
			      PCIE_VERSION | FIELD_PREP(PCI_EXP_FLAGS_TYPE, config->type));
	case PCIE_CAP + PCI_EXP_DEVCAP:
		return PCI_EXP_DEVCAP_RBER;
	case PCIE_CAP + PCI_EXP_LNKCAP:
		return speed_and_width(config) | (faces_down(config) ? PCI_EXP_LNKCAP_DLLLARC : 0);
	case PCIE_CAP + PCI_EXP_LNKCTL:
		return halves(0, speed_and_width(config) |
				 (faces_down(config) ? PCI_EXP_LNKSTA_DLLLA : 0));
	case PCIE_CAP + PCI_EXP_LNKCAP2:
		return GENMASK(config->link.generation, 1);
	case PCIE_CAP + PCI_EXP_LNKCTL2:
		return config->link.generation;
	}
	return is_bridge(config) ? read_bridge(config, offset) : 0;
}
