/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The files add_switch and delete_switch in /sys/bus/pci/drivers/sefa; see docs/instances.md. */
#ifndef SEFA_DRIVER_PCI_DECLARE_H
#define SEFA_DRIVER_PCI_DECLARE_H

int sefa_pci_init(void);
/* All links must have gone. */
void sefa_pci_exit(void);

#endif /* SEFA_DRIVER_PCI_DECLARE_H */
