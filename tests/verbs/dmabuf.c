// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Regions in dma-bufs, and in memory that stands for a GPU's, on both link types. */
#include "exporter.h"
#include "node.h"

#include <linux/dma-buf.h>
#include <sefa/abi.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIZE MIB
/* A region that starts and ends inside pages, at an address where the process has nothing. */
#define OFFSET (3 * PAGE + 77)
#define LENGTH (SIZE - OFFSET - 5)
#define ADDRESS ((char *)0x123400000000 + 77)

static struct ibv_mr *register_part(struct node *node, int fd)
{
	return ibv_reg_dmabuf_mr(node->pd, OFFSET, LENGTH, (uintptr_t)ADDRESS, fd, ALL_ACCESS);
}

static void read_from(struct node *node, const struct ibv_mr *mr, char *address, uint32_t length)
{
	post(node, (struct request){ IBV_WR_RDMA_READ, 0, node->memory, length, 0, false, address,
				     mr->rkey });
}

/* b's region is the source and the destination of each kind of transfer. bytes shows it. */
static void use_region(struct node *a, struct node *b, struct ibv_mr *mr, char *address,
		       char *bytes)
{
	struct ibv_sge sge = { (uintptr_t)address + 4000, MAX_SEND, mr->lkey };
	struct ibv_recv_wr *bad, receive = { .sg_list = &sge, .num_sge = 1 };

	fill(bytes, LENGTH, 1);
	read_from(a, mr, address, LENGTH);
	COMPLETES(a, OK);
	CHECK(holds(a->memory, LENGTH, 1));

	fill(a->memory, LENGTH, 2);
	post(b, (struct request){ IBV_WR_RDMA_READ, 0, address, LENGTH, mr->lkey, false, a->memory,
				  a->mr->rkey });
	COMPLETES(b, OK);
	CHECK(holds(bytes, LENGTH, 2));

	fill(a->memory, MAX_SEND, 3);
	OK(ibv_post_recv(b->qp, &receive, &bad));
	post_send(a, 0, 0, MAX_SEND);
	COMPLETES(a, OK);
	COMPLETES(b, OK);
	CHECK(holds(bytes + 4000, MAX_SEND, 3));

	post_receive(a, 0, SIZE, MAX_SEND);
	post(b, (struct request){ IBV_WR_SEND, 0, address + 4000, MAX_SEND, mr->lkey });
	COMPLETES(b, OK);
	COMPLETES(a, OK);
	CHECK(holds(a->memory + SIZE, MAX_SEND, 3));

	if (a->can_write) {
		fill(a->memory, LENGTH, 4);
		post(a, (struct request){ IBV_WR_RDMA_WRITE, 0, a->memory, LENGTH, 0, false,
					  address, mr->rkey });
		COMPLETES(a, OK);
		CHECK(holds(bytes, LENGTH, 4));
	}
	read_from(a, mr, address + 1, LENGTH);
	COMPLETES(a, REMOTE_BAD_KEY);
}

static void use_buffer(struct exported buffer)
{
	struct node *a, *b;
	struct ibv_mr *mr;

	open_pair(&a, &b, (struct shape){ 0 });
	limit_memlock(0);
	CHECK((mr = register_part(b, buffer.fd)));
	use_region(a, b, mr, ADDRESS, buffer.bytes + OFFSET);
	CHECK(is_zero(buffer.bytes, OFFSET) && is_zero(buffer.bytes + OFFSET + LENGTH, 5));
	OK(ibv_dereg_mr(mr));
}

TEST(a_region_in_a_memfd)
{
	use_buffer(export_memfd(SIZE, 0, 0));
}

TEST(a_region_in_the_system_heap)
{
	use_buffer(export_from_heap(SIZE));
}

TEST(a_region_in_the_middle_of_a_huge_page)
{
	struct exported buffer;

	on_host(1, "echo 1 > /proc/sys/vm/nr_hugepages");
	buffer = export_memfd(SIZE, MFD_HUGETLB, 5 * PAGE);
	on_host(1, "echo 0 > /proc/sys/vm/nr_hugepages");
	use_buffer(buffer);
}

