/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The fi_info's description of a device. libfabric copies, prints and frees it through its fid. */
#ifndef SEFA_FI_NIC_H
#define SEFA_FI_NIC_H

#include "channel/device.h"

/* NULL without memory. */
struct fid_nic *nic_describe(const struct device *device, const uint8_t *gid);

#endif /* SEFA_FI_NIC_H */
