// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Posting to the send queue.
 *
 * WQEs are built in place, since the NIC reads nothing beyond the producer. A
 * WQE's position is the count of requests taken. The classic call is a loop
 * over the extended calls.
 */
#include "method.h"
#include "pd.h"
#include "qp.h"

#include <sefa/abi.h>
#include <string.h>

_Static_assert(SEFADV_LKEY_UNREGISTERED == SEFA_LKEY_UNREGISTERED, "public constant");
_Static_assert(SEFADV_LKEY_COPIED == SEFA_LKEY_COPIED, "public constant");
_Static_assert(SEFADV_MAX_GROWN_SQ == SEFA_MAX_GROWN_SQ, "public constant");

/* Later calls of a failed batch find no WQE, and do nothing. */
#define fail_batch(qp, code, ...)                                                                  \
	((qp)->batch = (struct sefa_batch){ .err = sefa_qp_refuse(qp, code, __VA_ARGS__),          \
					    .must_kick = (qp)->batch.must_kick })

static inline struct sefa_qp *from_ex(struct ibv_qp_ex *qp)
{
	return to_sefa_qp(&qp->qp_base);
}

static int kick(const struct ibv_qp *qp)
{
	return sefa_call(qp->context, UVERBS_OBJECT_QP, SEFA_METHOD_QP_KICK,
			 SEFA_ATTR_KICK_QP_HANDLE, qp->handle, NULL, 0);
}

int sefadv_kick_qp(struct ibv_qp *qp)
{
	return sefadv_is_supported(qp->context->device) ? kick(qp) : EOPNOTSUPP;
}

int sefadv_grow_sq(struct ibv_qp *qp)
{
	struct sefa_queue *sq = &to_sefa_qp(qp)->sq;
	struct sefa_requests larger;
	int err;

	if (!sefadv_is_supported(qp->context->device))
		return EOPNOTSUPP;
	if (sq->requests.capacity == SEFA_MAX_GROWN_SQ)
		return sefa_qp_refuse(to_sefa_qp(qp), ENOSPC, "a send queue grows only to %u",
				      SEFA_MAX_GROWN_SQ);
	err = sefa_requests_init(&larger, 2 * sq->requests.capacity);
	if (!err)
		err = sefa_call(qp->context, UVERBS_OBJECT_QP, SEFA_METHOD_QP_GROW_SQ,
				SEFA_ATTR_GROW_SQ_QP_HANDLE, qp->handle, NULL, 0);
	if (err) {
		sefa_requests_free(&larger);
		return err;
	}
	if (sq->requests.capacity == sq->depth)
		sq->consumer = sq->requests.released;
	sefa_requests_grow(&sq->requests, &larger);
	return 0;
}

static void fetch_consumer(struct sefa_qp *qp)
{
	const struct ibv_qp *verbs = &qp->verbs.ex.qp_base;
	uint16_t consumer = qp->sq.consumer;
	const struct ib_uverbs_attr answer =
		sefa_attr(SEFA_ATTR_KICK_CONSUMER, &consumer, sizeof(consumer));

	if (!sefa_call(verbs->context, UVERBS_OBJECT_QP, SEFA_METHOD_QP_KICK,
		       SEFA_ATTR_KICK_QP_HANDLE, verbs->handle, &answer, 1))
		qp->sq.consumer += (uint16_t)(consumer - qp->sq.consumer);
}

/* In a grown queue, a free id need not mean a free slot. So the NIC is asked, once a lap. */
static bool ring_has_room(struct sefa_qp *qp)
{
	const struct sefa_queue *sq = &qp->sq;

	if (sq->requests.taken - sq->consumer == sq->depth)
		fetch_consumer(qp);
	return sq->requests.taken - sq->consumer < sq->depth;
}

static inline void wr_start(struct ibv_qp_ex *ex)
{
	struct sefa_qp *qp = from_ex(ex);
	enum ibv_qp_state state = ex->qp_base.state;

	sefa_lock(&qp->sq.lock);
	qp->batch = (struct sefa_batch){ 0 };
	if (unlikely(state != IBV_QPS_RTS && state != IBV_QPS_SQD))
		fail_batch(qp, EINVAL, "sending needs state RTS");
}

