// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "qp.h"
#include "cq.h"

#include <sefa/abi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define SEND_OPS (IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define WRITE_OPS (IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM)
#define SRD_OPS (SEND_OPS | WRITE_OPS | IBV_QP_EX_WITH_RDMA_READ)
#define KNOWN_FLAGS ((SEFADV_QP_SINGLE_THREADED << 1) - 1)

/* Of ibv_query_qp_data_in_order; older headers lack their names. */
#define IN_ORDER_RETURN_CAPS 1
#define IN_ORDER_ALIGNED_128_BYTES 2

static bool is_extended(const struct ibv_qp_init_attr_ex *attr)
{
	return attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
}

static uint64_t send_ops(const struct ibv_qp_init_attr_ex *attr)
{
	return is_extended(attr) ? attr->send_ops_flags : 0;
}

static int check_attr(struct sefa_context *context, const struct ibv_qp_init_attr_ex *attr,
		      uint32_t flags)
{
	if (attr->qp_type != IBV_QPT_UD && attr->qp_type != IBV_QPT_DRIVER)
		return sefa_refuse(context, EOPNOTSUPP, "a QP is UD or SRD (IBV_QPT_DRIVER)");
	if (attr->comp_mask & ~(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS))
		return sefa_refuse(context, EOPNOTSUPP,
				   "a QP's comp_mask may name only the PD and send_ops_flags");
	if (send_ops(attr) & ~(uint64_t)(attr->qp_type == IBV_QPT_UD ? SEND_OPS : SRD_OPS))
		return sefa_refuse(context, EOPNOTSUPP,
				   "UD has sends, and SRD sends, reads and writes: no more");
	if (flags & ~KNOWN_FLAGS)
		return sefa_refuse(context, EOPNOTSUPP, "unknown QP flags in %#x", flags);
	if (!(attr->comp_mask & IBV_QP_INIT_ATTR_PD) || !attr->pd || !attr->send_cq ||
	    !attr->recv_cq || attr->srq)
		return sefa_refuse(context, EINVAL, "a QP needs a PD and two CQs, and has no SRQ");
	if (attr->pd->context != &context->verbs.context ||
	    attr->send_cq->context != attr->pd->context ||
	    attr->recv_cq->context != attr->pd->context)
		return sefa_refuse(context, EINVAL, "a QP's PD and CQs must be of its context");
	return 0;
}

/* A receive without buffers still takes a descriptor. */
static uint32_t descriptors_per_receive(const struct ibv_qp_cap *cap)
{
	return cap->max_recv_sge ? cap->max_recv_sge : 1;
}

static int check_cap(struct sefa_context *context, const struct ibv_qp_cap *cap)
{
	const struct sefadv_device_attr *limits = &context->limits;
	const struct {
		const char *name;
		uint64_t value, limit;
	} checks[] = {
		{ "max_send_wr", cap->max_send_wr, limits->max_sq_wr },
		{ "max_send_sge", cap->max_send_sge, limits->max_sq_sge },
		{ "max_recv_sge", cap->max_recv_sge, limits->max_rq_sge },
		{ "max_recv_wr * max_recv_sge",
		  (uint64_t)cap->max_recv_wr * descriptors_per_receive(cap), limits->max_rq_wr },
		{ "max_inline_data", cap->max_inline_data, limits->max_inline_send },
	};

	for (size_t i = 0; i < sizeof(checks) / sizeof(*checks); i++)
		if (checks[i].value > checks[i].limit)
			return sefa_refuse(context, EINVAL, "%s may be at most %u", checks[i].name,
					   (unsigned int)checks[i].limit);
	return 0;
}

/* Chooses the smallest rings that hold what was asked for, and says what they hold. */
static void size_queues(struct sefa_context *context, struct sefa_qp *qp,
			const struct ibv_qp_init_attr_ex *attr)
{
	uint32_t header =
		send_ops(attr) & WRITE_OPS ? SEFA_INLINE_WRITE_OFFSET : SEFA_INLINE_SEND_OFFSET;
	struct ibv_qp_cap *cap = &qp->cap;

	*cap = attr->cap;
	if (cap->max_send_wr && cap->max_send_wr < context->min_sq_wr)
		cap->max_send_wr = context->min_sq_wr;
	qp->sq.depth = round_up_pow2(cap->max_send_wr);
	qp->sq.slot_size = SEFA_WQE_MIN_SIZE;
	while (qp->sq.slot_size < header + cap->max_inline_data &&
	       qp->sq.slot_size < SEFA_WQE_MAX_SIZE)
		qp->sq.slot_size *= 2;
	cap->max_send_wr = qp->sq.depth;
	if (cap->max_inline_data < qp->sq.slot_size - header)
		cap->max_inline_data = qp->sq.slot_size - header;

	cap->max_recv_sge = descriptors_per_receive(cap);
	qp->rq.depth = round_up_pow2(cap->max_recv_wr * cap->max_recv_sge);
	qp->rq.slot_size = sizeof(struct sefa_recv_desc);
	cap->max_recv_wr = qp->rq.depth / cap->max_recv_sge;
}

