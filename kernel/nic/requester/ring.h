/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Taking WQEs from the ring of a send queue. */
#ifndef SEFA_NIC_REQUESTER_RING_H
#define SEFA_NIC_REQUESTER_RING_H

#include "sq.h"

/* Starts the requests that have been posted, as far as the context allows. */
void sefa_sq_run(struct sefa_qp *qp, struct sefa_pass *pass);

#endif /* SEFA_NIC_REQUESTER_RING_H */
