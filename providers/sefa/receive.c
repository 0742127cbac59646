// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Posting receives. */
#include "qp.h"

static inline int check_receive(struct sefa_qp *qp, const struct ibv_recv_wr *wr)
{
	enum ibv_qp_state state = qp->verbs.ex.qp_base.state;

	if (unlikely(state == IBV_QPS_RESET || state == IBV_QPS_ERR))
		return sefa_qp_refuse(qp, EINVAL, "cannot receive in RESET or ERR");
	if (unlikely((uint32_t)wr->num_sge > qp->cap.max_recv_sge))
		return sefa_qp_refuse(qp, EINVAL, "a receive has at most %u SGEs",
				      qp->cap.max_recv_sge);
	/* A descriptor has no room for more, and dropping bits could name another region. */
	for (int i = 0; i < wr->num_sge; i++)
		if (unlikely(wr->sg_list[i].lkey > SEFA_LKEY_MASK))
			return sefa_qp_refuse(qp, EINVAL, "%#x is no lkey", wr->sg_list[i].lkey);
	return sefa_requests_full(&qp->rq.requests) ? ENOMEM : 0;
}

/* Returns the position after the request's descriptors. */
static inline uint32_t write_receive(struct sefa_queue *rq, uint32_t position,
				     const struct ibv_recv_wr *wr)
{
	static const struct ibv_sge no_buffer;
	const struct ibv_sge *sge = wr->num_sge ? wr->sg_list : &no_buffer;
	int count = wr->num_sge ? wr->num_sge : 1;
	uint16_t id = sefa_requests_take(&rq->requests, wr->wr_id, true);

	for (int i = 0; i < count; i++) {
		struct sefa_recv_desc *desc = sefa_queue_slot(rq, position++);

		*desc = (struct sefa_recv_desc){
			.addr = sge[i].addr,
			.req_id = id,
			/* No message is this long, so nothing is lost. */
			.length = sge[i].length < UINT16_MAX ? sge[i].length : UINT16_MAX,
			.ctrl = sge[i].lkey | (i == 0 ? SEFA_RECV_FIRST : 0) |
				(i == count - 1 ? SEFA_RECV_LAST : 0),
		};
	}
	return position;
}

int sefa_post_recv(struct ibv_qp *ibv_qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct sefa_qp *qp = to_sefa_qp(ibv_qp);
	struct sefa_queue *rq = &qp->rq;
	uint32_t position;
	int err = 0;

	sefa_lock(&rq->lock);
	for (position = rq->producer; wr; wr = wr->next) {
		err = check_receive(qp, wr);
		if (unlikely(err)) {
			*bad_wr = wr;
			break;
		}
		position = write_receive(rq, position, wr);
	}
	if (position != rq->producer)
		sefa_queue_publish(rq, position);
	sefa_unlock(&rq->lock);
	return err;
}