static void expect_buffers(int count)
{
	on_host(1,
		"for try in $(seq 100); do "
		"grep -q '^Total %d objects' /sys/kernel/debug/dma_buf/bufinfo && exit; sleep 0.1; "
		"done; exit 1",
		count);
}

TEST(regions_keep_their_buffer_until_the_last_has_gone)
{
	struct exported buffer = export_memfd(SIZE, 0, 0);
	struct ibv_mr *first, *second;
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	fill(buffer.bytes + OFFSET, LENGTH, 1);
	CHECK((first = register_part(a, buffer.fd)));
	CHECK((second = register_part(b, buffer.fd)));
	drop_exported(buffer);
	OK(ibv_dereg_mr(first));
	expect_buffers(1);
	read_from(a, second, ADDRESS, LENGTH);
	COMPLETES(a, OK);
	CHECK(holds(a->memory, LENGTH, 1));
	OK(ibv_dereg_mr(second));
	expect_buffers(0);
}

struct owner {
	union ibv_gid gid;
	uint32_t qp_num;
	struct ibv_mr mr;
};

static void own_a_buffer(const struct node *reader, int pipe)
{
	struct exported buffer = export_memfd(SIZE, 0, 0);
	struct node *node = node_open((struct shape){ .host = 2 });
	struct owner owner = { node->gid, node->qp->qp_num, *register_part(node, buffer.fd) };

	make_ah(node->pd, reader->gid);
	fill(buffer.bytes + OFFSET, LENGTH, 1);
	EQUAL(write(pipe, &owner, sizeof(owner)), sizeof(owner));
	pause();
}

TEST(the_owner_of_a_buffer_is_killed_while_it_is_read)
{
	struct node *a = node_open((struct shape){ 0 });
	struct owner owner;
	struct ibv_wc wc;
	int ends[2];
	pid_t child;

	OK(pipe(ends));
	child = fork();
	if (!child)
		own_a_buffer(a, ends[1]);
	OK(close(ends[1]));
	EQUAL(read(ends[0], &owner, sizeof(owner)), sizeof(owner));
	a->ah = make_ah(a->pd, owner.gid);
	a->peer_qp = owner.qp_num;
	a->peer_qkey = QKEY;
	for (int i = 0; i < 8; i++)
		read_from(a, &owner.mr, ADDRESS, LENGTH);
	COMPLETES(a, OK);
	OK(kill(child, SIGKILL));
	UNTIL ((wc = next_completion(a)).status != IBV_WC_SUCCESS)
		read_from(a, &owner.mr, ADDRESS, LENGTH);
	/* The owner's AH, MR and QP go one after another, and a read may arrive between them. */
	if (wc.vendor_err != SEFA_STATUS_REMOTE_BAD_KEY &&
	    wc.vendor_err != SEFA_STATUS_REMOTE_BAD_QP)
		EQUAL(wc.vendor_err, SEFA_STATUS_REMOTE_NO_AH);
	CHECK(holds(a->memory, LENGTH, 1));
	EQUAL(waitpid(child, NULL, 0), child);
	expect_buffers(0);
}

#define REFUSED(call, error) (CHECK(!(call)), EQUAL(errno, error))

TEST(bad_buffers_are_refused)
{
	struct node *node = node_open((struct shape){ 0 });
	int fd = export_memfd(SIZE, 0, 0).fd;

	REFUSED(register_part(node, -1), EBADF);
	REFUSED(register_part(node, memfd_create("plain", 0)), EINVAL);
	REFUSED(ibv_reg_dmabuf_mr(node->pd, 0, 0, 0, fd, 0), EINVAL);
	REFUSED(ibv_reg_dmabuf_mr(node->pd, 1, SIZE, 1, fd, 0), EINVAL);
	REFUSED(ibv_reg_dmabuf_mr(node->pd, -PAGE, 2 * PAGE, 0, fd, 0), EINVAL);
	REFUSED(ibv_reg_dmabuf_mr(node->pd, 1, 8, 2, fd, 0), EINVAL);
}

/* Out of the CPU's reach. Its first page is left out, so that the mapping has an offset. */
static char *map_as_a_gpu_does(struct exported buffer, const char *name)
{
	char *address = mmap(NULL, SIZE, PROT_NONE, MAP_SHARED, buffer.fd, 0);

	CHECK(address != MAP_FAILED);
	OK(munmap(address, PAGE));
	OK(ioctl(buffer.fd, DMA_BUF_SET_NAME, name));
	return address;
}

