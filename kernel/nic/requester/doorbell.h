/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A send queue's doorbell. While the process would ring it often, a timer polls it instead. */
#ifndef SEFA_NIC_REQUESTER_DOORBELL_H
#define SEFA_NIC_REQUESTER_DOORBELL_H

#include "../objects/qp.h"
#include "pass.h"

/* began_at is when the process entered the kernel for this post. True if polling has started. */
bool sefa_doorbell_ring(struct sefa_qp *qp, enum sefa_context context,
			enum sefa_doorbell_source source, u64 began_at);
/* The caller must first make sure that later posts ring. Reads the word once more. */
void sefa_doorbell_stop_polling(struct sefa_qp *qp, enum sefa_context context);

void sefa_doorbell_init(struct sefa_qp *qp);
void sefa_doorbell_destroy(struct sefa_qp *qp);

#endif /* SEFA_NIC_REQUESTER_DOORBELL_H */
