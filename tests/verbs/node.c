// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "node.h"

#include <endian.h>
#include <infiniband/efadv.h>
#include <unistd.h>

#define DEFAULT_DEPTH 256
#define DEFAULT_SIZE (4 * MIB)

/* The tests run on later releases of libefa than the one whose header they are built with. */
#define EFA_CAP_RDMA_WRITE 8
#define EFA_QP_UNSOLICITED_WRITE 1
#define EFA_QP_INLINE_WRITE 2
#define EFA_CQ_IN_DMABUF 1
#define FIELD_AFTER(structure, field)                                                              \
	((char *)&(structure) + offsetof(typeof(structure), field) + sizeof((structure).field))

static struct ibv_context *open_named_device(int host, const char *name)
{
	struct ibv_device **list, **device;
	struct ibv_context *context;

	enter_host(host);
	CHECK((list = ibv_get_device_list(NULL)));
	for (device = list; *device && name && strcmp(ibv_get_device_name(*device), name) != 0;)
		device++;
	CHECK(*device);
	context = ibv_open_device(*device);
	CHECK(context);
	ibv_free_device_list(list);
	return context;
}

struct ibv_context *open_device(int host)
{
	return open_named_device(host, NULL);
}

static void query_abilities(struct node *node)
{
	struct efadv_device_attr attr;
	uint16_t long_inline;

	node->native = sefadv_is_supported(node->context->device);
	if (node->native) {
		node->can_write = true;
		node->max_inline = 224;
		node->max_inline_write = 208;
		return;
	}
	OK(efadv_query_device(node->context, &attr, sizeof(attr)));
	memcpy(&long_inline, FIELD_AFTER(attr, inline_buf_size), sizeof(long_inline));
	node->can_write = attr.device_caps & EFA_CAP_RDMA_WRITE;
	node->max_inline = long_inline ?: attr.inline_buf_size;
	node->max_inline_write = node->can_write ? long_inline : 0;
}

static void make_qp(struct node *node)
{
	const struct shape *shape = &node->shape;
	struct sefadv_qp_attr extras = { shape->flags, shape->key_space };
	struct efadv_qp_init_attr srd = { .driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD };
	uint16_t efa_flags =
		(shape->flags & SEFADV_QP_UNSOLICITED_WRITE ? EFA_QP_UNSOLICITED_WRITE : 0) |
		(node->max_inline_write ? EFA_QP_INLINE_WRITE : 0);
	struct ibv_qp_init_attr_ex attr = {
		.send_cq = node->cq,
		.recv_cq = node->cq,
		.cap = { shape->depth, shape->depth, 2, 3, node->max_inline },
		.qp_type = shape->unreliable ? IBV_QPT_UD : IBV_QPT_DRIVER,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = node->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM,
	};

	if (shape->pool_size) {
		extras.pool_lkey = node->mr->lkey;
		extras.pool_addr = (uintptr_t)node->memory;
		extras.pool_size = shape->pool_size;
		extras.overflow_size = shape->overflow_size;
	}
	memcpy(FIELD_AFTER(srd, driver_qp_type), &efa_flags, sizeof(efa_flags));
	if (!shape->unreliable)
		attr.send_ops_flags |= IBV_QP_EX_WITH_RDMA_READ;
	if (!shape->unreliable && node->can_write)
		attr.send_ops_flags |=
			IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	if (node->native)
		node->qp = sefadv_create_qp(node->context, &attr, &extras, sizeof(extras));
	else if (shape->unreliable)
		node->qp = ibv_create_qp_ex(node->context, &attr);
	else
		node->qp = efadv_create_qp_ex(node->context, &attr, &srd, sizeof(srd));
	CHECK(node->qp);
	node->qp_ex = ibv_qp_to_qp_ex(node->qp);
	node_start(node);
}

void node_set_state(struct node *node, enum ibv_qp_state state)
{
	OK(ibv_modify_qp(node->qp, &(struct ibv_qp_attr){ .qp_state = state }, IBV_QP_STATE));
}

void node_start(struct node *node)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT,
				    .qkey = QKEY,
				    .port_num = 1,
				    .rnr_retry = node->shape.rnr_retry - 1 };

	OK(ibv_modify_qp(node->qp, &attr,
			 IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
	node_set_state(node, IBV_QPS_RTR);
	attr.qp_state = IBV_QPS_RTS;
	OK(ibv_modify_qp(node->qp, &attr,
			 IBV_QP_STATE | IBV_QP_SQ_PSN |
				 (node->shape.rnr_retry ? IBV_QP_RNR_RETRY : 0)));
}

struct ibv_cq_ex *create_external_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
				     struct cq_memory memory)
{
	struct {
		uint64_t comp_mask, wc_flags, flags;
		struct cq_memory memory;
	} extras = { .flags = EFA_CQ_IN_DMABUF, .memory = memory };

	return efadv_create_cq(context, attr, (void *)&extras, sizeof(extras));
}

