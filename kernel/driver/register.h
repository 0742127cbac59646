/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SEFA_DRIVER_REGISTER_H
#define SEFA_DRIVER_REGISTER_H

#include "device.h"

int sefa_device_add(const struct sefa_link_type *type, const char *name, struct net_device *netdev);
int sefa_devices_init(void);
void sefa_devices_exit(void);

#endif /* SEFA_DRIVER_REGISTER_H */
