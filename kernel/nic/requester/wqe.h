/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Checks the NIC's copy of a WQE, and makes a message of it. */
#ifndef SEFA_NIC_REQUESTER_WQE_H
#define SEFA_NIC_REQUESTER_WQE_H

#include "request.h"

/* It names an unregistered buffer, which only its own process can pin. */
bool sefa_wqe_needs_kick(const struct sefa_qp *qp, const struct sefa_wqe *wqe);
/* Checks the WQE and fills the message. If that fails, so has the request. */
bool sefa_request_prepare(struct sefa_request *request);

#endif /* SEFA_NIC_REQUESTER_WQE_H */
