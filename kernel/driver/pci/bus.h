/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A PCI root bus whose functions exist only as configuration space, and their driver. */
#ifndef SEFA_DRIVER_PCI_BUS_H
#define SEFA_DRIVER_PCI_BUS_H

#include "config.h"

struct sefa_pci_root;

/* The first function is the root port. Fails with EEXIST if real hardware has the domain. */
struct sefa_pci_root *sefa_pci_root_add(u16 domain, int node, const struct sefa_pci_config *configs,
					unsigned int count);
void sefa_pci_root_remove(struct sefa_pci_root *root);

/* It lasts as long as the root. */
struct pci_dev *sefa_pci_root_function(const struct sefa_pci_root *root, unsigned int index);
void sefa_pci_set_device_id(struct pci_dev *function, u16 id);

extern struct pci_driver sefa_pci_driver;

int sefa_pci_driver_init(void);
void sefa_pci_driver_exit(void);

#endif /* SEFA_DRIVER_PCI_BUS_H */
