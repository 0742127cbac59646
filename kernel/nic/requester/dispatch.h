/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sending requests on their way: to a peer's connection, or by the same-host path. */
#ifndef SEFA_NIC_REQUESTER_DISPATCH_H
#define SEFA_NIC_REQUESTER_DISPATCH_H

#include "request.h"

/* Inside the QP's gate. Both empty the list. */
void sefa_requests_dispatch(struct sefa_qp *qp, struct list_head *list, struct sefa_pass *pass);
/* May sleep, to open the connections that the requests wait for. */
void sefa_requests_connect(struct sefa_qp *qp, struct list_head *list, struct sefa_pass *pass);

#endif /* SEFA_NIC_REQUESTER_DISPATCH_H */