static uint32_t ring_size(const struct sefa_queue *queue)
{
	return queue->depth * queue->slot_size;
}

static int map_queue(struct sefa_context *context, struct sefa_queue *queue, uint64_t ring_key,
		     uint32_t ring_offset, uint64_t doorbell_key, uint32_t doorbell_offset)
{
	int err;

	if (!queue->depth)
		return 0;
	err = sefa_map(context, &queue->ring_mapping, ring_key, ring_offset + ring_size(queue),
		       PROT_READ | PROT_WRITE);
	if (!err)
		err = sefa_map(context, &queue->doorbell_mapping, doorbell_key, context->page_size,
			       PROT_READ | PROT_WRITE);
	if (err)
		return err;
	queue->ring = queue->ring_mapping.base + ring_offset;
	queue->doorbell = (void *)(queue->doorbell_mapping.base + doorbell_offset);
	return 0;
}

static void free_queue(struct sefa_queue *queue)
{
	sefa_unmap(&queue->ring_mapping);
	sefa_unmap(&queue->doorbell_mapping);
	sefa_requests_free(&queue->requests);
}

static void free_qp(struct sefa_qp *qp)
{
	free_queue(&qp->sq);
	free_queue(&qp->rq);
	free(qp->pool.fetched);
	free(qp);
}

static uint16_t kernel_flags(uint32_t flags)
{
	return (flags & SEFADV_QP_UNSOLICITED_WRITE ? SEFA_CREATE_QP_UNSOLICITED_WRITE : 0) |
	       (flags & SEFADV_QP_RDMA_WITHOUT_AH ? SEFA_CREATE_QP_RDMA_WITHOUT_AH : 0) |
	       (flags & SEFADV_QP_NO_LOCAL_PATH ? SEFA_CREATE_QP_NO_LOCAL_PATH : 0) |
	       (flags & SEFADV_QP_IN_ORDER_128 ? SEFA_CREATE_QP_IN_ORDER_128 : 0);
}

static int create_in_kernel(struct sefa_context *context, struct sefa_qp *qp,
			    struct ibv_qp_init_attr_ex *attr, const struct sefadv_qp_attr *options)
{
	struct {
		VERBS_COMMAND(create_qp);
		struct sefa_create_qp_cmd sefa;
	} cmd = { .sefa = {
			  .rq_ring_size = ring_size(&qp->rq),
			  .sq_ring_size = ring_size(&qp->sq),
			  .flags = kernel_flags(qp->flags),
			  .key_space = options->key_space,
			  .qpn = options->qp_num,
			  .pool_addr = options->pool_addr,
			  .pool_lkey = options->pool_lkey,
			  .pool_size = options->pool_size,
			  .overflow_size = options->overflow_size,
		  } };
	struct {
		VERBS_RESPONSE(create_qp);
		struct sefa_create_qp_resp sefa;
	} resp = { 0 };
	struct ibv_qp *ibv_qp = &qp->verbs.ex.qp_base;
	struct ibv_qp_cap asked = attr->cap;
	int err;

	attr->cap = qp->cap;
	err = ibv_cmd_create_qp_ex(&context->verbs.context, &qp->verbs, attr, &cmd, sizeof(cmd),
				   &resp, sizeof(resp));
	attr->cap = asked;
	if (err)
		return err;
	err = map_queue(context, &qp->sq, resp.sefa.sq_ring_key, resp.sefa.sq_ring_offset,
			resp.sefa.sq_doorbell_key, resp.sefa.sq_doorbell_offset);
	if (!err)
		err = map_queue(context, &qp->rq, resp.sefa.rq_ring_key, 0,
				resp.sefa.rq_doorbell_key, resp.sefa.rq_doorbell_offset);
	if (err)
		ibv_cmd_destroy_qp(ibv_qp);
	else
		context->qps[ibv_qp->qp_num & context->qps_mask] = qp;
	return err;
}

static int set_up(struct sefa_context *context, struct sefa_qp *qp,
		  struct ibv_qp_init_attr_ex *attr, const struct sefadv_qp_attr *options)
{
	int err;

	qp->flags = options->flags;
	qp->signal_all = attr->sq_sig_all;
	sefa_lock_init(&qp->sq.lock, !(qp->flags & SEFADV_QP_SINGLE_THREADED));
	sefa_lock_init(&qp->rq.lock, !(qp->flags & SEFADV_QP_SINGLE_THREADED));
	size_queues(context, qp, attr);
	if (sefa_requests_init(&qp->sq.requests, qp->cap.max_send_wr) ||
	    sefa_requests_init(&qp->rq.requests, qp->cap.max_recv_wr))
		return ENOMEM;
	qp->pool.bytes = (const char *)(uintptr_t)options->pool_addr;
	qp->pool.fetched = options->overflow_size ? malloc(SEFA_MAX_POOLED_SEND) : NULL;
	if (options->overflow_size && !qp->pool.fetched)
		return ENOMEM;