TEST(gpu_memory_is_registered_by_address_until_it_is_freed)
{
	struct exported buffer = export_memfd(SIZE, 0, 0);
	char *gpu = map_as_a_gpu_does(buffer, SEFA_GPU_DMABUF_NAME);
	struct node *a, *b;
	struct ibv_mr *mr;

	open_pair(&a, &b, (struct shape){ 0 });
	limit_memlock(0);
	OK(madvise(gpu + 9 * PAGE, PAGE, MADV_DONTFORK));
	CHECK((mr = ibv_reg_mr(b->pd, gpu + OFFSET, LENGTH, ALL_ACCESS)));
	use_region(a, b, mr, gpu + OFFSET, buffer.bytes + OFFSET);
	OK(munmap(gpu + PAGE, SIZE - PAGE));
	read_from(a, mr, gpu + OFFSET, 8);
	COMPLETES(a, REMOTE_BAD_KEY);
}

TEST(other_inaccessible_memory_is_refused)
{
	struct exported buffer = export_memfd(SIZE, 0, 0);
	struct node *node = node_open((struct shape){ 0 });
	char *gpu = map_as_a_gpu_does(buffer, SEFA_GPU_DMABUF_NAME);
	char *other = map_as_a_gpu_does(export_memfd(SIZE, 0, 0), "other");
	char *nothing = mmap(NULL, SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REFUSED(ibv_reg_mr(node->pd, nothing, PAGE, 0), EFAULT);
	REFUSED(ibv_reg_mr(node->pd, other + PAGE, PAGE, 0), EFAULT);
	REFUSED(ibv_reg_mr(node->pd, gpu + PAGE, SIZE, 0), EFAULT);
	/* The same buffer, but not its next page. */
	CHECK(mmap(gpu + 2 * PAGE, PAGE, PROT_NONE, MAP_SHARED | MAP_FIXED, buffer.fd, 0) !=
	      MAP_FAILED);
	REFUSED(ibv_reg_mr(node->pd, gpu + PAGE, PAGE + 1, 0), EFAULT);
	CHECK(ibv_reg_mr(node->pd, gpu + PAGE, PAGE, 0));
	node_aim(node, node);
	post_receive(node, 0, 0, 8);
	post(node, (struct request){ IBV_WR_SEND, 0, gpu + PAGE, 8, SEFADV_LKEY_UNREGISTERED });
	CHECK(next_completion(node).status != IBV_WC_SUCCESS);
}

TEST(native_a_buffer_answers_to_an_application_key)
{
	struct exported buffer = export_memfd(SIZE, 0, 0);
	struct sefadv_mr_attr attr = { .flags = SEFADV_MR_DMABUF | SEFADV_MR_APP_KEY,
				       .app_key = 42,
				       .dmabuf_offset = OFFSET,
				       .dmabuf_fd = buffer.fd };
	struct node *a, *b;
	struct ibv_mr *mr;

	open_pair(&a, &b, (struct shape){ 0 });
	CHECK((mr = sefadv_reg_mr(b->pd, ADDRESS, LENGTH, ALL_ACCESS, &attr, sizeof(attr))));
	use_region(a, b, mr, ADDRESS, buffer.bytes + OFFSET);
	fill(buffer.bytes + OFFSET + 9, PAGE, 7);
	ibv_wr_start(a->qp_ex);
	build(a, (struct request){ IBV_WR_RDMA_READ, 0, a->memory, PAGE, 0, false, (void *)9 });
	sefadv_wr_set_app_key(a->qp_ex, attr.app_key);
	OK(ibv_wr_complete(a->qp_ex));
	COMPLETES(a, OK);
	CHECK(holds(a->memory, PAGE, 7));
	attr.flags = SEFADV_MR_DMABUF | SEFADV_MR_UNTIL_UNMAPPED;
	REFUSED(sefadv_reg_mr(b->pd, ADDRESS, LENGTH, ALL_ACCESS, &attr, sizeof(attr)), EINVAL);
}
