// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "raw.h"

#include <infiniband/efadv.h>
#include <sys/mman.h>

static void *map(const struct raw *raw, uint64_t key, size_t size, int protection)
{
	void *bytes = mmap(NULL, size, protection, MAP_SHARED, raw->context->cmd_fd, (off_t)key);

	CHECK(bytes != MAP_FAILED);
	return bytes;
}

struct raw *raw_open(struct raw_shape shape)
{
	struct raw *raw = pages(sizeof(*raw));

	shape.depth = shape.depth ?: 16;
	shape.sub_cqs = shape.sub_cqs ?: 1;
	raw->shape = shape;
	raw->context = open_device(shape.host ?: 1);
	raw->memory = pages(RAW_SIZE);
	OK(ibv_query_gid(raw->context, 1, 0, &raw->gid));
	CHECK((raw->pd = ibv_alloc_pd(raw->context)));
	CHECK((raw->mr = ibv_reg_mr(raw->pd, raw->memory, RAW_SIZE, ALL_ACCESS)));
	raw->rkey = raw->mr->rkey;
	return raw;
}

int raw_make_cq(struct raw *raw)
{
	struct sefa_create_cq_cmd own = {
		.entry_size = sizeof(struct sefa_cqe),
		.num_sub_cqs = raw->shape.sub_cqs,
		.flags = raw->shape.req_id_64 ? SEFA_CREATE_CQ_REQ_ID_64 : 0,
	};
	struct command command;
	int err;

	create_cq(&command, RAW_CQ_DEPTH, own.entry_size, -1);
	memcpy((char *)&command + command.size - sizeof(own), &own, sizeof(own));
	err = execute(raw->context, &command);
	if (err)
		return err;
	raw->cq_handle = command.handle;
	/* A sub-CQ is made to fill a page. */
	raw->cq_depth = command.cq.core.cqe;
	raw->cqes = map(raw, command.cq.driver.ring_key, command.cq.driver.ring_size, PROT_READ);
	raw->cq_doorbell = map(raw, command.cq.driver.doorbell_key, 1, PROT_WRITE);
	return 0;
}

int raw_make_qp(struct raw *raw)
{
	struct qp_shape shape = {
		.pd = raw->pd->handle,
		.send_cq = raw->cq_handle,
		.recv_cq = raw->cq_handle,
		.depth = raw->shape.depth,
		.wqe_size = sizeof(struct sefa_wqe),
		.flags = raw->shape.req_id_64 ? SEFA_EFA_CREATE_QP_REQ_ID_64 : 0,
	};
	struct command command;
	const struct sefa_create_qp_resp *made = &command.qp.driver;
	int err;

	create_qp(&command, raw->context, &shape);
	err = execute(raw->context, &command);
	if (err)
		return err;
	raw->qp_handle = command.handle;
	raw->qpn = command.qp.core.qpn;
	raw->send_sub_cq = made->send_sub_cq;
	raw->recv_sub_cq = made->recv_sub_cq;
	raw->sq = map(raw, made->sq_ring_key, shape.depth * sizeof(*raw->sq), PROT_WRITE);
	raw->rq = map(raw, made->rq_ring_key, made->rq_ring_size, PROT_WRITE);
	raw->sq_doorbell = map(raw, made->sq_doorbell_key, 1, PROT_WRITE);
	raw->rq_doorbell = map(raw, made->rq_doorbell_key, 1, PROT_WRITE);
	raw->sq_producer = raw->rq_producer = 0;
	return 0;
}

void raw_aim(struct raw *raw, const struct raw *peer)
{
	struct efadv_ah_attr attr;

	OK(efadv_query_ah(make_ah(raw->pd, peer->gid), &attr, sizeof(attr)));
	raw->ah = attr.ahn;
	raw->peer = peer;
}

void raw_pair(struct raw **a, struct raw **b, struct raw_shape shape)
{
	*a = raw_open(shape);
	shape.host = strcmp(test_argument, "local") ? 2 : 1;
	*b = raw_open(shape);
	OK(raw_make_cq(*a) ?: raw_make_qp(*a));
	OK(raw_make_cq(*b) ?: raw_make_qp(*b));
	raw_aim(*a, *b);
	raw_aim(*b, *a);
}

void raw_set_state(struct raw *raw, enum ibv_qp_state state)
{
	struct command command;

	modify_qp(&command, raw->qp_handle, state, -1);
	OK(execute(raw->context, &command));
	if (state == IBV_QPS_RESET)
		raw->sq_producer = raw->rq_producer = 0;
}

void raw_start(struct raw *raw)
{
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		raw_set_state(raw, state);
}

void raw_destroy_qp(struct raw *raw)
{
	struct command command;

	on_handle(&command, IB_USER_VERBS_CMD_DESTROY_QP, raw->qp_handle);
	OK(execute(raw->context, &command));
}

struct sefa_wqe raw_wqe(const struct raw *raw, enum sefa_op op, uint32_t length)
{
	struct sefa_buf_desc local = { length, raw->mr->lkey, (uintptr_t)raw->memory };
	const struct raw *peer = raw->peer;
	struct sefa_wqe wqe = {
		.req_id = raw->sq_producer,
		.ctrl1 = SEFA_WQE_META | op,
		.ctrl2 = SEFA_WQE_ALWAYS_SET | (raw->sq_producer / raw->shape.depth & 1),
		.dest_qpn = peer->qpn,
		.length = 1,
		.ah = raw->ah,
		.qkey = RAW_QKEY,
	};

	if (op == SEFA_OP_SEND) {
		wqe.sge[0] = local;
	} else {
		wqe.local = local;
		wqe.remote = (struct sefa_buf_desc){ length, peer->rkey, (uintptr_t)peer->memory };
	}
	return wqe;
}

void raw_write(struct raw *raw, struct sefa_wqe wqe)
{
	raw->sq[raw->sq_producer++ % raw->shape.depth] = wqe;
}

void raw_ring(struct raw *raw)
{
	__atomic_store_n(raw->sq_doorbell, raw->sq_producer, __ATOMIC_RELEASE);
}

void raw_post(struct raw *raw, struct sefa_wqe wqe)
{
	raw_write(raw, wqe);
	raw_ring(raw);
}

struct sefa_recv_desc raw_receive(const struct raw *raw, uint16_t length)
{
	return (struct sefa_recv_desc){ (uintptr_t)raw->memory, raw->rq_producer, length,
					raw->mr->lkey | SEFA_RECV_FIRST | SEFA_RECV_LAST };
}

void raw_post_receive(struct raw *raw, struct sefa_recv_desc desc)
{
	raw->rq[raw->rq_producer++ % raw->shape.depth] = desc;
	__atomic_store_n(raw->rq_doorbell, raw->rq_producer, __ATOMIC_RELEASE);
}

struct sefa_cqe raw_completion(struct raw *raw)
{
	const struct sefa_cqe *slot = &raw->cqes[raw->cq_consumer % raw->cq_depth];
	uint8_t phase = !(raw->cq_consumer & raw->cq_depth);
	struct sefa_cqe cqe;

	UNTIL ((__atomic_load_n(&slot->flags, __ATOMIC_ACQUIRE) & SEFA_CQE_PHASE) == phase)
		;
	cqe = *slot;
	__atomic_store_n(raw->cq_doorbell, ++raw->cq_consumer & SEFA_CQ_DB_COUNT_MASK,
			 __ATOMIC_RELEASE);
	return cqe;
}
