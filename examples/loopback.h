/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* For the verbs examples: SRD QPs on the first device, which send each other one int at a time. */
#ifndef LOOPBACK_H
#define LOOPBACK_H

#include <infiniband/efadv.h>
#include <stdio.h>
#include <stdlib.h>

#define QKEY 1

#define REQUIRE(condition) ((condition) ? (void)0 : (perror(#condition), exit(2)))

static struct ibv_pd *pd;
static struct ibv_ah *ah;

static void open_device(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_ah_attr self = { .is_global = 1, .port_num = 1 };
	struct ibv_context *context;

	REQUIRE(devices && devices[0]);
	REQUIRE(context = ibv_open_device(devices[0]));
	REQUIRE(pd = ibv_alloc_pd(context));
	REQUIRE(!ibv_query_gid(context, 1, 0, &self.grh.dgid));
	REQUIRE(ah = ibv_create_ah(pd, &self));
}

static struct ibv_qp *make_qp(void)
{
	struct ibv_cq *cq = ibv_create_cq(pd->context, 16, NULL, NULL, 0);
	struct ibv_qp_init_attr shape = { .send_cq = cq,
					  .recv_cq = cq,
					  .cap = { 4, 4, 1, 1, 0 },
					  .qp_type = IBV_QPT_DRIVER,
					  .sq_sig_all = 1 };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .qkey = QKEY, .port_num = 1 };
	struct ibv_qp *qp;

	REQUIRE(cq);
	REQUIRE(qp = efadv_create_driver_qp(pd, &shape, EFADV_QP_DRIVER_TYPE_SRD));
	REQUIRE(!ibv_modify_qp(qp, &attr,
			       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
	attr.qp_state = IBV_QPS_RTR;
	REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	attr.qp_state = IBV_QPS_RTS;
	REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
	return qp;
}

static void receive_into(struct ibv_qp *qp, const struct ibv_mr *mr, int *place)
{
	struct ibv_sge sge = { (uintptr_t)place, sizeof(*place), mr->lkey };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

	REQUIRE(!ibv_post_recv(qp, &wr, &bad));
}

static void send_to(struct ibv_qp *from, const struct ibv_qp *to, const struct ibv_mr *mr,
		    int *place)
{
	struct ibv_sge sge = { (uintptr_t)place, sizeof(*place), mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge,
					.num_sge = 1,
					.opcode = IBV_WR_SEND,
					.wr.ud = { ah, to->qp_num, QKEY } };

	REQUIRE(!ibv_post_send(from, &wr, &bad));
}

static void wait_for(struct ibv_qp *qp)
{
	struct ibv_wc wc;

	while (!ibv_poll_cq(qp->send_cq, 1, &wc))
		;
	REQUIRE(wc.status == IBV_WC_SUCCESS);
}

#endif /* LOOPBACK_H */
