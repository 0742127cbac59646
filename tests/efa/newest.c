// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Profile efa4 through rdma-core 65, whose calls the headers of the build may lack. */
#include <dlfcn.h>
#include <node.h>
#include <sefa/abi.h>

#define RETURN_CAPS 1
#define ALIGNED_128_BYTES 2

#define CALL(result, name, ...) ((result(*)())find(#name))(__VA_ARGS__)

static void *find(const char *name)
{
	void *function = dlsym(RTLD_DEFAULT, name);

	CHECK(function);
	return function;
}

TEST(libefa_counts_and_has_64_bit_ids)
{
	const uint64_t id = 0xfedcba9876543210;
	uint32_t create[3] = { 0 }, attach[2] = { 0, 1U << SEFA_COUNT_READ };
	struct node *a, *b;
	uint64_t value;
	void *counter;

	open_pair(&a, &b, (struct shape){ 0 });
	CHECK((counter = CALL(void *, ibv_create_comp_cntr, a->context, create)));
	node_set_state(a, IBV_QPS_RESET);
	OK(CALL(int, ibv_qp_attach_comp_cntr, a->qp, counter, attach));
	node_start(a);
	OK(CALL(int, ibv_set_comp_cntr, counter, (uint64_t)40));
	OK(CALL(int, ibv_inc_comp_cntr, counter, (uint64_t)1));
	for (uint32_t wrong = 0; wrong < 2; wrong++) {
		post(a, (struct request){ IBV_WR_RDMA_READ, id, a->memory, 8, .remote = b->memory,
					  b->mr->rkey + wrong });
		EQUAL(next_completion(a).wr_id, id);
	}
	OK(CALL(int, ibv_read_comp_cntr, counter, &value));
	EQUAL(value, 42);
	OK(CALL(int, ibv_read_err_comp_cntr, counter, &value));
	EQUAL(value, 1);
	EQUAL(CALL(int, ibv_destroy_comp_cntr, counter), EBUSY);
	OK(ibv_destroy_qp(a->qp));
	OK(CALL(int, ibv_destroy_comp_cntr, counter));
	OK(CALL(int, ibv_query_port_speed, a->context, 1, &value));
	EQUAL(value, 1000);
}

/* Only host 2 has the switch on. */
TEST(libefa_reports_128_byte_polling)
{
	struct node *a, *b;

	open_pair(&a, &b, (struct shape){ 0 });
	EQUAL(ibv_query_qp_data_in_order(a->qp, IBV_WR_RDMA_WRITE, RETURN_CAPS), 0);
	EQUAL(ibv_query_qp_data_in_order(b->qp, IBV_WR_RDMA_WRITE, RETURN_CAPS), ALIGNED_128_BYTES);
}
