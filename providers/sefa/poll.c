// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Reading completions. The classic call is a loop over the extended calls' parts. */
#include "cq.h"
#include "method.h"
#include "qp.h"

#include <endian.h>
#include <sefa/abi.h>
#include <string.h>

_Static_assert(SEFADV_VENDOR_ERR_MEMLOCK == SEFA_STATUS_LOCAL_MEMLOCK, "public constant");
_Static_assert(SEFADV_MAX_INLINE_RECV == SEFA_CQE_INLINE_SIZE, "public constant");
_Static_assert(SEFADV_MAX_POOLED_SEND == SEFA_MAX_POOLED_SEND, "public constant");
_Static_assert(SEFADV_MAX_POOL_SIZE == SEFA_MAX_POOL_SIZE, "public constant");

static enum ibv_wc_status error_status(enum sefa_status status)
{
	switch (status) {
	case SEFA_STATUS_FLUSHED:
		return IBV_WC_WR_FLUSH_ERR;
	case SEFA_STATUS_LOCAL_INTERNAL:
	case SEFA_STATUS_LOCAL_UNSUPPORTED:
	case SEFA_STATUS_LOCAL_BAD_AH:
		return IBV_WC_LOC_QP_OP_ERR;
	case SEFA_STATUS_LOCAL_BAD_KEY:
	case SEFA_STATUS_LOCAL_MEMLOCK:
		return IBV_WC_LOC_PROT_ERR;
	case SEFA_STATUS_LOCAL_BAD_LENGTH:
		return IBV_WC_LOC_LEN_ERR;
	case SEFA_STATUS_REMOTE_BAD_KEY:
		return IBV_WC_REM_ACCESS_ERR;
	case SEFA_STATUS_REMOTE_ABORT:
		return IBV_WC_REM_ABORT_ERR;
	case SEFA_STATUS_REMOTE_BAD_QP:
		return IBV_WC_REM_INV_RD_REQ_ERR;
	case SEFA_STATUS_REMOTE_RNR:
		return IBV_WC_RNR_RETRY_EXC_ERR;
	case SEFA_STATUS_REMOTE_BAD_LENGTH:
	case SEFA_STATUS_REMOTE_UNSUPPORTED:
		return IBV_WC_REM_INV_REQ_ERR;
	case SEFA_STATUS_REMOTE_BAD_STATUS:
		return IBV_WC_BAD_RESP_ERR;
	case SEFA_STATUS_UNRESPONSIVE:
	case SEFA_STATUS_UNREACHABLE:
		return IBV_WC_RESP_TIMEOUT_ERR;
	case SEFA_STATUS_REMOTE_NO_AH:
		return IBV_WC_REM_OP_ERR;
	default:
		return IBV_WC_GENERAL_ERR;
	}
}

static inline const struct sefa_cqe *entry_at(const struct sefa_cq *cq, uint32_t slot)
{
	return (const void *)(cq->ring + (size_t)slot * cq->entry_size);
}

static inline bool is_written(const struct sefa_cq *cq, uint32_t position)
{
	const struct sefa_cqe *slot = entry_at(cq, position & (cq->depth - 1));
	bool phase = __atomic_load_n(&slot->flags, __ATOMIC_ACQUIRE) & SEFA_CQE_PHASE;

	return phase == !(position & cq->depth);
}

/* Spares a spinning caller the lock. A racing poller can only make it say "maybe". */
static inline bool is_empty(const struct sefa_cq *cq)
{
	uint32_t position = __atomic_load_n(&cq->consumer, __ATOMIC_ACQUIRE);

	return !is_written(cq, position) &&
	       position == __atomic_load_n(&cq->consumer, __ATOMIC_RELAXED);
}

static inline bool is_receive(const struct sefa_cqe *entry)
{
	return entry->flags & SEFA_CQE_RECV_QUEUE;
}

static inline bool is_incoming_write(const struct sefa_cqe *entry)
{
	return (entry->flags & (SEFA_CQE_RECV_QUEUE | SEFA_CQE_OP_MASK)) ==
	       (SEFA_CQE_RECV_QUEUE | SEFA_OP_WRITE << SEFA_CQE_OP_SHIFT);
}

static inline bool has_message(const struct sefa_cqe *entry)
{
	return (entry->flags & (SEFA_CQE_UNSOLICITED | SEFA_CQE_OP_MASK)) ==
	       (SEFA_CQE_UNSOLICITED | SEFA_OP_SEND << SEFA_CQE_OP_SHIFT);
}

