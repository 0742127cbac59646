/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads the doorbell word by a timer while a process posts faster than doorbells are served. */
#ifndef SEFA_NIC_POLLING_H
#define SEFA_NIC_POLLING_H

#include "sq.h"

/* Under the send queue's lock. */
struct sefa_polling {
	bool on;
	u8 streak; /* of hurried doorbells */
	u8 idle_ticks; /* in a row */
	bool paid; /* the last one */
	u32 ticks;
	u32 requests; /* found by them */
	u32 cooldown_ns;
	u32 usual_ns; /* a running mean of what small doorbells cost; 0 before the first */
	u64 allowed_at;
	u64 hurried_until;
	struct hrtimer timer;
};

void sefa_polling_init(struct sefa_polling *polling);
/* The QP's gate must be closed. */
void sefa_polling_destroy(struct sefa_qp *qp);

/* After a doorbell that the process began to pay for at started_at. True if a watch has begun. */
bool sefa_polling_consider(struct sefa_qp *qp, const struct sefa_pass *pass, u64 started_at);
/* Every later post must already be sure to ring. Reads the word once more. */
void sefa_polling_stop(struct sefa_qp *qp, enum sefa_context context);

#endif /* SEFA_NIC_POLLING_H */
