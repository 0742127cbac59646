/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The watch words of <sefa/abi.h>. Processes of one host that talk through shared memory read them
 * to learn, with no system call, when only the device can say what becomes of a message.
 */
#ifndef SEFA_DRIVER_WATCH_H
#define SEFA_DRIVER_WATCH_H

#include "device.h"

/* Both are called while the device has its NIC. The second does nothing if the first has failed. */
int sefa_watch_add_device(struct sefa_device *device, const struct net_device *netdev);
void sefa_watch_remove_device(struct sefa_device *device);
void sefa_watch_faults_changed(const struct sefa_device *device);
/* Called once the QP refuses requests. */
void sefa_watch_qp_ended(const struct sefa_device *device, u32 qpn);
/* For mmap() at SEFA_WATCH_KEY. */
int sefa_watch_map(const struct sefa_device *device, struct vm_area_struct *area);

#endif /* SEFA_DRIVER_WATCH_H */
