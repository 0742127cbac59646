/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A device's place in the machine: its parent in sysfs, and its node GUID. */
#ifndef SEFA_DRIVER_PARENT_H
#define SEFA_DRIVER_PARENT_H

#include "device.h"

int sefa_parent_add(struct sefa_device *device, const char *name, struct net_device *netdev);
/* Also undoes an addition that failed. */
void sefa_parent_remove(struct sefa_device *device);
/* Gives the PCI function, if there is one, the part id of the device's profile. */
void sefa_parent_show_profile(const struct sefa_device *device);

#endif /* SEFA_DRIVER_PARENT_H */
