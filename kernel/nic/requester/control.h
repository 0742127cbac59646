/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Making, stopping and destroying a send queue; and its timer and work items. */
#ifndef SEFA_NIC_REQUESTER_CONTROL_H
#define SEFA_NIC_REQUESTER_CONTROL_H

#include "sq.h"

int sefa_sq_init(struct sefa_qp *qp);
/* Under the PD's lock. */
int sefa_sq_grow(struct sefa_qp *qp);
/* Flushes the requests under way to one AH. */
void sefa_sq_cancel(struct sefa_qp *qp, u16 ah);

/* These need the QP's gate closed. The first ends every request that was taken. */
void sefa_sq_stop(struct sefa_qp *qp);
void sefa_sq_rewind(struct sefa_qp *qp);
void sefa_sq_destroy(struct sefa_qp *qp);

#endif /* SEFA_NIC_REQUESTER_CONTROL_H */
