/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One pass over a send queue: who makes it, and what it has done. */
#ifndef SEFA_NIC_REQUESTER_PASS_H
#define SEFA_NIC_REQUESTER_PASS_H

#include <linux/types.h>

enum sefa_context {
	SEFA_IN_SOFTIRQ,
	SEFA_IN_FAULT,
	SEFA_IN_WORKER,
	SEFA_IN_KICK, /* the only one that can pin an unregistered buffer */
};

/* How to learn of new WQEs. */
enum sefa_doorbell_source {
	SEFA_READ_NOTHING,
	SEFA_READ_WORD,
	SEFA_READ_MARKS, /* the process is about to store the word, so marked WQEs are whole */
};

struct sefa_pass {
	enum sefa_context context;
	enum sefa_doorbell_source doorbell;
	u32 copied; /* bytes, on the same-host path */
	u32 batches; /* that were sent */
	u32 requests; /* that were started */
	u64 bytes; /* of those */
};

#endif /* SEFA_NIC_REQUESTER_PASS_H */
