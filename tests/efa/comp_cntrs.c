// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Completion counters, on profile efa4. */
#include "methods.h"

#include <exporter.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define ALL_OPS ((1U << SEFA_NR_COUNTED_OPS) - 1)

struct counter {
	uint32_t handle;
	volatile uint64_t *values; /* by enum entry */
};

static struct raw *a, *b;
static struct counter of_a[SEFA_NR_COUNTED_OPS], of_b[SEFA_NR_COUNTED_OPS];

static struct sefa_comp_cntr_buffer at(const volatile void *address)
{
	return (struct sefa_comp_cntr_buffer){ SEFA_COMP_CNTR_AT_ADDRESS,
					       .addr = (uintptr_t)address, sizeof(uint64_t) };
}

static struct sefa_comp_cntr_buffer in_dmabuf(int fd, uint64_t offset)
{
	return (struct sefa_comp_cntr_buffer){ SEFA_COMP_CNTR_IN_DMABUF, fd, .addr = offset,
					       sizeof(uint64_t) };
}

static struct counter make_counter(const struct raw *raw, uint32_t op_mask)
{
	struct counter counter = { .values = pages(2 * sizeof(uint64_t)) };

	counter.values[SUCCESSES] = counter.values[ERRORS] = UINT64_MAX;
	OK(create_counter(raw, at(&counter.values[SUCCESSES]), at(&counter.values[ERRORS]),
			  &counter.handle));
	if (op_mask)
		OK(attach_counter(raw, counter.handle, op_mask));
	return counter;
}

static void start_with_a_counter_for_each(void)
{
	raw_pair(&a, &b, (struct raw_shape){ 0 });
	for (int op = 0; op < SEFA_NR_COUNTED_OPS; op++) {
		of_a[op] = make_counter(a, 1U << op);
		of_b[op] = make_counter(b, 1U << op);
	}
	raw_start(a);
	raw_start(b);
}

static void await(struct counter counter, uint64_t successes)
{
	UNTIL (__atomic_load_n(&counter.values[SUCCESSES], __ATOMIC_ACQUIRE) >= successes)
		;
}

#define COUNTS(counters, entry, ...)                                                               \
	for (int op = 0; op < SEFA_NR_COUNTED_OPS; op++)                                           \
	EQUAL((counters)[op].values[entry], ((uint64_t[SEFA_NR_COUNTED_OPS]){ __VA_ARGS__ })[op])

TEST(each_operation_is_counted_once_when_its_data_is_in_place)
{
	static const uint32_t sizes[] = { 0, 8, 3000, MAX_SEND, 300 * KIB };
	uint64_t rounds = 0, seed = 0;
	struct sefa_wqe wqe;

	start_with_a_counter_for_each();
	while (rounds < 2 * ARRAY_SIZE(sizes)) {
		uint32_t size = sizes[rounds++ / 2], sent = size < MAX_SEND ? size : MAX_SEND;

		fill(a->memory, sent, ++seed);
		raw_post_receive(b, raw_receive(b, MAX_SEND));
		raw_post(a, raw_wqe(a, SEFA_OP_SEND, sent));
		await(of_b[SEFA_COUNT_RECV], rounds);
		CHECK(holds(b->memory, sent, seed));
		OK(raw_completion(a).status);
		EQUAL(of_a[SEFA_COUNT_SEND].values[SUCCESSES], rounds);

		fill(a->memory, size, ++seed);
		wqe = raw_wqe(a, SEFA_OP_WRITE, size);
		if (rounds % 2) {
			wqe.ctrl1 |= SEFA_WQE_HAS_IMM;
			raw_post_receive(b, raw_receive(b, 0));
		}
		raw_post(a, wqe);
		await(of_b[SEFA_COUNT_REMOTE_WRITE], rounds);
		CHECK(holds(b->memory, size, seed));
		OK(raw_completion(a).status);

		/* Once it is counted there, the source may change. */
		fill(b->memory, size, ++seed);
		raw_post(a, raw_wqe(a, SEFA_OP_READ, size));
		await(of_b[SEFA_COUNT_REMOTE_READ], rounds);
		memset(b->memory, 0, size);
		await(of_a[SEFA_COUNT_READ], rounds);
		CHECK(holds(a->memory, size, seed));
		OK(raw_completion(a).status);
	}
	usleep(100000);
	COUNTS(of_a, SUCCESSES, rounds, 0, rounds, 0, rounds, 0);
	COUNTS(of_b, SUCCESSES, 0, rounds, 0, rounds, 0, rounds);
	COUNTS(of_a, ERRORS, 0);
	COUNTS(of_b, ERRORS, 0);
}