static void wr_abort(struct ibv_qp_ex *ex)
{
	struct sefa_queue *sq = &from_ex(ex)->sq;

	sefa_requests_rewind(&sq->requests, sq->producer);
	sefa_unlock(&sq->lock);
}

/* Hands the batch to the NIC and drops the lock, which a kick has no need of. */
static inline int submit(struct sefa_qp *qp)
{
	struct sefa_queue *sq = &qp->sq;
	bool must_kick = qp->batch.must_kick;
	const struct sefa_sq_doorbell *doorbell;

	if (unlikely(sq->requests.taken == sq->producer)) {
		sefa_unlock(&sq->lock);
		return 0;
	}
	sefa_queue_publish(sq, sq->requests.taken);
	sefa_unlock(&sq->lock);

	doorbell = container_of(sq->doorbell, struct sefa_sq_doorbell, producer);
	/* Kicking is always safe, so only a caller who hopes not to pays for the barrier. */
	if (!must_kick && __atomic_load_n(&doorbell->nic_awake, __ATOMIC_RELAXED)) {
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
		if (__atomic_load_n(&doorbell->nic_awake, __ATOMIC_RELAXED))
			return 0;
	}
	return kick(&qp->verbs.ex.qp_base);
}

static int wr_complete(struct ibv_qp_ex *ex)
{
	int err = from_ex(ex)->batch.err;

	if (!unlikely(err))
		return submit(from_ex(ex));
	wr_abort(ex);
	return err;
}

/* Starts a WQE for the wr_id and wr_flags in qp. NULL if the batch has failed. */
static inline struct sefa_wqe *begin_wqe(struct sefa_qp *qp, uint8_t ctrl1,
					 enum ibv_wc_opcode opcode)
{
	const struct ibv_qp_ex *ex = &qp->verbs.ex;
	struct sefa_requests *requests = &qp->sq.requests;
	struct sefa_wqe *wqe;
	uint16_t id;

	if (unlikely(qp->batch.err))
		return NULL;
	if (unlikely(ex->wr_flags & ~(IBV_SEND_SIGNALED | IBV_SEND_INLINE))) {
		fail_batch(qp, EINVAL, "the only send flags are SIGNALED and INLINE");
		return NULL;
	}
	if (unlikely(sefa_requests_full(requests) ||
		     (requests->capacity > qp->sq.depth && !ring_has_room(qp)))) {
		qp->batch.err = ENOMEM;
		qp->batch.wqe = NULL;
		return NULL;
	}
	wqe = sefa_queue_slot(&qp->sq, requests->taken);
	id = sefa_requests_take(requests, ex->wr_id,
				qp->signal_all || ex->wr_flags & IBV_SEND_SIGNALED);
	requests->by_id[id].opcode = opcode;
	*wqe = (struct sefa_wqe){
		.req_id = id,
		.ctrl1 = SEFA_WQE_META | ctrl1,
		.ctrl2 = SEFA_WQE_FIRST | SEFA_WQE_LAST | SEFA_WQE_COMPLETION,
		.ah = SEFA_AH_NONE,
	};
	qp->batch.wqe = wqe;
	return wqe;
}

static inline void wr_send(struct ibv_qp_ex *qp)
{
	begin_wqe(from_ex(qp), SEFA_OP_SEND, IBV_WC_SEND);
}

static inline void wr_send_imm(struct ibv_qp_ex *qp, __be32 imm)
{
	struct sefa_wqe *wqe = begin_wqe(from_ex(qp), SEFA_OP_SEND | SEFA_WQE_HAS_IMM, IBV_WC_SEND);

	if (wqe)
		wqe->imm = be32toh(imm);
}

static inline void begin_rdma(struct ibv_qp_ex *qp, uint8_t ctrl1, enum ibv_wc_opcode opcode,
			      uint32_t rkey, uint64_t addr, __be32 imm)
{
	struct sefa_wqe *wqe = begin_wqe(from_ex(qp), ctrl1, opcode);

	if (!wqe)
		return;
	wqe->imm = be32toh(imm);
	wqe->length = 1; /* the empty descriptor, until there is a buffer */
	wqe->remote.key = rkey;
	wqe->remote.addr = addr;
}