struct node *node_open(struct shape shape)
{
	struct node *node = pages(sizeof(*node));
	struct ibv_cq_init_attr_ex cq = { .wc_flags = IBV_WC_STANDARD_FLAGS };
	struct sefadv_cq_attr extras = { SEFADV_CQ_INLINE_RECV };

	shape.host = shape.host ?: 1;
	shape.depth = shape.depth ?: DEFAULT_DEPTH;
	shape.size = shape.size ?: DEFAULT_SIZE;
	node->shape = shape;
	node->context = open_named_device(shape.host, shape.device);
	query_abilities(node);
	OK(ibv_query_gid(node->context, 1, 0, &node->gid));
	CHECK((node->pd = ibv_alloc_pd(node->context)));
	if (shape.events)
		CHECK((node->channel = ibv_create_comp_channel(node->context)));
	cq.cqe = shape.cq_depth ?: 4 * shape.depth;
	cq.channel = node->channel;
	cq.comp_vector = node->context->num_comp_vectors - 1;
	if (shape.inline_receives)
		node->cq_ex = sefadv_create_cq(node->context, &cq, &extras, sizeof(extras));
	else if (shape.cq_memory.length)
		node->cq_ex = create_external_cq(node->context, &cq, shape.cq_memory);
	else
		node->cq_ex = ibv_create_cq_ex(node->context, &cq);
	CHECK(node->cq_ex);
	node->cq = ibv_cq_ex_to_cq(node->cq_ex);
	node->memory = pages(shape.size);
	CHECK((node->mr = ibv_reg_mr(node->pd, node->memory, shape.size, ALL_ACCESS)));
	make_qp(node);
	return node;
}

struct node *node_clone(const struct node *node)
{
	struct node *clone = pages(sizeof(*clone));

	*clone = *node;
	make_qp(clone);
	return clone;
}

struct ibv_ah *make_ah(struct ibv_pd *pd, union ibv_gid gid)
{
	struct ibv_ah *ah = ibv_create_ah(
		pd, &(struct ibv_ah_attr){ .grh.dgid = gid, .is_global = 1, .port_num = 1 });

	CHECK(ah);
	return ah;
}

void node_aim(struct node *node, const struct node *peer)
{
	node->ah = make_ah(node->pd, peer->gid);
	node->peer_qp = peer->qp->qp_num;
	node->peer_qkey = QKEY;
}

void open_pair(struct node **a, struct node **b, struct shape shape)
{
	*a = node_open(shape);
	shape.host = strcmp(test_argument, "local") ? 2 : 1;
	*b = node_open(shape);
	node_aim(*a, *b);
	node_aim(*b, *a);
}

void build(struct node *node, struct request request)
{
	struct ibv_qp_ex *qp = node->qp_ex;

	qp->wr_id = request.id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	if (request.opcode == IBV_WR_SEND)
		ibv_wr_send(qp);
	else if (request.opcode == IBV_WR_SEND_WITH_IMM)
		ibv_wr_send_imm(qp, htobe32(request.imm));
	else if (request.opcode == IBV_WR_RDMA_READ)
		ibv_wr_rdma_read(qp, request.rkey, (uintptr_t)request.remote);
	else if (request.opcode == IBV_WR_RDMA_WRITE)
		ibv_wr_rdma_write(qp, request.rkey, (uintptr_t)request.remote);
	else
		ibv_wr_rdma_write_imm(qp, request.rkey, (uintptr_t)request.remote,
				      htobe32(request.imm));
	if (request.is_inline)
		ibv_wr_set_inline_data(qp, request.local, request.length);
	else
		ibv_wr_set_sge(qp, request.lkey ?: node->mr->lkey, (uintptr_t)request.local,
			       request.length);
	ibv_wr_set_ud_addr(qp, node->ah, node->peer_qp, node->peer_qkey);
}

void post(struct node *node, struct request request)
{
	ibv_wr_start(node->qp_ex);
	build(node, request);
	OK(ibv_wr_complete(node->qp_ex));
}

void post_send(struct node *node, uint64_t id, size_t offset, uint32_t length)
{
	post(node, (struct request){ IBV_WR_SEND, id, node->memory + offset, length });
}

void post_receive(struct node *node, uint64_t id, size_t offset, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)node->memory + offset, length, node->mr->lkey };
	struct ibv_recv_wr *bad, wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1 };

	OK(ibv_post_recv(node->qp, &wr, &bad));
}

struct ibv_wc next_completion(struct node *node)
{
	struct ibv_wc wc;
	int count;

	UNTIL ((count = ibv_poll_cq(node->cq, 1, &wc)))
		;
	EQUAL(count, 1);
	return wc;
}

void stays_quiet(struct node *node)
{
	struct ibv_wc wc;

	usleep(100000);
	EQUAL(ibv_poll_cq(node->cq, 1, &wc), 0);
}