TEST(errors_are_counted_where_they_complete)
{
	struct sefa_recv_desc desc;

	start_with_a_counter_for_each();
	for (enum sefa_op op = SEFA_OP_READ; op <= SEFA_OP_WRITE; op++) {
		struct sefa_wqe wqe = raw_wqe(a, op, 8);

		wqe.remote.key++;
		raw_post(a, wqe);
		EQUAL(raw_completion(a).status, SEFA_STATUS_REMOTE_BAD_KEY);
	}
	desc = raw_receive(b, 8);
	desc.addr -= KIB;
	raw_post_receive(b, desc);
	raw_post(a, raw_wqe(a, SEFA_OP_SEND, 8));
	EQUAL(raw_completion(a).status, SEFA_STATUS_REMOTE_BAD_KEY);
	/* A send that waits for a receive, and two receives, are flushed. */
	raw_post(a, raw_wqe(a, SEFA_OP_SEND, 8));
	raw_post_receive(a, raw_receive(a, 8));
	raw_post_receive(a, raw_receive(a, 8));
	raw_set_state(a, IBV_QPS_ERR);
	/* RESET discards a receive, with no completion. */
	raw_post_receive(b, raw_receive(b, 8));
	raw_set_state(b, IBV_QPS_RESET);
	COUNTS(of_a, ERRORS, 2, 2, 1, 0, 1, 0);
	COUNTS(of_b, ERRORS, 0, 1);
	COUNTS(of_a, SUCCESSES, 0);
	COUNTS(of_b, SUCCESSES, 0);
}

TEST(one_counter_serves_many_qps_and_wraps_round)
{
	struct counter counter;
	struct raw second;
	uint64_t value = 0;

	raw_pair(&a, &b, (struct raw_shape){ 0 });
	second = *a;
	OK(raw_make_qp(&second));
	counter = make_counter(a, ALL_OPS);
	OK(attach_counter(&second, counter.handle, 1U << SEFA_COUNT_READ));
	raw_start(a);
	raw_start(&second);
	raw_start(b);
	OK(modify_counter(a, counter.handle, SUCCESSES, SET, SEFA_COMP_CNTR_MAX_VALUE - 11));
	OK(modify_counter(a, counter.handle, SUCCESSES, ADD, 10));
	OK(modify_counter(a, counter.handle, ERRORS, ADD, 5));
	EQUAL(counter.values[SUCCESSES], SEFA_COMP_CNTR_MAX_VALUE - 1);
	raw_post(a, raw_wqe(a, SEFA_OP_READ, 8));
	raw_post(a, raw_wqe(a, SEFA_OP_WRITE, 8));
	raw_post(&second, raw_wqe(&second, SEFA_OP_READ, 8));
	raw_post(&second, raw_wqe(&second, SEFA_OP_WRITE, 8));
	for (int i = 0; i < 4; i++)
		OK(raw_completion(a).status);
	EQUAL(counter.values[SUCCESSES], 1);
	OK(read_counter(a, counter.handle, ERRORS, &value));
	EQUAL(value, 5);

	raw_destroy_qp(a);
	EQUAL(destroy_counter(a, counter.handle), EBUSY);
	raw_destroy_qp(&second);
	OK(destroy_counter(a, counter.handle));
}