static void wr_rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
	begin_rdma(qp, SEFA_OP_READ, IBV_WC_RDMA_READ, rkey, addr, 0);
}

static void wr_rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr)
{
	begin_rdma(qp, SEFA_OP_WRITE, IBV_WC_RDMA_WRITE, rkey, addr, 0);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t addr, __be32 imm)
{
	begin_rdma(qp, SEFA_OP_WRITE | SEFA_WQE_HAS_IMM, IBV_WC_RDMA_WRITE, rkey, addr, imm);
}

static inline enum sefa_op op_of(const struct sefa_wqe *wqe)
{
	return wqe->ctrl1 & SEFA_WQE_OP_MASK;
}

static inline void set_length(struct sefa_qp *qp, struct sefa_wqe *wqe, uint32_t length)
{
	qp->sq.requests.by_id[wqe->req_id].length = length;
	if (op_of(wqe) != SEFA_OP_SEND)
		wqe->remote.length = length;
}

static inline void wr_set_ud_addr(struct ibv_qp_ex *ex, struct ibv_ah *ah, uint32_t qp_number,
				  uint32_t qkey)
{
	struct sefa_qp *qp = from_ex(ex);
	struct sefa_wqe *wqe = qp->batch.wqe;

	if (!wqe)
		return;
	if (unlikely(!ah || qp_number > UINT16_MAX)) {
		fail_batch(qp, EINVAL, "a request needs an AH and a 16-bit QP number");
		return;
	}
	wqe->ah = to_sefa_ah(ah)->number;
	wqe->dest_qpn = qp_number;
	wqe->qkey = qkey;
}

static inline void wr_set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *sge)
{
	struct sefa_qp *qp = from_ex(ex);
	struct sefa_wqe *wqe = qp->batch.wqe;
	struct sefa_buf_desc *desc;
	uint32_t length = 0;
	uint32_t limit;

	if (!wqe || !count)
		return;
	limit = op_of(wqe) == SEFA_OP_SEND ? qp->cap.max_send_sge : 1;
	if (unlikely(count > limit)) {
		fail_batch(qp, EINVAL, "this request has at most %u SGEs", limit);
		return;
	}
	desc = op_of(wqe) == SEFA_OP_SEND ? wqe->sge : &wqe->local;
	for (size_t i = 0; i < count; i++) {
		if (unlikely(sge[i].lkey > SEFA_LKEY_MASK)) {
			fail_batch(qp, EINVAL, "%#x is no lkey", sge[i].lkey);
			return;
		}
		desc[i] = (struct sefa_buf_desc){ sge[i].length, sge[i].lkey, sge[i].addr };
		length += sge[i].length;
		qp->batch.must_kick |= sge[i].lkey >= SEFA_LKEY_COPIED;
	}
	wqe->length = count;
	set_length(qp, wqe, length);
}

static void wr_set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t addr, uint32_t length)
{
	wr_set_sge_list(qp, 1, &(struct ibv_sge){ .addr = addr, .length = length, .lkey = lkey });
}

/* Adds to the newest WQE's inline data. */
static inline void append_inline(struct sefa_qp *qp, const void *data, size_t length)
{
	struct sefa_wqe *wqe = qp->batch.wqe;
	size_t start, room;

	if (!wqe)
		return;
	if (unlikely(op_of(wqe) == SEFA_OP_READ)) {
		fail_batch(qp, EINVAL, "a read cannot be inline");
		return;
	}
	if (!(wqe->ctrl1 & SEFA_WQE_INLINE)) {
		wqe->ctrl1 |= SEFA_WQE_INLINE;
		wqe->length = 0;
	}
	start = op_of(wqe) == SEFA_OP_SEND ? SEFA_INLINE_SEND_OFFSET : SEFA_INLINE_WRITE_OFFSET;
	room = qp->sq.slot_size - start;
	if (unlikely(length > room - wqe->length)) {
		fail_batch(qp, EINVAL, "this request has at most %zu inline bytes", room);
		return;
	}
	if (length)
		memcpy((char *)wqe + start + wqe->length, data, length);
	wqe->length += length;
	set_length(qp, wqe, wqe->length);
}

