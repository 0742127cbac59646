// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "../base/report.h"
#include "../objects/keys.h"
#include "wqe.h"

#define OWN_QKEY BIT(31)

/* An operation has one number, in a WQE and on the wire. */
static_assert(!(SRD_OP_SEND ^ SEFA_OP_SEND));
static_assert(!(SRD_OP_READ ^ SEFA_OP_READ));
static_assert(!(SRD_OP_WRITE ^ SEFA_OP_WRITE));

static u8 op_of(const struct sefa_wqe *wqe)
{
	return wqe->ctrl1 & SEFA_WQE_OP_MASK;
}

static const struct sefa_buf_desc *local_descs(const struct sefa_wqe *wqe)
{
	return op_of(wqe) == SEFA_OP_SEND ? wqe->sge : &wqe->local;
}

static u32 max_descs(const struct sefa_wqe *wqe)
{
	return op_of(wqe) == SEFA_OP_SEND ? SEFA_WQE_SGES : 1;
}

static bool is_unregistered(const struct sefa_qp *qp, const struct sefa_buf_desc *desc)
{
	return qp->features.unregistered_buffers &&
	       (desc->key & SEFA_LKEY_MASK) == SEFA_LKEY_UNREGISTERED;
}

static bool is_copied(const struct sefa_qp *qp, const struct sefa_buf_desc *desc)
{
	return qp->features.unregistered_buffers &&
	       (desc->key & SEFA_LKEY_MASK) == SEFA_LKEY_COPIED;
}

bool sefa_wqe_needs_kick(const struct sefa_qp *qp, const struct sefa_wqe *wqe)
{
	u32 i;

	if (wqe->ctrl1 & SEFA_WQE_INLINE)
		return false;
	for (i = 0; i < min_t(u32, wqe->length, max_descs(wqe)); i++)
		if (is_unregistered(qp, &local_descs(wqe)[i]) ||
		    is_copied(qp, &local_descs(wqe)[i]))
			return true;
	return false;
}

static __printf(3, 4) bool reject(struct sefa_request *request, u8 status, const char *format, ...)
{
	char cause[SEFA_CAUSE_SIZE];
	va_list arguments;

	va_start(arguments, format);
	vscnprintf(cause, sizeof(cause), format, arguments);
	va_end(arguments);
	sefa_request_fail(request, status, cause);
	return false;
}

static noinline bool pin(struct sefa_request *request, const struct sefa_buf_desc *desc, u8 right)
{
	struct sefa_backing *backing;
	struct sefa_mr *mr;

	backing = sefa_pin_for_request(request->qp->config.mm, desc->addr, desc->length, right);
	mr = sefa_mr_create(backing, desc->length, right);
	if (!IS_ERR(mr)) {
		mr->for_one_request = true;
		sefa_buffer_add(&request->out.buffer, mr, 0, desc->length);
		return true;
	}
	if (PTR_ERR(mr) == -EPERM)
		return reject(request, SEFA_STATUS_LOCAL_BAD_KEY,
			      "only the process that opened the device may use unregistered memory");
	if (PTR_ERR(mr) == -EDQUOT)
		return reject(request, SEFA_STATUS_LOCAL_MEMLOCK,
			      "pinning %u bytes would pass the memlock limit; raise ulimit -l",
			      desc->length);
	if (PTR_ERR(mr) == -ENOMEM)
		return reject(request, SEFA_STATUS_LOCAL_INTERNAL, "the kernel is out of memory");
	return reject(request, SEFA_STATUS_LOCAL_BAD_KEY, "its buffer is not %s memory",
		      right ? "writable" : "readable");
}

static noinline bool copy_descs(struct sefa_request *request)
{
	const struct sefa_buf_desc *desc = local_descs(&request->wqe);
	u32 i, done = 0, length = request->out.message.header.length;
	struct sefa_qp *qp = request->qp;

	if (op_of(&request->wqe) == SEFA_OP_READ)
		return reject(request, SEFA_STATUS_LOCAL_UNSUPPORTED, "a read cannot be copied");
	if (length > SEFA_MAX_POOLED_SEND)
		return reject(request, SEFA_STATUS_LOCAL_BAD_LENGTH,
			      "it has %u bytes to copy, and the limit is %u", length,
			      SEFA_MAX_POOLED_SEND);
	request->copy = kvmalloc(length ?: 1, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!request->copy)
		return reject(request, SEFA_STATUS_LOCAL_INTERNAL, "the kernel is out of memory");
	for (i = 0; i < request->wqe.length; i++, done += desc++->length) {
		if (!is_copied(qp, desc))
			return reject(request, SEFA_STATUS_LOCAL_BAD_KEY,
				      "only one of its buffers is to be copied");
		if (!sefa_copy_for_request(qp->config.mm, request->copy + done, desc->addr,
					   desc->length))
			return reject(request, SEFA_STATUS_LOCAL_BAD_KEY,
				      "its buffer is not readable memory of the device's opener");
	}
	request->out.buffer.bytes = request->copy;
	sefa_count(qp->nic, SEFA_COPIED_WRS, 1);
	return true;
}