static void find_pooled(struct sefa_cq *cq, struct sefa_qp *qp)
{
	const struct ib_uverbs_attr room =
		sefa_attr(SEFA_ATTR_FETCH_BYTES, qp->pool.fetched, SEFA_MAX_POOLED_SEND);

	if (cq->entry.req_id != SEFA_PLACE_OVERFLOW) {
		cq->bytes = qp->pool.bytes + (size_t)(cq->entry.req_id - 1) * SEFA_POOL_BLOCK;
		cq->lender = qp;
		return;
	}
	cq->bytes = qp->pool.fetched;
	/* It fails only if the device has gone, or if the QP is being reset. */
	if (sefa_call(cq->ex.context, UVERBS_OBJECT_QP, SEFA_METHOD_QP_FETCH,
		      SEFA_ATTR_FETCH_QP_HANDLE, qp->verbs.ex.qp_base.handle, &room, 1))
		cq->entry.status = SEFA_STATUS_FLUSHED;
}

static inline void return_blocks(struct sefa_cq *cq)
{
	struct sefa_qp *qp = cq->lender;

	if (!qp)
		return;
	__atomic_store_n(
		&container_of(qp->sq.doorbell, struct sefa_sq_doorbell, producer)->pool_consumer,
		htole32(++qp->pool.consumer), __ATOMIC_RELEASE);
	cq->lender = NULL;
}

/* Ends the request that the current entry names. False if the caller is not to see it. */
static inline bool end_request(struct sefa_cq *cq)
{
	struct sefa_context *context = to_sefa_context(cq->ex.context);
	const struct sefa_cqe *entry = &cq->entry;
	struct sefa_qp *qp = context->qps[entry->qpn & context->qps_mask];

	if (unlikely(!qp || qp->verbs.ex.qp_base.qp_num != entry->qpn))
		return false;
	if (entry->flags & SEFA_CQE_UNSOLICITED) {
		cq->request.wr_id = 0;
		cq->bytes = cq->message;
		if (entry->req_id)
			find_pooled(cq, qp);
		return true;
	}
	if (!sefa_requests_release(is_receive(entry) ? &qp->rq.requests : &qp->sq.requests,
				   entry->req_id, &cq->request))
		return sefa_refuse(context, false, "QP %u has no request %u to complete",
				   entry->qpn, entry->req_id);
	return cq->request.signalled || entry->status != SEFA_STATUS_OK;
}

/* Makes the next entry that the caller should see the current one. */
static bool advance(struct sefa_cq *cq)
{
	return_blocks(cq);
	while (is_written(cq, cq->consumer)) {
		uint32_t slot = cq->consumer & (cq->depth - 1);
		uint32_t consumer = cq->consumer + 1;

		cq->entry = *entry_at(cq, slot);
		if (has_message(&cq->entry) && !cq->entry.req_id)
			memcpy(cq->message, entry_at(cq, slot) + 1, cq->entry.length);
		__atomic_store_n(&cq->consumer, consumer, __ATOMIC_RELAXED);
		__atomic_store_n(&cq->doorbell->consumer, htole32(consumer & SEFA_CQ_DB_COUNT_MASK),
				 __ATOMIC_RELEASE);
		if (unlikely(cq->stale[slot])) {
			cq->stale[slot] = false;
		} else if (end_request(cq)) {
			cq->ex.wr_id = cq->request.wr_id;
			cq->ex.status = unlikely(cq->entry.status) ? error_status(cq->entry.status)
								   : IBV_WC_SUCCESS;
			return true;
		}
	}
	return false;
}

void sefa_cq_forget_qp(struct sefa_cq *cq, uint32_t qp_number)
{
	sefa_lock(&cq->lock);
	if (cq->lender && cq->lender->verbs.ex.qp_base.qp_num == qp_number)
		cq->lender = NULL;
	for (uint32_t i = 0; i < cq->depth && is_written(cq, cq->consumer + i); i++) {
		uint32_t slot = (cq->consumer + i) & (cq->depth - 1);

		if (entry_at(cq, slot)->qpn == qp_number)
			cq->stale[slot] = true;
	}
	sefa_unlock(&cq->lock);
}

static inline struct sefa_cq *from_ex(struct ibv_cq_ex *cq)
{
	return container_of(cq, struct sefa_cq, ex);
}

static int start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	struct sefa_cq *cq = from_ex(ex);

	if (unlikely(attr && attr->comp_mask))
		return EINVAL;
	if (is_empty(cq))
		return ENOENT;
	sefa_lock(&cq->lock);
	if (advance(cq))
		return 0;
	sefa_unlock(&cq->lock);
	return ENOENT;
}

static int next_poll(struct ibv_cq_ex *cq)
{
	return advance(from_ex(cq)) ? 0 : ENOENT;
}

static void end_poll(struct ibv_cq_ex *cq)
{
	return_blocks(from_ex(cq));
	sefa_unlock(&from_ex(cq)->lock);
}

static enum ibv_wc_opcode read_opcode(struct ibv_cq_ex *ex)
{
	const struct sefa_cq *cq = from_ex(ex);