static void wr_set_inline_data(struct ibv_qp_ex *qp, void *addr, size_t length)
{
	append_inline(from_ex(qp), addr, length);
}

static void wr_set_inline_data_list(struct ibv_qp_ex *qp, size_t count,
				    const struct ibv_data_buf *buffers)
{
	for (size_t i = 0; i < count; i++)
		append_inline(from_ex(qp), buffers[i].addr, buffers[i].length);
}

void sefadv_wr_set_app_key(struct ibv_qp_ex *ex, uint64_t app_key)
{
	struct sefa_qp *qp = from_ex(ex);
	struct sefa_wqe *wqe = ex->wr_start == wr_start ? qp->batch.wqe : NULL;

	if (!wqe)
		return;
	if (unlikely(op_of(wqe) == SEFA_OP_SEND)) {
		fail_batch(qp, EINVAL, "only reads and writes have an application key");
		return;
	}
	wqe->native_flags |= SEFA_WQE_APP_KEY;
	wqe->app_key_hi = app_key >> 32;
	wqe->remote.key = (uint32_t)app_key;
}

void sefa_qp_set_send_ops(struct ibv_qp_ex *qp)
{
	qp->wr_start = wr_start;
	qp->wr_complete = wr_complete;
	qp->wr_abort = wr_abort;
	qp->wr_send = wr_send;
	qp->wr_send_imm = wr_send_imm;
	qp->wr_rdma_read = wr_rdma_read;
	qp->wr_rdma_write = wr_rdma_write;
	qp->wr_rdma_write_imm = wr_rdma_write_imm;
	qp->wr_set_ud_addr = wr_set_ud_addr;
	qp->wr_set_sge = wr_set_sge;
	qp->wr_set_sge_list = wr_set_sge_list;
	qp->wr_set_inline_data = wr_set_inline_data;
	qp->wr_set_inline_data_list = wr_set_inline_data_list;
}

/* RDMA cannot come this way: ibv_send_wr has room for an AH or a remote address, not both. */
static inline void build_classic(struct sefa_qp *qp, const struct ibv_send_wr *wr)
{
	struct ibv_qp_ex *ex = &qp->verbs.ex;

	ex->wr_id = wr->wr_id;
	ex->wr_flags = wr->send_flags;
	if (wr->opcode == IBV_WR_SEND)
		wr_send(ex);
	else if (wr->opcode == IBV_WR_SEND_WITH_IMM)
		wr_send_imm(ex, wr->imm_data);
	else
		fail_batch(qp, EINVAL, "ibv_post_send only sends; use ibv_wr_* for RDMA");
	wr_set_ud_addr(ex, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
	if (!(wr->send_flags & IBV_SEND_INLINE)) {
		wr_set_sge_list(ex, wr->num_sge, wr->sg_list);
		return;
	}
	for (int i = 0; i < wr->num_sge; i++)
		append_inline(qp, (void *)(uintptr_t)wr->sg_list[i].addr, wr->sg_list[i].length);
}

int sefa_post_send(struct ibv_qp *ibv_qp, struct ibv_send_wr *first, struct ibv_send_wr **bad_wr)
{
	struct sefa_qp *qp = to_sefa_qp(ibv_qp);
	int kick_err, err = 0;

	wr_start(&qp->verbs.ex);
	for (struct ibv_send_wr *wr = first; wr && !err; wr = wr->next) {
		uint32_t taken = qp->sq.requests.taken;

		build_classic(qp, wr);
		err = qp->batch.err;
		if (unlikely(err)) {
			sefa_requests_rewind(&qp->sq.requests, taken);
			*bad_wr = wr;
		}
	}
	kick_err = submit(qp);
	if (!unlikely(kick_err))
		return err;
	/* The device has gone, and none of the list will run. */
	*bad_wr = first;
	return kick_err;
}
