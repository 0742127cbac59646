// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a process can see of the kernel, and cost it or others. verbs/errors.c has the keys. */
#include "bystander.h"
#include "commands.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define GROUP "/sys/fs/cgroup/charged"

static void is_blank(struct ibv_context *context, uint64_t key, size_t size)
{
	void *ring = mmap(NULL, size, PROT_READ, MAP_SHARED, context->cmd_fd, (off_t)key);

	CHECK(ring != MAP_FAILED && is_zero(ring, size));
	OK(munmap(ring, size));
}

static uint32_t run_over_ones(struct ibv_context *context, struct command *command)
{
	memset(command->response, 0xff, sizeof(command->response));
	OK(execute(context, command));
	return command->handle;
}

TEST(rings_and_responses_hold_no_kernel_memory)
{
	struct qp_shape shape = { .depth = 1, .wqe_size = SEFA_WQE_MIN_SIZE };
	struct node *node = node_open((struct shape){ 0 });
	struct ibv_context *context = node->context;
	struct sefa_create_cq_resp *cq;
	struct sefa_create_qp_resp *qp;
	struct command command;

	/* So that the pages that the kernel hands out next are dirty. */
	OK(munmap(memset(pages(16 * MIB), 0xa5, 16 * MIB), 16 * MIB));
	alloc_pd(&command);
	shape.pd = run_over_ones(context, &command);
	CHECK(is_zero(command.response + sizeof(shape.pd), sizeof(struct sefa_alloc_pd_resp)));
	create_ah(&command, shape.pd, node->gid);
	run_over_ones(context, &command);
	command.ah.driver.comp_mask &= ~SEFA_CREATE_AH_RESP_LOCAL;
	CHECK(is_zero(&command.ah.driver, sizeof(command.ah.driver)));

	create_cq(&command, 2, sizeof(struct sefa_cqe), -1);
	shape.send_cq = shape.recv_cq = run_over_ones(context, &command);
	cq = &command.cq.driver;
	is_blank(context, cq->ring_key, PAGE);
	is_blank(context, cq->doorbell_key, PAGE);
	cq->comp_mask &= ~SEFA_CREATE_CQ_RESP_DOORBELL;
	cq->ring_key = cq->ring_size = cq->doorbell_key = 0;
	CHECK(is_zero(cq, sizeof(*cq)));

	create_qp(&command, context, &shape);
	run_over_ones(context, &command);
	qp = &command.qp.driver;
	is_blank(context, qp->sq_ring_key, PAGE);
	is_blank(context, qp->sq_doorbell_key, PAGE);
	is_blank(context, qp->rq_ring_key, PAGE);
	is_blank(context, qp->rq_doorbell_key, PAGE);
	qp->sq_ring_key = qp->sq_doorbell_key = qp->rq_ring_key = qp->rq_doorbell_key = 0;
	qp->rq_ring_size = 0;
	CHECK(is_zero(qp, sizeof(*qp)));
}

TEST(a_ring_cannot_be_mapped_through_another_context)
{
	struct ibv_context *own = open_device(1), *other = open_device(1);
	struct command command;

	create_cq(&command, 2, sizeof(struct sefa_cqe), -1);
	OK(execute(own, &command));
	CHECK(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, other->cmd_fd,
		   (off_t)command.cq.driver.ring_key) == MAP_FAILED);
	is_blank(own, command.cq.driver.ring_key, PAGE);
}

static size_t kernel_bytes(void)
{
	return read_number(GROUP "/memory.stat", "kernel");
}

TEST(kernel_memory_is_charged_to_the_process)
{
	enum {
		DEPTH = 4096,
		QPS = 4
	};
	struct node *a, *b;
	size_t before;

	on_host(1,
		"mount -t cgroup2 none /sys/fs/cgroup; mkdir -p " GROUP ";"
		"echo +memory >/sys/fs/cgroup/cgroup.subtree_control; echo %d >" GROUP
		"/cgroup.procs",
		getpid());
	open_pair(&a, &b, (struct shape){ .depth = DEPTH, .cq_depth = 2 });
	enter_host(1);
	before = kernel_bytes();
	for (int i = 0; i < QPS; i++)
		node_clone(a);
	/* The ring, and the NIC's copy of it with each request's state. */
	CHECK(kernel_bytes() - before >= (size_t)QPS * DEPTH * (2 * SEFA_WQE_MIN_SIZE + 200));

	/* Completions that a full CQ holds back are made in softirq, on a peer's word. */
	before = kernel_bytes();
	for (int i = 0; i < DEPTH; i++) {
		post_receive(b, 0, 0, 8);
		post_send(a, 0, 0, 8);
		COMPLETES(a, OK);
	}
	UNTIL (kernel_bytes() >= before + (size_t)DEPTH * 100)
		usleep(100000);
}

/* The link needs a quarter of a minute for one QP's reads, and the other must not wait for them. */
TEST(a_busy_qp_starves_no_other)
{
	struct node *a, *b, *hog, *source;
	struct ibv_wc wc;
	int done = 0;

	open_pair(&a, &b, (struct shape){ 0 });
	open_pair(&hog, &source, (struct shape){ 0 });
	on_host(0, "tc qdisc replace dev host1-0 root netem rate 100mbit");
	for (int i = 0; i < 50; i++)
		post(hog, (struct request){ IBV_WR_RDMA_READ, 0, hog->memory, 4 * MIB, 0, false,
					    source->memory, source->mr->rkey });
	for (int i = 0; i < 5; i++)
		checked_round(a, b);
	for (; ibv_poll_cq(hog->cq, 1, &wc); done++)
		OK(wc.status);
	CHECK(done < 25);
}
