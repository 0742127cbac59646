/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A CQ's ring in a dma-buf of the process, where a GPU can poll it. */
#ifndef SEFA_DRIVER_EXTERNAL_CQ_H
#define SEFA_DRIVER_EXTERNAL_CQ_H

#include "verbs.h"

/* The backing for a ring of that size, if the command names one; else NULL. Reports errors. */
struct sefa_backing *sefa_external_cq_get(struct sefa_device *device,
					  struct uverbs_attr_bundle *attrs, size_t size);

/* The command's attributes, where the RDMA core lacks them. */
extern const struct uapi_definition sefa_external_cq_attributes[];

#endif /* SEFA_DRIVER_EXTERNAL_CQ_H */
