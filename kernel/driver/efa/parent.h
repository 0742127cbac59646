/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* libfabric's efa provider insists on a parent with a driver, named like a PCI address. */
#ifndef SEFA_DRIVER_EFA_PARENT_H
#define SEFA_DRIVER_EFA_PARENT_H

#include <linux/platform_device.h>

struct platform_device *sefa_pci_parent_add(void);
void sefa_pci_parent_remove(struct platform_device *parent);

int sefa_parents_init(void);
void sefa_parents_exit(void);

#endif /* SEFA_DRIVER_EFA_PARENT_H */
