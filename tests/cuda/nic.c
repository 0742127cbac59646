// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* NICs and device memory. The test's argument says how it is registered: "dma-buf" or "address". */
#include <node.h>
#include <stdlib.h>
#include <unistd.h>

#include "gpu.h"

#define SIZE (64 * KIB + 5)

static bool by_address(void)
{
	return !strcmp(test_argument, "address");
}

/* NULL if CUDA or the device refuses. */
static struct ibv_mr *register_on(struct node *node, char *memory, size_t size)
{
	size_t offset = ADDRESS(memory) % PAGE;
	struct ibv_mr *mr;
	int fd;

	if (by_address())
		return ibv_reg_mr(node->pd, memory, size, ALL_ACCESS);
	if (export_range(&fd, memory - offset, (offset + size + PAGE - 1) / PAGE * PAGE))
		return NULL;
	mr = ibv_reg_dmabuf_mr(node->pd, offset, size, ADDRESS(memory), fd, ALL_ACCESS);
	close(fd);
	return mr;
}

/* Has a read b's memory into its own buffer. */
static void post_read(struct node *a, char *memory, const struct ibv_mr *mr, uint32_t length)
{
	post(a, (struct request){ .opcode = IBV_WR_RDMA_READ,
				  .local = a->memory,
				  .length = length,
				  .remote = memory,
				  .rkey = mr->rkey });
}

static void check_readable(char *memory)
{
	struct node *a, *b;
	struct ibv_mr *mr;

	open_pair(&a, &b, (struct shape){ .size = 2 * SIZE });
	CHECK((mr = register_on(b, memory, SIZE)));
	gpu_fill(memory, SIZE, 1);
	post_read(a, memory, mr, SIZE);
	COMPLETES(a, OK);
	CHECK(holds(a->memory, SIZE, 1));
}

TEST(data_moves_from_gpu_to_gpu)
{
	/* One is part of a large allocation, and the other shares a block. */
	char *from = gpu_memory(3 * MIB) + GPU_PAGE - 99, *neighbour = gpu_memory(1),
	     *to = gpu_memory(SIZE);
	struct ibv_mr *source, *target;
	struct ibv_recv_wr *bad;
	struct node *a, *b;
	struct ibv_sge sge;

	open_pair(&a, &b, (struct shape){ 0 });
	CHECK((source = register_on(a, from, SIZE)) && (target = register_on(b, to, SIZE)));
	gpu_fill(neighbour, 1, 9);

	gpu_fill(from, MAX_SEND, 1);
	sge = (struct ibv_sge){ ADDRESS(to), MAX_SEND, target->lkey };
	OK(ibv_post_recv(b->qp, &(struct ibv_recv_wr){ .sg_list = &sge, .num_sge = 1 }, &bad));
	post(a, (struct request){ .opcode = IBV_WR_SEND,
				  .local = from,
				  .length = MAX_SEND,
				  .lkey = source->lkey });
	COMPLETES(a, OK);
	COMPLETES(b, OK);
	OK(cudaDeviceFlushGPUDirectRDMAWrites(CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
					      CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER));
	CHECK(gpu_holds(to, MAX_SEND, 1));

	gpu_fill(from, SIZE, 2);
	post(b, (struct request){ .opcode = IBV_WR_RDMA_READ,
				  .local = to,
				  .length = SIZE,
				  .lkey = target->lkey,
				  .remote = from,
				  .rkey = source->rkey });
	COMPLETES(b, OK);
	CHECK(gpu_holds(to, SIZE, 2));

	if (a->can_write) {
		gpu_fill(from, SIZE, 3);
		post(a, (struct request){ .opcode = IBV_WR_RDMA_WRITE,
					  .local = from,
					  .length = SIZE,
					  .lkey = source->lkey,
					  .remote = to,
					  .rkey = target->rkey });
		COMPLETES(a, OK);
		CHECK(gpu_holds(to, SIZE, 3));
	}
	CHECK(gpu_holds(neighbour, 1, 9) && is_out_of_reach(to));
}

TEST(unregistered_memory_fails)
{
	char *registered = gpu_memory(512), *forgotten = gpu_memory(512);
	struct node *a, *b;
	struct ibv_mr *mr;

	open_pair(&a, &b, (struct shape){ 0 });
	CHECK((mr = register_on(b, registered, 512)));
	gpu_fill(forgotten, 512, 1);
	post_read(a, forgotten, mr, 512);
	COMPLETES(a, REMOTE_BAD_KEY);
	CHECK(is_zero(a->memory, 512));
	post(b,
	     (struct request){
		     .opcode = IBV_WR_SEND, .local = forgotten, .length = 512, .lkey = mr->lkey });
	COMPLETES(b, LOCAL_BAD_KEY);
}

/* A dma-buf keeps the old memory. A region by address is revoked, as by nvidia-peermem. */
TEST(a_region_does_not_follow_a_reused_address)
{
	char *memory = gpu_memory(GPU_PAGE), *fresh;
	struct node *a, *b;
	struct ibv_mr *mr;

	open_pair(&a, &b, (struct shape){ 0 });
	CHECK((mr = register_on(b, memory, PAGE)));
	gpu_fill(memory, PAGE, 1);
	OK(cudaFree(memory));
	fresh = gpu_memory(GPU_PAGE);
	gpu_fill(fresh, PAGE, 2);
	post_read(a, memory, mr, PAGE);
	if (by_address()) {
		COMPLETES(a, REMOTE_BAD_KEY);
	} else {
		COMPLETES(a, OK);
		CHECK(holds(a->memory, PAGE, 1));
	}
	OK(ibv_dereg_mr(mr));
	CHECK(gpu_holds(fresh, PAGE, 2));
}

TEST(mapped_memory_must_be_rdma_capable)
{
	char *memory = mapped_memory(2, true);

	/* Only a dma-buf can span two mappings. */
	check_readable(by_address() ? memory + 1 : memory + GPU_PAGE - 99);
	CHECK(!register_on(node_open((struct shape){ 0 }), mapped_memory(1, false), SIZE));
}

TEST(another_process_s_memory_can_be_registered)
{
	struct child exporter = start_child(export_and_wait);
	cudaIpcMemHandle_t handle;
	void *memory;

	hear(exporter.socket, &handle, sizeof(handle));
	OK(open_handle(&memory, handle));
	check_readable(memory);
	finish_child(exporter);
}

TEST(without_gpudirect_it_cannot_be_registered)
{
	OK(setenv("SEFA_GPU_DIRECT", "0", 1));
	CHECK(!register_on(node_open((struct shape){ 0 }), gpu_memory(SIZE), SIZE));
}
