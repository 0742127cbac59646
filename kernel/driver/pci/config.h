/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The configuration space of a PCIe function that has no BAR and no interrupt. */
#ifndef SEFA_DRIVER_PCI_CONFIG_H
#define SEFA_DRIVER_PCI_CONFIG_H

#include <linux/pci.h>

#define SEFA_PCI_AMAZON 0x1d0f
/* With Amazon's vendor id, the subsystem of all our functions. Our driver matches nothing else. */
#define SEFA_PCI_SUBSYSTEM 0x5efa
#define SEFA_PCI_NEWEST_GENERATION 6

struct sefa_pci_link {
	u8 generation;
	u8 lanes;
};

struct sefa_pci_config {
	u8 type; /* PCI_EXP_TYPE_* */
	u8 bus;
	u8 devfn;
	/* The buses behind a bridge. */
	u8 secondary;
	u8 subordinate;
	u16 vendor;
	u16 device;
	u16 class;
	struct sefa_pci_link link;
};

/* The aligned 32 bits at an offset. */
u32 sefa_pci_config_read(const struct sefa_pci_config *config, unsigned int offset);

#endif /* SEFA_DRIVER_PCI_CONFIG_H */
