/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A netdev has one port and one NIC, which last for as long as a device is linked to it. */
#ifndef SEFA_DRIVER_LINK_H
#define SEFA_DRIVER_LINK_H

#include "device.h"

/* Sets the device's port and NIC. The first device's name is the NIC's. */
int sefa_link_attach(struct sefa_device *device, struct net_device *netdev, const char *name);
void sefa_link_detach(struct sefa_device *device);
void sefa_link_set_give_up(struct sefa_device *device, u32 seconds);

#endif /* SEFA_DRIVER_LINK_H */
