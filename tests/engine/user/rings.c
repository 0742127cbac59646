// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The process's side of include/sefa/rings.h. */
#include "user.h"

static bool is_unregistered(const struct sefa_wqe *wqe)
{
	bool is_send = (wqe->ctrl1 & SEFA_WQE_OP_MASK) == SEFA_OP_SEND;

	return !(wqe->ctrl1 & SEFA_WQE_INLINE) &&
	       (is_send ? wqe->sge[0] : wqe->local).key >= SEFA_LKEY_COPIED;
}

void user_post_send(struct user_qp *qp, const struct sefa_wqe *wqe)
{
	bool odd_lap = qp->sq_producer & qp->sq_depth;
	struct sefa_wqe *slot = &qp->sq[qp->sq_producer++ & (qp->sq_depth - 1)];

	*slot = *wqe;
	slot->ctrl1 |= SEFA_WQE_META;
	slot->ctrl2 = SEFA_WQE_ALWAYS_SET | (odd_lap ? SEFA_WQE_PHASE : 0);
	qp->must_kick |= is_unregistered(wqe);
}

void user_ring(struct user_qp *qp)
{
	if (qp->trap) {
		user_store_doorbell(qp);
		return;
	}
	smp_store_release(&qp->sq_doorbell->producer, cpu_to_le32(qp->sq_producer));
	smp_mb();
	if (qp->must_kick || !READ_ONCE(qp->sq_doorbell->nic_awake))
		user_kick(qp);
	qp->must_kick = false;
}

void user_post_recv(struct user_qp *qp, const struct sefa_recv_desc *descs, u32 count)
{
	for (u32 i = 0; i < count; i++) {
		struct sefa_recv_desc *slot = &qp->rq[qp->rq_producer++ & (qp->rq_depth - 1)];

		*slot = descs[i];
		slot->ctrl |=
			(i == 0 ? SEFA_RECV_FIRST : 0) | (i == count - 1 ? SEFA_RECV_LAST : 0);
	}
	smp_store_release(&qp->rq_doorbell->producer, cpu_to_le32(qp->rq_producer));
}

bool user_poll(struct user_cq *cq, struct user_completion *completion)
{
	struct sefa_cqe *slot =
		(void *)(cq->ring + (cq->consumer & (cq->depth - 1)) * cq->entry_size);
	u8 flags = smp_load_acquire(&slot->flags);

	if (!(flags & SEFA_CQE_PHASE) == !(cq->consumer & cq->depth))
		return false;
	completion->cqe = *slot;
	if ((flags & (SEFA_CQE_UNSOLICITED | SEFA_CQE_OP_MASK)) == SEFA_CQE_UNSOLICITED)
		memcpy(completion->message, slot + 1, slot->length);
	cq->consumer++;
	smp_store_release(&cq->doorbell->consumer,
			  cpu_to_le32(cq->consumer & SEFA_CQ_DB_COUNT_MASK));
	return true;
}

void user_arm(struct user_cq *cq)
{
	WRITE_ONCE(cq->doorbell->arm_count, cpu_to_le32(le32_to_cpu(cq->doorbell->arm_count) + 1));
	smp_mb();
}
