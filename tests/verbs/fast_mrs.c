// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* sefadv_fast_reg and sefadv_invalidate. */
#include "node.h"

#include <sys/mman.h>

#define COOKIE 0xc00c1e

static struct node *a, *b;

static struct sefadv_fast_mr fast_reg(struct node *node, void *bytes, size_t size)
{
	struct sefadv_fast_mr mr;

	OK(sefadv_fast_reg(node->qp, bytes, size, COOKIE, &mr));
	return mr;
}

static void aim_at(struct sefadv_fast_mr mr, enum ibv_wr_opcode opcode, size_t offset, size_t size)
{
	post(a, (struct request){ opcode, 0, a->memory, size, 0, false,
				  (void *)(uintptr_t)(mr.iova + offset), mr.rkey });
}

static bool was_used(struct sefadv_fast_mr mr)
{
	bool used;

	OK(sefadv_invalidate(b->qp, mr.rkey, &used));
	return used;
}

TEST(a_fast_mr_takes_writes_until_it_is_invalidated)
{
	char *buffer = pages(MIB + PAGE);
	struct sefadv_fast_mr mr;
	long pinned;

	open_pair(&a, &b, (struct shape){ .flags = SEFADV_QP_UNSOLICITED_WRITE });
	pinned = process_status("VmPin");
	mr = fast_reg(b, buffer + 5, MIB);
	EQUAL(process_status("VmPin") - pinned, (MIB + PAGE) / KIB);
	fill(a->memory, MIB, 1);
	aim_at(mr, IBV_WR_RDMA_WRITE_WITH_IMM, 0, MIB);
	COMPLETES(a, OK);
	UNTIL (!ibv_start_poll(b->cq_ex, &(struct ibv_poll_cq_attr){ 0 }))
		continue;
	EQUAL(sefadv_wc_read_mr_cookie(b->cq_ex), COOKIE);
	ibv_end_poll(b->cq_ex);
	CHECK(was_used(mr));
	EQUAL(process_status("VmPin"), pinned);

	fill(a->memory, MIB, 2);
	aim_at(mr, IBV_WR_RDMA_WRITE, 0, MIB);
	COMPLETES(a, REMOTE_BAD_KEY);
	CHECK(is_zero(buffer, 5) && holds(buffer + 5, MIB, 1) &&
	      is_zero(buffer + 5 + MIB, PAGE - 5));
	EQUAL(sefadv_invalidate(b->qp, mr.rkey, NULL), ENOENT);
}

TEST(a_fast_mr_allows_nothing_but_writes_within_it)
{
	char *buffer = pages(PAGE);
	struct sefadv_fast_mr mr;

	open_pair(&a, &b, (struct shape){ 0 });
	mr = fast_reg(b, buffer + 100, 100);
	fill(a->memory, PAGE, 1);
	aim_at(mr, IBV_WR_RDMA_READ, 0, 100);
	COMPLETES(a, REMOTE_BAD_KEY);
	aim_at(mr, IBV_WR_RDMA_WRITE, 1, 100);
	COMPLETES(a, REMOTE_BAD_KEY);
	aim_at(mr, IBV_WR_RDMA_WRITE, -1, 2);
	COMPLETES(a, REMOTE_BAD_KEY);
	aim_at((struct sefadv_fast_mr){ (uintptr_t)buffer + 100, mr.rkey }, IBV_WR_RDMA_WRITE, 0,
	       1);
	COMPLETES(a, REMOTE_BAD_KEY);
	CHECK(!was_used(mr));
	CHECK(is_zero(buffer, PAGE));
}

