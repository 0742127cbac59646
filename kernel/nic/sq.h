/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A send queue: from the ring to requests. */
#ifndef SEFA_NIC_SQ_H
#define SEFA_NIC_SQ_H

#include <linux/hrtimer.h>
#include <linux/llist.h>
#include <linux/workqueue.h>

struct sefa_qp;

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

/* One visit to a send queue. */
struct sefa_pass {
	enum sefa_context context;
	enum sefa_doorbell_source doorbell;
	u32 copied; /* bytes, on the same-host path */
	u32 batches; /* that were sent */
	u32 requests; /* that were started */
	u64 bytes; /* of those */
};

enum sefa_retry {
	SEFA_RETRY_NONE,
	SEFA_RETRY_TIMED,
	SEFA_RETRY_DUE, /* the timer has run */
};

struct sefa_sq {
	void *requests; /* one for each slot, with room for the WQE */
	u32 request_size;
	struct llist_head returned; /* free requests */
	atomic_t active; /* requests that are taken and have not ended */

	spinlock_t lock; /* for the rest of this group */
	u16 accepted; /* the producer, as far as it is believed */
	u16 consumer;
	struct llist_node *free;
	struct list_head waiting; /* for the timer */
	struct list_head unfinished; /* on the same-host path, for the worker */
	struct list_head unconnected; /* for the worker too, which can wait for memory */
	enum sefa_retry retry;
	bool has_new_nak; /* a request has begun to wait since the timer ran */
	u16 burst;
	struct hrtimer timer;

	struct work_struct work;
	struct llist_head spent; /* MRs to unpin */
	struct delayed_work unpin_work;
};

int sefa_sq_init(struct sefa_qp *qp);
void sefa_sq_destroy(struct sefa_qp *qp);
void sefa_sq_run(struct sefa_qp *qp, struct sefa_pass *pass);
/* Inside the QP's gate. Moves requests to one of the worker's lists. */
void sefa_sq_defer(struct sefa_sq *sq, struct list_head *from, struct list_head *to);
/* Flushes the requests under way to one address handle. */
void sefa_sq_cancel(struct sefa_qp *qp, u16 ah);

/* These two need the QP's gate closed. The first ends every request that was taken. */
void sefa_sq_stop(struct sefa_qp *qp);
void sefa_sq_rewind(struct sefa_qp *qp);

#endif /* SEFA_NIC_SQ_H */