static bool bad_key(struct sefa_request *request, const struct sefa_access *access)
{
	char cause[SEFA_CAUSE_SIZE];

	sefa_request_fail(request, SEFA_STATUS_LOCAL_BAD_KEY, sefa_access_describe(access, cause));
	return false;
}

static bool add_desc(struct sefa_request *request, const struct sefa_buf_desc *desc)
{
	struct sefa_access access = {
		.key = { .value = desc->key & SEFA_LKEY_MASK, .kind = SEFA_LKEY },
		.addr = desc->addr,
		.length = desc->length,
		.right = op_of(&request->wqe) == SEFA_OP_READ ? SEFA_MAY_LOCAL_WRITE : 0,
	};
	bool allowed;

	if (!desc->length)
		return true;
	if (is_unregistered(request->qp, desc))
		return pin(request, desc, access.right);
	rcu_read_lock();
	allowed = sefa_keys_resolve(request->qp->config.pd, &access, &request->out.buffer);
	rcu_read_unlock();
	return allowed || bad_key(request, &access);
}

static bool check_length(struct sefa_request *request, u64 length)
{
	const struct sefa_wqe *wqe = &request->wqe;
	u32 limit = op_of(wqe) == SEFA_OP_SEND ? sefa_qp_max_send(request->qp) : SEFA_MAX_RDMA;

	if (unlikely(length > limit))
		return reject(request, SEFA_STATUS_LOCAL_BAD_LENGTH,
			      "it has %llu bytes, and the limit is %u", length, limit);
	if (unlikely(op_of(wqe) != SEFA_OP_SEND && wqe->remote.length != length))
		return reject(request, SEFA_STATUS_LOCAL_BAD_LENGTH,
			      "it has %llu local bytes but %u remote ones", length,
			      wqe->remote.length);
	request->out.message.header.length = length;
	return true;
}

static bool take_descs(struct sefa_request *request)
{
	const struct sefa_wqe *wqe = &request->wqe;
	const struct sefa_buf_desc *descs = local_descs(wqe);
	u64 length = 0;
	u32 i;

	if (unlikely(wqe->length > max_descs(wqe)))
		return reject(request, SEFA_STATUS_LOCAL_UNSUPPORTED,
			      "it has %u buffers, and the limit is %u", wqe->length,
			      max_descs(wqe));
	for (i = 0; i < wqe->length; i++)
		length += descs[i].length;
	if (!check_length(request, length))
		return false;
	if (wqe->length && is_copied(request->qp, descs))
		return copy_descs(request);
	for (i = 0; i < wqe->length; i++)
		if (!add_desc(request, &descs[i]))
			return false;
	return true;
}

static bool take_inline(struct sefa_request *request)
{
	const struct sefa_qp_config *config = &request->qp->config;
	const struct sefa_wqe *wqe = &request->wqe;
	u32 start = (const u8 *)local_descs(wqe) - (const u8 *)wqe;
	u32 room = min(config->wqe_size - start, config->max_inline);

	if (unlikely(op_of(wqe) == SEFA_OP_READ))
		return reject(request, SEFA_STATUS_LOCAL_UNSUPPORTED, "a read cannot be inline");
	if (unlikely(wqe->length > room))
		return reject(request, SEFA_STATUS_LOCAL_BAD_LENGTH,
			      "it has %u inline bytes, and the limit is %u", wqe->length, room);
	request->out.buffer.bytes =
		(u8 *)request + offsetof(struct sefa_request, wqe) + start;
	return check_length(request, wqe->length);
}

static bool has_long_lkey(const struct sefa_wqe *wqe)
{
	u32 i;

	if (wqe->ctrl1 & SEFA_WQE_INLINE)
		return false;
	for (i = 0; i < min_t(u32, wqe->length, max_descs(wqe)); i++)
		if (local_descs(wqe)[i].key & ~SEFA_LKEY_MASK)
			return true;
	return false;
}

