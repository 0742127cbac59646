/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The verbs of completion counters, in the form of struct ib_device_ops. */
#ifndef SEFA_DRIVER_COMP_CNTR_H
#define SEFA_DRIVER_COMP_CNTR_H

#include "verbs.h"

int sefa_query_comp_cntr_caps(struct ib_device *ib, struct ib_comp_cntr_caps *caps,
			      struct uverbs_attr_bundle *attrs);
int sefa_create_comp_cntr(struct ib_comp_cntr *ib, struct uverbs_attr_bundle *attrs);
/* -EBUSY while it is attached. */
int sefa_destroy_comp_cntr(struct ib_comp_cntr *ib);
int sefa_modify_comp_cntr(struct ib_comp_cntr *ib, enum ib_comp_cntr_entry entry,
			  enum ib_comp_cntr_modify_op op, u64 value);
int sefa_read_comp_cntr(struct ib_comp_cntr *ib, enum ib_comp_cntr_entry entry, u64 *value);
int sefa_qp_attach_comp_cntr(struct ib_qp *ib_qp, struct ib_comp_cntr *ib,
			     struct ib_qp_attach_comp_cntr_attr *attr);

/* After the NIC's QP is destroyed. */
void sefa_comp_cntrs_detach(struct sefa_ib_qp *qp);

#endif /* SEFA_DRIVER_COMP_CNTR_H */