	if (!is_receive(&cq->entry))
		return cq->request.opcode;
	return is_incoming_write(&cq->entry) ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV;
}

static uint32_t read_byte_len(struct ibv_cq_ex *ex)
{
	const struct sefa_cq *cq = from_ex(ex);

	if (is_incoming_write(&cq->entry))
		return (uint32_t)cq->entry.write.length_hi << 16 | cq->entry.length;
	return is_receive(&cq->entry) ? cq->entry.length : cq->request.length;
}

static uint32_t read_vendor_err(struct ibv_cq_ex *cq)
{
	return from_ex(cq)->entry.status;
}

static __be32 read_imm_data(struct ibv_cq_ex *cq)
{
	return htobe32(from_ex(cq)->entry.imm);
}

static uint32_t read_qp_num(struct ibv_cq_ex *cq)
{
	return from_ex(cq)->entry.qpn;
}

static uint32_t read_src_qp(struct ibv_cq_ex *cq)
{
	return from_ex(cq)->entry.src_qpn;
}

static unsigned int read_wc_flags(struct ibv_cq_ex *cq)
{
	return from_ex(cq)->entry.flags & SEFA_CQE_HAS_IMM ? IBV_WC_WITH_IMM : 0;
}

static uint32_t read_slid(struct ibv_cq_ex *cq)
{
	return from_ex(cq)->entry.ah;
}

static uint8_t read_zero(struct ibv_cq_ex *cq)
{
	return 0;
}

void sefa_cq_set_poll_ops(struct ibv_cq_ex *cq)
{
	cq->start_poll = start_poll;
	cq->next_poll = next_poll;
	cq->end_poll = end_poll;
	cq->read_opcode = read_opcode;
	cq->read_vendor_err = read_vendor_err;
	cq->read_byte_len = read_byte_len;
	cq->read_imm_data = read_imm_data;
	cq->read_qp_num = read_qp_num;
	cq->read_src_qp = read_src_qp;
	cq->read_wc_flags = read_wc_flags;
	cq->read_slid = read_slid;
	cq->read_sl = read_zero;
	cq->read_dlid_path_bits = read_zero;
}

int sefa_poll_cq(struct ibv_cq *ibv_cq, int count, struct ibv_wc *wc)
{
	struct sefa_cq *cq = to_sefa_cq(ibv_cq);
	struct ibv_cq_ex *ex = &cq->ex;
	int found = 0;

	if (is_empty(cq))
		return 0;
	sefa_lock(&cq->lock);
	while (found < count && advance(cq))
		wc[found++] = (struct ibv_wc){
			.wr_id = ex->wr_id,
			.status = ex->status,
			.opcode = read_opcode(ex),
			.vendor_err = read_vendor_err(ex),
			.byte_len = read_byte_len(ex),
			.imm_data = read_imm_data(ex),
			.qp_num = read_qp_num(ex),
			.src_qp = read_src_qp(ex),
			.wc_flags = read_wc_flags(ex),
			.slid = read_slid(ex),
		};
	end_poll(ex);
	return found;
}

/* NULL for a CQ of another provider. */
static inline const struct sefa_cqe *current_entry(struct ibv_cq_ex *cq)
{
	return cq->start_poll == start_poll ? &from_ex(cq)->entry : NULL;
}

int sefadv_wc_read_sgid(struct ibv_cq_ex *cq, union ibv_gid *sgid)
{
	const struct sefa_cqe *entry = current_entry(cq);

	if (!entry)
		return EOPNOTSUPP;
	if (read_opcode(cq) != IBV_WC_RECV || entry->status || entry->ah != SEFA_AH_NONE)
		return ENOENT;
	memcpy(sgid->raw, entry->src_gid, sizeof(sgid->raw));
	return 0;
}

bool sefadv_wc_is_unsolicited(struct ibv_cq_ex *cq)
{
	const struct sefa_cqe *entry = current_entry(cq);

	return entry && entry->flags & SEFA_CQE_UNSOLICITED;
}

const void *sefadv_wc_read_inline(struct ibv_cq_ex *cq)
{
	const struct sefa_cqe *entry = current_entry(cq);

	return entry && has_message(entry) ? from_ex(cq)->bytes : NULL;
}

uint32_t sefadv_wc_read_round_trip(struct ibv_cq_ex *cq)
{
	const struct sefa_cqe *entry = current_entry(cq);

	return entry && !is_receive(entry) ? entry->round_trip_us : 0;
}

uint64_t sefadv_wc_read_mr_cookie(struct ibv_cq_ex *cq)
{
	const struct sefa_cqe *entry = current_entry(cq);

	return entry && is_incoming_write(entry) ? entry->write.mr_cookie : 0;
}
