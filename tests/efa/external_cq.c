// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* CQs in a dma-buf. libefa has them from rdma-core 59 on. */
#include <exporter.h>
#include <node.h>

#define DEPTH 256
#define OFFSET (8 * KIB)
#define RING_SIZE (DEPTH * sizeof(struct sefa_cqe))

static struct node *open_with_cq_in(struct exported buffer)
{
	return node_open((struct shape){
		.cq_depth = DEPTH,
		.cq_memory = { buffer.bytes + OFFSET, RING_SIZE, OFFSET, buffer.fd } });
}

static void read_a_word(struct node *a, const struct node *b, uint64_t id)
{
	post(a, (struct request){ IBV_WR_RDMA_READ, id, a->memory, 8, .remote = b->memory,
				  b->mr->rkey });
}

TEST(a_cq_in_a_dmabuf_goes_round_with_no_doorbell)
{
	struct exported buffer = export_memfd(MIB, 0, 0);
	struct node *a = open_with_cq_in(buffer), *b = node_open((struct shape){ .host = 2 });

	node_aim(a, b);
	node_aim(b, a);
	for (uint64_t id = 0; id < 3 * DEPTH + 1; id++) {
		read_a_word(a, b, id);
		EQUAL(COMPLETES(a, OK).wr_id, id);
	}
	CHECK(is_zero(buffer.bytes, OFFSET) && !is_zero(buffer.bytes + OFFSET, RING_SIZE));
	CHECK(is_zero(buffer.bytes + OFFSET + RING_SIZE, MIB - OFFSET - RING_SIZE));
	OK(ibv_destroy_qp(a->qp));
	OK(ibv_destroy_cq(a->cq));
}

TEST(a_cq_outlives_the_descriptor_of_its_dmabuf)
{
	struct exported buffer = export_memfd(MIB, 0, 0);
	struct node *a = open_with_cq_in(buffer), *b = node_open((struct shape){ .host = 2 });

	node_aim(a, b);
	node_aim(b, a);
	drop_exported(buffer);
	post_receive(b, 0, 0, 8);
	post_receive(a, 0, 0, 8);
	post_send(a, 0, 0, 8);
	COMPLETES(b, OK);
	post_send(b, 0, 0, 8);
	COMPLETES(b, OK);
}

static int refusal(struct cq_memory memory)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = DEPTH };

	CHECK(!create_external_cq(open_device(1), &attr, memory));
	return errno;
}

TEST(a_cq_needs_enough_of_a_dmabuf)
{
	int fd = export_memfd(MIB, 0, 0).fd;

	EQUAL(refusal((struct cq_memory){ NULL, RING_SIZE - 1, 0, fd }), EINVAL);
	EQUAL(refusal((struct cq_memory){ NULL, RING_SIZE, MIB - PAGE, fd }), EINVAL);
	EQUAL(refusal((struct cq_memory){ NULL, RING_SIZE, 1, fd }), EINVAL);
	EQUAL(refusal((struct cq_memory){ NULL, RING_SIZE, 0, 1000 }), EBADF);
}