/* The last requests find every slot taken by a completion that the CQ has no room for. */
TEST(a_full_cq_stops_no_counter_and_loses_no_post)
{
	const uint32_t depth = 16, total = RAW_CQ_DEPTH + depth + depth / 2;
	struct counter counter;

	raw_pair(&a, &b, (struct raw_shape){ .depth = depth });
	counter = make_counter(a, ALL_OPS);
	raw_start(a);
	raw_start(b);
	for (uint32_t posted = 0; posted < total; posted++) {
		await(counter, posted < depth ? 0 : posted - depth + 1);
		raw_post(a, raw_wqe(a, SEFA_OP_WRITE, 8));
	}
	await(counter, RAW_CQ_DEPTH + 1);
	/* Or a timer that polls the doorbell would start them. */
	usleep(100000);
	for (uint32_t i = 0; i < total; i++)
		OK(raw_completion(a).status);
	EQUAL(counter.values[SUCCESSES], total);
}

TEST(bad_commands_are_refused)
{
	char *read_only = mmap(NULL, KIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct sefa_comp_cntr_buffer good, bad[4];
	struct counter counter;
	uint32_t handle;
	uint64_t value;
	long pinned;

	raw_pair(&a, &b, (struct raw_shape){ 0 });
	pinned = process_status("VmPin");
	bad[0] = bad[1] = bad[2] = bad[3] = good = at(a->memory);
	bad[0].type = 2;
	bad[1].flags = 1;
	bad[2].addr += 4;
	bad[3].length = 4;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		EQUAL(create_counter(a, good, bad[i], &handle), EINVAL);
	EQUAL(create_counter(a, good, at(read_only), &handle), EFAULT);
	EQUAL(create_counter(a, at(NULL), good, &handle), EFAULT);
	EQUAL(create_counter(a, good, in_dmabuf(-1, 0), &handle), EBADF);
	EQUAL(process_status("VmPin"), pinned);

	counter = make_counter(a, 0);
	EQUAL(modify_counter(a, counter.handle, 2, SET, 1), EINVAL);
	EQUAL(modify_counter(a, counter.handle, ERRORS, 2, 1), EINVAL);
	EQUAL(modify_counter(a, counter.handle, ERRORS, SET, SEFA_COMP_CNTR_MAX_VALUE + 1), EINVAL);
	EQUAL(read_counter(a, counter.handle, 2, &value), EINVAL);
	EQUAL(attach_counter(a, counter.handle, 0), EINVAL);
	EQUAL(attach_counter(a, counter.handle, ALL_OPS + 1), EINVAL);
	EQUAL(attach_counter(a, a->cq_handle, 1), EINVAL);
	OK(attach_counter(a, counter.handle, 2));
	EQUAL(attach_counter(a, counter.handle, 3), EBUSY);
	raw_set_state(a, IBV_QPS_INIT);
	OK(attach_counter(a, counter.handle, 1));
	raw_set_state(a, IBV_QPS_RTR);
	EQUAL(attach_counter(a, counter.handle, 4), EINVAL);
}

TEST(the_advertised_limit_is_the_real_one)
{
	struct counter_caps caps = { 0 };
	uint32_t handle, last = 0;

	a = raw_open((struct raw_shape){ 0 });
	OK(query_counter_caps(a, &caps));
	EQUAL(caps.max_value, INT32_MAX);
	EQUAL(caps.ops, ALL_OPS);
	EQUAL(caps.max_counters, 512);
	for (uint32_t i = 0; i < caps.max_counters; i++)
		OK(create_counter(a, at(a->memory), at(a->memory), &last));
	EQUAL(create_counter(a, at(a->memory), at(a->memory), &handle), ENOMEM);
	OK(destroy_counter(a, last));
	OK(create_counter(a, at(a->memory), at(a->memory), &handle));
}

TEST(a_counter_in_a_dmabuf_outlives_its_exporter)
{
	struct exported buffer = export_memfd(2 * PAGE, 0, 0);
	volatile uint64_t *words = (uint64_t *)buffer.bytes;
	const size_t last = buffer.size / sizeof(*words) - 1;
	uint64_t value = 0;
	uint32_t handle;

	raw_pair(&a, &b, (struct raw_shape){ 0 });
	EQUAL(create_counter(b, in_dmabuf(buffer.fd, buffer.size), at(b->memory), &handle), EINVAL);
	words[1] = words[last] = UINT64_MAX;
	OK(create_counter(b, in_dmabuf(buffer.fd, last * sizeof(*words)),
			  in_dmabuf(buffer.fd, sizeof(*words)), &handle));
	OK(attach_counter(b, handle, ALL_OPS));
	raw_start(a);
	raw_start(b);
	raw_post(a, raw_wqe(a, SEFA_OP_WRITE, KIB));
	OK(raw_completion(a).status);
	EQUAL(words[last], 1);
	EQUAL(words[1], 0);
	drop_exported(buffer);
	raw_post(a, raw_wqe(a, SEFA_OP_WRITE, KIB));
	OK(raw_completion(a).status);
	OK(read_counter(b, handle, SUCCESSES, &value));
	EQUAL(value, 2);
}

static void post_traffic(void)
{
	for (uint32_t i = 0; i < a->shape.depth; i++)
		raw_write(a, raw_wqe(a, i % 2 ? SEFA_OP_READ : SEFA_OP_WRITE, 64 * KIB));
	raw_ring(a);
}

static void await_traffic(void)
{
	for (uint32_t i = 0; i < a->shape.depth; i++)
		raw_completion(a);
}

TEST(destroyed_under_traffic)
{
	raw_pair(&a, &b, (struct raw_shape){ 0 });
	raw_start(a);
	for (int round = 0; round < 8; round++) {
		struct counter counter = make_counter(b, ALL_OPS);
		uint64_t final;

		raw_start(b);
		post_traffic();
		await(counter, 1 + round);
		EQUAL(destroy_counter(b, counter.handle), EBUSY);
		raw_destroy_qp(b);
		final = counter.values[SUCCESSES];
		OK(destroy_counter(b, counter.handle));
		await_traffic();
		EQUAL(counter.values[SUCCESSES], final);
		OK(raw_make_qp(b));
	}
}

TEST(the_link_goes_under_traffic)
{
	uint32_t handle;
	long pinned;

	start_with_a_counter_for_each();
	handle = of_b[SEFA_COUNT_REMOTE_WRITE].handle;
	pinned = process_status("VmPin");
	post_traffic();
	on_host(2, "rdma link delete $(ls /sys/class/infiniband)");
	await_traffic();
	EQUAL(modify_counter(b, handle, SUCCESSES, ADD, 1), EIO);
	EQUAL(process_status("VmPin"), pinned / 2);
}

/* One counter is older than its QP and one newer, and neither has its memory mapped any more. */
static void be_victim(struct raw *shown)
{
	struct counter counters[2];

	b = raw_open((struct raw_shape){ .host = strcmp(test_argument, "local") ? 2 : 1 });
	counters[0] = make_counter(b, 0);
	OK(raw_make_cq(b) ?: raw_make_qp(b));
	counters[1] = make_counter(b, 1U << SEFA_COUNT_REMOTE_READ);
	OK(attach_counter(b, counters[0].handle, 1U << SEFA_COUNT_REMOTE_WRITE));
	for (int i = 0; i < 2; i++)
		OK(munmap((void *)counters[i].values, 1));
	raw_aim(b, a);
	raw_start(b);
	*shown = *b;
	raise(SIGSTOP);
	_exit(1);
}

TEST(killed_under_traffic)
{
	struct raw *shown = mmap(NULL, sizeof(*shown), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	CHECK(shown != MAP_FAILED);
	a = raw_open((struct raw_shape){ 0 });
	OK(raw_make_cq(a) ?: raw_make_qp(a));
	raw_start(a);
	for (int round = 0; round < 3; round++) {
		pid_t victim = fork();
		int status;

		if (!victim)
			be_victim(shown);
		EQUAL(waitpid(victim, &status, WUNTRACED), victim);
		CHECK(WIFSTOPPED(status));
		raw_aim(a, shown);
		raw_post(a, raw_wqe(a, SEFA_OP_WRITE, 8));
		OK(raw_completion(a).status);
		post_traffic();
		OK(kill(victim, SIGKILL));
		await_traffic();
		EQUAL(waitpid(victim, &status, 0), victim);
		raw_post(a, raw_wqe(a, SEFA_OP_WRITE, 8));
		EQUAL(raw_completion(a).status, SEFA_STATUS_REMOTE_BAD_QP);
	}
}