TEST(a_fast_mr_belongs_to_its_qp)
{
	char *buffer = pages(PAGE);
	struct sefadv_fast_mr mr;
	struct node *other;
	long pinned;

	open_pair(&a, &b, (struct shape){ 0 });
	other = node_clone(b);
	pinned = process_status("VmPin");
	mr = fast_reg(other, buffer, PAGE);
	EQUAL(sefadv_invalidate(b->qp, mr.rkey, NULL), ENOENT);
	EQUAL(sefadv_invalidate(b->qp, b->mr->rkey, NULL), ENOENT);
	aim_at(mr, IBV_WR_RDMA_WRITE, 0, 8);
	COMPLETES(a, OK);
	OK(ibv_destroy_qp(other->qp));
	EQUAL(process_status("VmPin"), pinned);
	aim_at(mr, IBV_WR_RDMA_WRITE, 0, 8);
	COMPLETES(a, REMOTE_BAD_KEY);
}

TEST(a_fast_mr_needs_memory_that_can_be_pinned)
{
	char *buffer = pages(MIB);
	struct sefadv_fast_mr mr;
	long pinned;

	open_pair(&a, &b, (struct shape){ 0 });
	pinned = process_status("VmPin");
	EQUAL(sefadv_fast_reg(b->qp, buffer, 0, 0, &mr), EINVAL);
	EQUAL(sefadv_fast_reg(b->qp, NULL, PAGE, 0, &mr), EFAULT);
	OK(mprotect(buffer + MIB - PAGE, PAGE, PROT_READ));
	EQUAL(sefadv_fast_reg(b->qp, buffer, MIB, 0, &mr), EFAULT);
	limit_memlock(pinned * KIB + MIB / 4);
	EQUAL(sefadv_fast_reg(b->qp, buffer, MIB / 2, 0, &mr), ENOMEM);
	EQUAL(process_status("VmPin"), pinned);
}

TEST(a_qp_has_a_limited_number_of_fast_mrs)
{
	char *buffer = pages(PAGE);
	struct sefadv_fast_mr mr;

	open_pair(&a, &b, (struct shape){ 0 });
	for (int i = 0; i < SEFADV_MAX_FAST_MRS; i++)
		mr = fast_reg(b, buffer, 1);
	EQUAL(sefadv_fast_reg(b->qp, buffer, 1, 0, &(struct sefadv_fast_mr){ 0 }), ENOSPC);
	CHECK(!was_used(mr));
	fast_reg(b, buffer, 1);
}

static uint64_t pins_of_host(void)
{
	uint64_t released = read_number("/proc/vmstat", "nr_foll_pin_released");

	return read_number("/proc/vmstat", "nr_foll_pin_acquired") - released;
}

TEST(the_pages_of_invalidated_fast_mrs_do_not_pile_up)
{
	char *buffer = pages(MIB);
	uint64_t before;

	open_pair(&a, &b, (struct shape){ 0 });
	before = pins_of_host();
	for (int i = 0; i < 50; i++) {
		for (int j = 0; j < 10; j++)
			OK(sefadv_invalidate(b->qp, fast_reg(b, buffer, MIB).rkey, NULL));
		CHECK(pins_of_host() <= before + 2 * MIB / PAGE);
	}
}

/* The write is too long for one kick, so it goes on in the background. */
TEST(nothing_is_written_to_a_fast_mr_once_it_is_invalidated)
{
	const size_t size = 128 * MIB;
	volatile char *buffer = pages(size);
	struct sefadv_fast_mr mr;
	struct ibv_wc wc;

	open_pair(&a, &b, (struct shape){ .size = size });
	memset(a->memory, 1, size);
	mr = fast_reg(b, (char *)buffer, size);
	aim_at(mr, IBV_WR_RDMA_WRITE, 0, size);
	UNTIL (buffer[0])
		continue;
	CHECK(was_used(mr));
	for (size_t at = size; at; at -= PAGE)
		buffer[at - PAGE] = 0;
	wc = next_completion(a);
	CHECK(wc.vendor_err == SEFA_STATUS_REMOTE_BAD_KEY || !wc.vendor_err);
	for (size_t at = 0; at < size; at += PAGE)
		EQUAL(buffer[at], 0);
}
