/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Posts an RDMA job, a bounded piece at a time. progress/completion.c ends the pieces. */
#ifndef SEFA_FI_RDMA_H
#define SEFA_FI_RDMA_H

#include "protocol/slot.h"

/* Returns false if there is no room. */
bool sfi_rdma_send_piece(struct peer *peer, struct job *job);

#endif /* SEFA_FI_RDMA_H */
