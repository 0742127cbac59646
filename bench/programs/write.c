// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Prints the microseconds that an 8-byte write takes, one at a time, when each
 * takes the next of many QPs, MRs and targets. If THEN is set, that command
 * runs afterwards, with everything still open.
 */
#include "common.h"

#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_QPS 1024
#define MAX_MRS 10000
#define QKEY 1
#define WARM_UP 2000

struct card {
	union ibv_gid gid;
	uint64_t address;
	uint32_t qps[MAX_QPS];
	uint32_t rkeys[MAX_MRS];
};

struct target {
	struct card card;
	struct ibv_ah *ah;
};

static struct ibv_pd *pd;
static struct ibv_cq *cq;
static struct ibv_qp_ex *qps[MAX_QPS];
static uint32_t lkeys[MAX_MRS];
static size_t qp_count, mr_count;
static struct card own;
static uint64_t word;

static void open_device(const char *name)
{
	struct ibv_device **device = ibv_get_device_list(NULL);
	struct ibv_context *context;

	while (device && *device && strcmp(ibv_get_device_name(*device), name) != 0)
		device++;
	if (!device || !*device)
		errx(1, "there is no device %s", name);
	REQUIRE(context = ibv_open_device(*device));
	REQUIRE(!ibv_query_gid(context, 1, 0, &own.gid));
	REQUIRE(pd = ibv_alloc_pd(context));
	REQUIRE(cq = ibv_create_cq(context, 64, NULL, NULL, 0));
}

static struct ibv_qp *make_qp(void)
{
	struct ibv_qp_init_attr_ex init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 8, 1, 1, 1, 0 },
		.qp_type = IBV_QPT_DRIVER,
		.sq_sig_all = 1,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = IBV_QP_EX_WITH_RDMA_WRITE,
	};
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .qkey = QKEY, .port_num = 1 };
	struct ibv_qp *qp = ibv_create_qp_ex(pd->context, &init);

	REQUIRE(qp);
	REQUIRE(!ibv_modify_qp(qp, &attr,
			       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY));
	attr.qp_state = IBV_QPS_RTR;
	REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	attr.qp_state = IBV_QPS_RTS;
	REQUIRE(!ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
	return qp;
}

static void make_objects(void)
{
	for (size_t i = 0; i < qp_count; i++) {
		qps[i] = ibv_qp_to_qp_ex(make_qp());
		own.qps[i] = qps[i]->qp_base.qp_num;
	}
	for (size_t i = 0; i < mr_count; i++) {
		struct ibv_mr *mr = ibv_reg_mr(pd, &word, sizeof(word),
					       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);

		REQUIRE(mr);
		lkeys[i] = mr->lkey;
		own.rkeys[i] = mr->rkey;
	}
	own.address = (uintptr_t)&word;
}

/* Returns the connection. A target needs an AH for its initiator too. */
static int greet(struct target *other, const char *host, const char *port)
{
	struct ibv_ah_attr attr = { .is_global = 1, .port_num = 1 };
	int connection = meet(host, port);
	char ready = 0;

	exchange(connection, &own, &other->card, sizeof(own));
	attr.grh.dgid = other->card.gid;
	REQUIRE(other->ah = ibv_create_ah(pd, &attr));
	exchange(connection, &ready, &ready, 1);
	return connection;
}

static void write_once(const struct target *target, size_t number)
{
	struct ibv_qp_ex *qp = qps[number % qp_count];
	struct ibv_wc wc;

	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_write(qp, target->card.rkeys[number % mr_count], target->card.address);
	ibv_wr_set_sge(qp, lkeys[number % mr_count], own.address, sizeof(word));
	ibv_wr_set_ud_addr(qp, target->ah, target->card.qps[number % qp_count], QKEY);
	REQUIRE(!ibv_wr_complete(qp));
	while (!ibv_poll_cq(cq, 1, &wc))
		;
	if (wc.status)
		errx(1, "a write failed: %s", ibv_wc_status_str(wc.status));
}

static void initiate(size_t count, char **hosts, size_t host_count, const char *port)
{
	struct target *targets = calloc(host_count, sizeof(*targets));
	const char *then = getenv("THEN");
	double began = 0;

	REQUIRE(targets);
	for (size_t i = 0; i < host_count; i++)
		greet(&targets[i], hosts[i], port);
	for (size_t i = 0; i < WARM_UP + count; i++) {
		if (i == WARM_UP)
			began = nanoseconds();
		write_once(&targets[i % host_count], i);
	}
	printf("%.2f\n", (nanoseconds() - began) / 1e3 / (double)count);
	fflush(stdout);
	/* NOLINTNEXTLINE(cert-env33-c): the caller gives a shell command on purpose. */
	REQUIRE(!then || !system(then));
	free(targets);
}

int main(int argc, char **argv)
{
	static struct target initiator;

	if (argc < 5 || argc == 6)
		errx(2, "usage: write-bench DEVICE QPS MRS PORT [COUNT TARGET...]");
	qp_count = positive_number(argv[2]);
	mr_count = positive_number(argv[3]);
	if (qp_count > MAX_QPS || mr_count > MAX_MRS)
		errx(2, "the limits are %d QPs and %d MRs", MAX_QPS, MAX_MRS);
	open_device(argv[1]);
	make_objects();
	if (argc > 5)
		initiate(positive_number(argv[5]), argv + 6, argc - 6, argv[4]);
	else
		REQUIRE(!read(greet(&initiator, NULL, argv[4]), &word, 1));
	return 0;
}
