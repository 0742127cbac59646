/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The same-host path: the responder's own checks and completions, around one copy. */
#ifndef SEFA_NIC_REQUESTER_LOCAL_H
#define SEFA_NIC_REQUESTER_LOCAL_H

#include "request.h"

/* Delivers the list within the pass's budget, and leaves the rest to the work item. */
void sefa_local_deliver(struct sefa_qp *qp, struct list_head *list, struct sefa_pass *pass);
/* Ends the attempt, and the responder's side of it. */
void sefa_local_end(struct sefa_request *request, u8 status);

#endif /* SEFA_NIC_REQUESTER_LOCAL_H */
