// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * An EFA program with an ordering bug: it sends some data and then a flag, and
 * takes the flag's arrival to mean that the data is there. SRD promises no order.
 *
 *	sefa-run --type efa             -- data-then-flag        passes, by luck
 *	sefa-run --type efa --shuffle 1 -- data-then-flag        fails
 *	sefa-run --type efa --shuffle 1 -- data-then-flag --fix  passes
 *
 * To stay short, it is one process with a QP for each of the three parts.
 */
#include <infiniband/efadv.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROUNDS 100
#define QKEY 1

#define REQUIRE(condition) ((condition) ? (void)0 : (perror(#condition), exit(2)))

static struct {
	int sent, data, flag;
} memory;

static struct ibv_pd *pd;
static struct ibv_mr *mr;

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

static void receive_into(struct ibv_qp *qp, int *place)
{
	struct ibv_sge sge = { (uintptr_t)place, sizeof(*place), mr->lkey };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

	REQUIRE(!ibv_post_recv(qp, &wr, &bad));
}

static void send_to(struct ibv_qp *from, struct ibv_ah *ah, const struct ibv_qp *to)
{
	struct ibv_sge sge = { (uintptr_t)&memory.sent, sizeof(memory.sent), mr->lkey };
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

int main(int argc, char **argv)
{
	bool fixed = argc > 1 && !strcmp(argv[1], "--fix");
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_ah_attr self = { .is_global = 1, .port_num = 1 };
	struct ibv_qp *sender, *data, *flag;
	struct ibv_context *context;
	struct ibv_ah *ah;

	REQUIRE(devices && devices[0]);
	REQUIRE(context = ibv_open_device(devices[0]));
	REQUIRE(pd = ibv_alloc_pd(context));
	REQUIRE(mr = ibv_reg_mr(pd, &memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE));
	REQUIRE(!ibv_query_gid(context, 1, 0, &self.grh.dgid));
	REQUIRE(ah = ibv_create_ah(pd, &self));
	sender = make_qp();
	data = make_qp();
	flag = make_qp();

	for (memory.sent = 1; memory.sent <= ROUNDS; memory.sent++) {
		receive_into(data, &memory.data);
		receive_into(flag, &memory.flag);

		send_to(sender, ah, data);
		/* The cure: a completed send has been placed, so only then raise the flag. */
		if (fixed)
			wait_for(sender);
		send_to(sender, ah, flag);

		wait_for(flag);
		if (memory.data != memory.flag) {
			printf("round %d: the flag came before its data\n", memory.sent);
			return 1;
		}
		wait_for(data);
		wait_for(sender);
		if (!fixed)
			wait_for(sender);
	}
	printf("%d rounds, and the data was always there\n", ROUNDS);
	return 0;
}
