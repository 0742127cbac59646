/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SEFA_NIC_TRANSPORT_H
#define SEFA_NIC_TRANSPORT_H

#include "../srd/srd.h"

extern const struct srd_ops sefa_transport_ops;

#endif /* SEFA_NIC_TRANSPORT_H */