/* Why hardware would not take the WQE, in the words of EFA's efa_io_defs.h. NULL if it would. */
static const char *flaw_of_wqe(const struct sefa_request *request)
{
	const struct sefa_wqe *wqe = &request->wqe;
	const u16 *high = wqe->req_id_high;

	if (!(wqe->ctrl1 & SEFA_WQE_META))
		return "lacks the meta_desc bit; was it written before the doorbell?";
	if (wqe->ctrl1 & SEFA_WQE_META_EXT)
		return "has the meta_extension bit";
	if ((wqe->ctrl2 & SEFA_WQE_PHASE) != request->phase)
		return "has the wrong phase, which is 0 at first and flips with each lap";
	if (~wqe->ctrl2 & (SEFA_WQE_FIRST | SEFA_WQE_LAST))
		return "lacks the first or the last bit";
	if (!(wqe->ctrl2 & SEFA_WQE_COMPLETION))
		return "lacks comp_req, and EFA has no unsignaled requests";
	if (wqe->ctrl2 & ~(SEFA_WQE_ALWAYS_SET | SEFA_WQE_PHASE) ||
	    wqe->hints & ~SEFA_WQE_HINTS_MASK)
		return "has a reserved bit set in ctrl2 or ctrl3";
	if (wqe->native_flags || wqe->app_key_hi || wqe->reserved[0] || wqe->reserved[1])
		return "has a reserved field that is not zero";
	if (!request->qp->config.req_id_64 && (high[0] || high[1] || high[2]))
		return "has a 64-bit request id, and the QP was not made for those";
	if (op_of(wqe) == SEFA_OP_READ && wqe->ctrl1 & SEFA_WQE_HAS_IMM)
		return "has the has_imm bit, and a read has no immediate";
	return has_long_lkey(wqe) ? "has an lkey of more than 24 bits" : NULL;
}

static bool check_strictly(struct sefa_request *request)
{
	const char *flaw = flaw_of_wqe(request);
	u32 max_batch = request->qp->config.max_batch;

	if (unlikely(flaw))
		return reject(request, SEFA_STATUS_LOCAL_UNSUPPORTED, "its WQE %s", flaw);
	if (unlikely(request->batch > max_batch))
		return reject(request, SEFA_STATUS_LOCAL_UNSUPPORTED,
			      "one doorbell posted %u WQEs, and the QP's max_batch is %u",
			      request->batch, max_batch);
	return true;
}

static void fill_header(struct sefa_request *request)
{
	struct srd_header *header = &request->out.message.header;
	const struct sefa_wqe *wqe = &request->wqe;
	const struct sefa_qp *qp = request->qp;

	*header = (struct srd_header){
		.qkey = wqe->qkey & OWN_QKEY ? READ_ONCE(qp->qkey) : wqe->qkey,
		.dest_qpn = wqe->dest_qpn,
		.src_qpn = qp->number,
		.op = op_of(wqe),
		.flags = qp->config.unreliable ? SRD_UNRELIABLE : 0,
	};
	if (wqe->ctrl1 & SEFA_WQE_HAS_IMM && header->op != SEFA_OP_READ) {
		header->flags |= SRD_HAS_IMM;
		header->imm = wqe->imm;
	}
	if (qp->config.flags & SEFA_CREATE_QP_IN_ORDER_128)
		header->flags |= SRD_ORDERED;
	if (header->op == SEFA_OP_SEND)
		return;

	header->addr = wqe->remote.addr;
	header->key = wqe->remote.key;
	header->phase = (header->op == SEFA_OP_READ ? wqe->local.addr : header->addr) %
			SEFA_ORDERED_BLOCK;
	if (qp->features.app_keys && wqe->native_flags & SEFA_WQE_APP_KEY) {
		header->flags |= SRD_APP_KEY;
		header->key |= (u64)wqe->app_key_hi << 32;
	}
	if (qp->config.flags & SEFA_CREATE_QP_UNSOLICITED_WRITE)
		header->flags |= SRD_UNSOLICITED;
}

bool sefa_request_prepare(struct sefa_request *request)
{
	const struct sefa_wqe *wqe = &request->wqe;
	struct sefa_qp *qp = request->qp;

	sefa_buffer_init(&request->out.buffer);
	request->dispatched = false;
	request->rnr_naks = 0;
	request->recuts = 0;
	request->round_trip_us = 0;
	fill_header(request);

	if (unlikely(READ_ONCE(qp->mode) == SEFA_QP_FAILED))
		return reject(request, SEFA_STATUS_FLUSHED, "its QP went to ERR");
	if (qp->features.strict_wqes && !check_strictly(request))
		return false;
	if (unlikely(!(qp->config.ops & BIT(op_of(wqe))) || wqe->ctrl1 & SEFA_WQE_META_EXT))
		return reject(request, SEFA_STATUS_LOCAL_UNSUPPORTED,
			      "the QP's type or the device's profile lacks operation %u",
			      op_of(wqe));
	return wqe->ctrl1 & SEFA_WQE_INLINE ? take_inline(request) : take_descs(request);
}
