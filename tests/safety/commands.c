// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "commands.h"

#include <infiniband/sefadv.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void append(struct command *command, const void *bytes, size_t size)
{
	memcpy((char *)command + command->size, bytes, size);
	command->size += size;
	command->header.in_words = command->size / 4;
}

#define APPEND(command, type, ...) append(command, &(type){ __VA_ARGS__ }, sizeof(type))
#define RESPONSE(command) .response = (uintptr_t)(command)->response

static void begin(struct command *command, uint32_t number, size_t response_size)
{
	command->header = (struct ib_uverbs_cmd_hdr){ number, 0, response_size / 4 };
	command->size = sizeof(command->header);
}

void alloc_pd(struct command *command)
{
	begin(command, IB_USER_VERBS_CMD_ALLOC_PD,
	      sizeof(struct ib_uverbs_alloc_pd_resp) + sizeof(struct sefa_alloc_pd_resp));
	APPEND(command, struct ib_uverbs_alloc_pd, RESPONSE(command));
}

void reg_mr(struct command *command, uint32_t pd, void *start, size_t length, int access)
{
	begin(command, IB_USER_VERBS_CMD_REG_MR, sizeof(command->mr));
	APPEND(command, struct ib_uverbs_reg_mr, RESPONSE(command), .start = (uintptr_t)start,
	       .length = length, .hca_va = (uintptr_t)start, .pd_handle = pd,
	       .access_flags = access);
	APPEND(command, struct sefa_reg_mr_cmd, 0);
}

void create_cq(struct command *command, uint32_t depth, uint32_t entry_size, int channel)
{
	begin(command, IB_USER_VERBS_CMD_CREATE_CQ, sizeof(command->cq));
	APPEND(command, struct ib_uverbs_create_cq, RESPONSE(command), .cqe = depth,
	       .comp_channel = channel);
	APPEND(command, struct sefa_create_cq_cmd, .entry_size = entry_size, .num_sub_cqs = 1,
	       .flags = channel < 0 ? 0 : SEFA_CREATE_CQ_CHANNEL);
}

void create_qp(struct command *command, struct ibv_context *context, const struct qp_shape *shape)
{
	uint32_t rq_size = shape->depth * sizeof(struct sefa_recv_desc);
	uint32_t sq_size = shape->depth * shape->wqe_size;

	begin(command, IB_USER_VERBS_CMD_CREATE_QP, sizeof(command->qp));
	APPEND(command, struct ib_uverbs_create_qp, RESPONSE(command), .pd_handle = shape->pd,
	       .send_cq_handle = shape->send_cq, .recv_cq_handle = shape->recv_cq,
	       .max_send_wr = shape->depth, .max_recv_wr = shape->depth, .max_send_sge = 1,
	       .max_recv_sge = 1, .qp_type = shape->unreliable ? IBV_QPT_UD : IBV_QPT_DRIVER);
	if (sefadv_is_supported(context->device))
		APPEND(command, struct sefa_create_qp_cmd, .rq_ring_size = rq_size,
		       .sq_ring_size = sq_size, .flags = shape->flags);
	else
		APPEND(command, struct sefa_efa_create_qp_cmd, .rq_ring_size = rq_size,
		       .sq_ring_size = sq_size, .flags = shape->flags);
}

void create_ah(struct command *command, uint32_t pd, union ibv_gid gid)
{
	struct ib_uverbs_create_ah request = { RESPONSE(command), .pd_handle = pd,
					       .attr = { .is_global = 1, .port_num = 1 } };

	memcpy(request.attr.grh.dgid, gid.raw, sizeof(gid.raw));
	begin(command, IB_USER_VERBS_CMD_CREATE_AH, sizeof(command->ah));
	append(command, &request, sizeof(request));
}

void modify_qp(struct command *command, uint32_t qp, enum ibv_qp_state state, int rnr_retry)
{
	uint32_t mask = IBV_QP_STATE;

	if (state == IBV_QPS_INIT)
		mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
	if (state == IBV_QPS_RTS)
		mask |= IBV_QP_SQ_PSN | (rnr_retry < 0 ? 0 : IBV_QP_RNR_RETRY);
	begin(command, IB_USER_VERBS_CMD_MODIFY_QP, 0);
	APPEND(command, struct ib_uverbs_modify_qp, .qp_handle = qp, .attr_mask = mask,
	       .qkey = RAW_QKEY, .qp_state = state, .port_num = 1, .rnr_retry = rnr_retry);
}

void on_handle(struct command *command, uint32_t number, uint32_t handle)
{
	bool responds = number != IB_USER_VERBS_CMD_DEALLOC_PD &&
			number != IB_USER_VERBS_CMD_DEREG_MR &&
			number != IB_USER_VERBS_CMD_DESTROY_AH;

	begin(command, number, responds ? sizeof(command->response) : 0);
	if (responds)
		APPEND(command, uint64_t, (uintptr_t)command->response);
	APPEND(command, uint64_t, handle);
}

int execute(struct ibv_context *context, const struct command *command)
{
	return write(context->cmd_fd, command, command->size) < 0 ? errno : 0;
}

int kick(struct ibv_context *context, uint32_t qp)
{
	struct ib_uverbs_ioctl_hdr header = { sizeof(header) + sizeof(struct ib_uverbs_attr),
					      UVERBS_OBJECT_QP, SEFA_METHOD_QP_KICK, 1 };
	struct ib_uverbs_attr handle = { .attr_id = SEFA_ATTR_KICK_QP_HANDLE, .data = qp };
	char call[sizeof(header) + sizeof(handle)];

	memcpy(mempcpy(call, &header, sizeof(header)), &handle, sizeof(handle));
	return ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, call) ? errno : 0;
}
