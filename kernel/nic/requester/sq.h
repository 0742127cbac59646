/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The requester's state for one QP. */
#ifndef SEFA_NIC_REQUESTER_SQ_H
#define SEFA_NIC_REQUESTER_SQ_H

#include <linux/hrtimer.h>
#include <linux/llist.h>

#include "../objects/qp.h"
#include "pass.h"

#define SEFA_SQ_BLOCKS 17

enum sefa_retry {
	SEFA_RETRY_NONE,
	SEFA_RETRY_TIMED,
	SEFA_RETRY_DUE, /* the timer has run */
};

/* For polling the doorbell word from a timer. Under the send queue's lock. */
struct sefa_polling {
	u32 usual_ns; /* a running mean of what small doorbells cost; 0 before the first */
	u64 hurried_until; /* a doorbell that begins before this is hurried */
	u32 streak; /* hurried doorbells in a row */
	u32 backoff; /* how often in a row polling has not paid */
	u64 stopped_at;

	bool on;
	u64 due; /* of the timer */
	u32 late_ns; /* a running mean of how long after that it runs */
	u32 idle_runs; /* of the timer, in a row */
	s64 saved; /* doorbells: the requests that it has found, less its runs */
	struct hrtimer timer;
};

struct sefa_sq {
	struct sefa_qp *qp;
	/* Arrays of requests: one for each slot at first, and then each as many as all before. */
	void *blocks[SEFA_SQ_BLOCKS];
	u32 capacity; /* their sum; it grows under the PD's lock */
	u32 request_size; /* with room for the WQE */
	struct llist_head returned; /* free requests */
	atomic_t active; /* requests that are taken and have not ended */

	spinlock_t lock; /* for the rest of this group */
	u16 accepted; /* the producer, as far as it is believed */
	u16 consumer;
	bool starved; /* a WQE waits for a request to be returned */
	u16 *batches; /* with a max_batch: for each slot, how many WQEs its doorbell posted */
	u8 first_phase; /* of the first lap */
	bool was_reset; /* and no WQE has been taken since */
	struct llist_node *free;
	struct list_head waiting; /* for the timer */
	struct list_head unfinished; /* on the same-host path, for the worker */
	struct list_head unconnected; /* for the worker too, which can wait for memory */
	enum sefa_retry retry;
	bool has_new_nak; /* a request has begun to wait since the timer ran */
	u16 burst; /* retries at a time */
	struct hrtimer timer;
	struct sefa_polling polling;

	struct list_head held; /* completions that the CQ has no room for; under its lock */
	struct work_struct work;
	struct llist_head spent; /* MRs to unpin */
	struct delayed_work unpin_work;
};

static inline void sefa_sq_splice(struct sefa_sq *sq, struct list_head *from, struct list_head *to)
{
	spin_lock_bh(&sq->lock);
	list_splice_tail_init(from, to);
	spin_unlock_bh(&sq->lock);
}

/* Inside the QP's gate. Moves requests to one of the work item's lists. */
static inline void sefa_sq_defer(struct sefa_sq *sq, struct list_head *from, struct list_head *to)
{
	sefa_sq_splice(sq, from, to);
	queue_work(sefa_wq, &sq->work);
}

#endif /* SEFA_NIC_REQUESTER_SQ_H */
