// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* sefadv_grow_sq. Sends stay under way for as long as their target has no receive. */
#include "node.h"

#define DEPTH 32

static struct node *a, *b;

/* Each carries its id. */
static void build_send(uint64_t id)
{
	build(a, (struct request){ IBV_WR_SEND, id, &id, sizeof(id), .is_inline = true });
}

static int try_to_post(uint64_t first, size_t count)
{
	ibv_wr_start(a->qp_ex);
	for (size_t i = 0; i < count; i++)
		build_send(first + i);
	return ibv_wr_complete(a->qp_ex);
}

/* Those from 0 on, each once. */
static void all_arrive(size_t count)
{
	char *received = pages(count), *completed = pages(count);

	for (size_t i = 0; i < count; i++) {
		uint64_t id;

		post_receive(b, 0, 0, sizeof(id));
		COMPLETES(b, OK);
		memcpy(&id, b->memory, sizeof(id));
		CHECK(id < count && !received[id]++);
		id = COMPLETES(a, OK).wr_id;
		CHECK(id < count && !completed[id]++);
	}
}

static void fill_to(size_t count)
{
	size_t posted = 0;

	for (size_t capacity = DEPTH; capacity <= count; capacity *= 2) {
		if (posted)
			OK(sefadv_grow_sq(a->qp));
		for (; posted < capacity; posted++)
			OK(try_to_post(posted, 1));
		EQUAL(try_to_post(posted, 1), ENOMEM);
	}
}

TEST(each_growth_doubles_what_may_be_under_way)
{
	open_pair(&a, &b, (struct shape){ .depth = DEPTH });
	/* So that the ids are not at the start of their ring. */
	OK(try_to_post(0, 5));
	all_arrive(5);
	fill_to(4 * DEPTH);
	all_arrive(4 * DEPTH);
}

TEST(a_queue_grows_inside_a_batch)
{
	open_pair(&a, &b, (struct shape){ .depth = DEPTH });
	OK(try_to_post(0, DEPTH - 1));
	ibv_wr_start(a->qp_ex);
	build_send(DEPTH - 1);
	OK(sefadv_grow_sq(a->qp));
	build_send(DEPTH);
	ibv_wr_abort(a->qp_ex);
	OK(try_to_post(DEPTH - 1, DEPTH));
	OK(try_to_post(2 * DEPTH - 1, 1));
	all_arrive(2 * DEPTH);
}

TEST(a_grown_queue_never_overwrites_its_ring)
{
	open_pair(&a, &b, (struct shape){ .depth = DEPTH });
	OK(sefadv_grow_sq(a->qp));
	EQUAL(try_to_post(0, DEPTH + 1), ENOMEM);
	node_set_state(a, IBV_QPS_SQD);
	OK(try_to_post(0, DEPTH));
	EQUAL(try_to_post(DEPTH, 1), ENOMEM);
	node_set_state(a, IBV_QPS_RTS);
	OK(try_to_post(DEPTH, 1));
	all_arrive(DEPTH + 1);
}

TEST(a_grown_queue_is_flushed_and_starts_again)
{
	open_pair(&a, &b, (struct shape){ .depth = DEPTH });
	fill_to(4 * DEPTH);
	node_set_state(a, IBV_QPS_ERR);
	for (size_t i = 0; i < 4 * DEPTH; i++)
		COMPLETES(a, FLUSHED);
	node_set_state(a, IBV_QPS_RESET);
	node_start(a);
	for (size_t i = 0; i < 4 * DEPTH; i += DEPTH)
		OK(try_to_post(i, DEPTH));
	EQUAL(try_to_post(0, 1), ENOMEM);
	OK(ibv_destroy_qp(a->qp));
}

TEST(growth_ends_when_the_ids_do)
{
	open_pair(&a, &b, (struct shape){ .depth = DEPTH });
	for (size_t capacity = DEPTH; capacity < SEFADV_MAX_GROWN_SQ; capacity *= 2)
		OK(sefadv_grow_sq(a->qp));
	EQUAL(sefadv_grow_sq(a->qp), ENOSPC);
	OK(try_to_post(0, DEPTH));
	all_arrive(DEPTH);
}