	pthread_mutex_lock(&context->qps_lock);
	err = create_in_kernel(context, qp, attr, options);
	pthread_mutex_unlock(&context->qps_lock);
	if (!err && is_extended(attr)) {
		sefa_qp_set_send_ops(&qp->verbs.ex);
		qp->verbs.comp_mask |= VERBS_QP_EX;
	}
	return err;
}

struct ibv_qp *sefadv_create_qp(struct ibv_context *ibv_context,
				struct ibv_qp_init_attr_ex *qp_attr,
				const struct sefadv_qp_attr *attr, uint32_t inlen)
{
	struct sefa_context *context = to_sefa_context(ibv_context);
	struct sefadv_qp_attr options;
	struct sefa_qp *qp;
	int err;

	if (!sefadv_is_supported(ibv_context->device))
		return null_with_errno(EOPNOTSUPP);
	err = sefa_copy_attr(context, &options, sizeof(options), attr, inlen);
	if (!err && options.qp_num > UINT16_MAX)
		err = sefa_refuse(context, EINVAL, "qp_num has 16 bits");
	if (!err)
		err = check_attr(context, qp_attr, options.flags);
	if (!err)
		err = check_cap(context, &qp_attr->cap);
	if (err)
		return null_with_errno(err);
	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return NULL;
	err = set_up(context, qp, qp_attr, &options);
	if (err) {
		free_qp(qp);
		return null_with_errno(err);
	}
	qp_attr->cap = qp->cap;
	return &qp->verbs.ex.qp_base;
}

struct ibv_qp *sefa_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	const struct sefadv_qp_attr defaults = { 0 };

	return sefadv_create_qp(context, attr, &defaults, sizeof(defaults));
}

struct ibv_qp *sefa_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex extended = {
		.qp_context = attr->qp_context,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.cap = attr->cap,
		.qp_type = attr->qp_type,
		.sq_sig_all = attr->sq_sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_qp *qp = sefa_create_qp_ex(pd->context, &extended);

	attr->cap = extended.cap;
	return qp;
}

/* Once this returns, no poller holds the QP or will meet an old entry of it. */
static void forget_completions(struct ibv_qp *qp)
{
	sefa_cq_forget_qp(to_sefa_cq(qp->send_cq), qp->qp_num);
	if (qp->recv_cq != qp->send_cq)
		sefa_cq_forget_qp(to_sefa_cq(qp->recv_cq), qp->qp_num);
}

static void reset_queue(struct sefa_queue *queue)
{
	if (!queue->depth)
		return;
	sefa_lock(&queue->lock);
	sefa_requests_reset(&queue->requests);
	sefa_queue_publish(queue, 0);
	queue->consumer = 0;
	sefa_unlock(&queue->lock);
}

int sefa_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct {
		VERBS_COMMAND(modify_qp);
	} cmd = { 0 };
	int err = ibv_cmd_modify_qp(qp, attr, mask, &cmd, sizeof(cmd));

	if (!err && mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_RESET) {
		forget_completions(qp);
		reset_queue(&to_sefa_qp(qp)->sq);
		reset_queue(&to_sefa_qp(qp)->rq);
		to_sefa_qp(qp)->pool.consumer = 0;
	}
	return err;
}

int sefa_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init_attr)
{
	struct {
		VERBS_COMMAND(query_qp);
	} cmd = { 0 };
	int err = ibv_cmd_query_qp(qp, attr, mask, init_attr, &cmd, sizeof(cmd));

	if (err)
		return err;
	attr->cap = to_sefa_qp(qp)->cap;
	init_attr->cap = attr->cap;
	init_attr->sq_sig_all = to_sefa_qp(qp)->signal_all;
	return 0;
}

/*
 * Old releases hand the answer straight to the caller, who takes any value but
 * zero as "whole messages". So blocks are named only to one who asks for caps.
 */
int sefa_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags)
{
	/* A UD send cannot be asked for again, and its data starts off a block's boundary. */
	if (flags & IN_ORDER_RETURN_CAPS && to_sefa_qp(qp)->flags & SEFADV_QP_IN_ORDER_128 &&
	    qp->qp_type != IBV_QPT_UD)
		return IN_ORDER_ALIGNED_128_BYTES;
	return 0;
}

int sefa_destroy_qp(struct ibv_qp *qp)
{
	struct sefa_context *context = to_sefa_context(qp->context);
	int err;

	pthread_mutex_lock(&context->qps_lock);
	err = ibv_cmd_destroy_qp(qp);
	if (!err) {
		forget_completions(qp);
		context->qps[qp->qp_num & context->qps_mask] = NULL;
		free_qp(to_sefa_qp(qp));
	}
	pthread_mutex_unlock(&context->qps_lock);
	return err;
}
