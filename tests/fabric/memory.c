// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* RMA, atomics and counters. These run on every kind of link. */
#include "side.h"

#include <complex.h>

#define WINDOW (4 * MIB)
#define KEY 0xfeedfacecafe0001

static const size_t sizes[] = { 1, 208, 209, 8192, 8193, 100000, 3 * MIB + 7 };

static struct side *a, *b;
static char *local, *window;
static struct fid_mr *region;

static void begin(struct plan plan)
{
	open_pair(&a, &b, plan);
	local = pages(WINDOW);
	window = pages(WINDOW);
	region = expose(b, window, WINDOW, KEY);
}

TEST(reads_and_writes)
{
	struct fid_mr *mr;

	begin((struct plan){ 0 });
	OK(fi_mr_reg(a->domain, local, WINDOW, FI_READ | FI_WRITE, 0, 0, 0, &mr, NULL));
	for (size_t i = 0; i < 2 * ARRAY_SIZE(sizes); i++) {
		void *desc = i % 2 ? fi_mr_desc(mr) : NULL;
		size_t size = sizes[i / 2];

		fill(local + 1, size, i);
		POST(fi_write(a->ep, local + 1, size, desc, a->peer, 77, KEY, local));
		EQUAL(SUCCEEDS(a).flags, FI_RMA | FI_WRITE);
		CHECK(holds(window + 77, size, i) && is_zero(window, 77) &&
		      is_zero(window + 77 + size, 99));
		fill(window + 77, size, ~i);
		POST(fi_read(a->ep, local + 1, size, desc, a->peer, 77, KEY, local));
		EQUAL(SUCCEEDS(a).flags, FI_RMA | FI_READ);
		CHECK(holds(local + 1, size, ~i) && !local[0] && is_zero(local + 1 + size, 99));
	}
	stays_quiet(b);
}

TEST(rma_with_several_iovs)
{
	char *other = pages(MIB);
	struct iovec parts[] = { { NULL, 5 }, { NULL, 300000 }, { NULL, 99995 } };
	struct fi_rma_iov remote[] = { { 10, 200000, KEY }, { 0, 0, KEY }, { 20, 200000, 0 } };
	struct fi_msg_rma msg = { parts, NULL, 3, 0, remote, 3 };

	begin((struct plan){ 0 });
	expose(b, other, MIB, 0);
	msg.addr = a->peer;
	parts[0].iov_base = local;
	parts[1].iov_base = local + 5;
	parts[2].iov_base = local + 300005;
	fill(local, 400000, 1);
	POST(fi_writemsg(a->ep, &msg, 0));
	SUCCEEDS(a);
	OK(memcmp(window + 10, local, 200000));
	OK(memcmp(other + 20, local + 200000, 200000));
	memset(local, 0, 400000);
	POST(fi_readmsg(a->ep, &msg, 0));
	SUCCEEDS(a);
	CHECK(holds(local, 400000, 1));
	remote[2].len--;
	EQUAL(fi_readmsg(a->ep, &msg, 0), -FI_EINVAL);
}

TEST(a_write_with_data_uses_no_receive)
{
	/* The second is the value that stands for "no data" on the wire. */
	static const uint32_t values[] = { 0, 0x5efa0da7, UINT32_MAX };

	begin((struct plan){ 0 });
	POST(fi_recv(b->ep, local, 8, NULL, FI_ADDR_UNSPEC, local));
	for (size_t i = 0; i <= ARRAY_SIZE(sizes); i++) {
		size_t size = i ? sizes[i - 1] : 0;
		struct fi_cq_err_entry entry;

		fill(local, size, i);
		POST(fi_writedata(a->ep, local, size, NULL, values[i % 3], a->peer, 0, KEY, NULL));
		entry = SUCCEEDS(b);
		CHECK(holds(window, size, i));
		EQUAL(entry.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
		CHECK(entry.len == size && entry.data == values[i % 3] && !entry.op_context);
		SUCCEEDS(a);
	}
	OK(fi_cancel(&b->ep->fid, local));
}

TEST(bad_rma_fails_alone_and_touches_nothing)
{
	struct fid_mr *mr;

	begin((struct plan){ 0 });
	OK(fi_mr_reg(b->domain, window, 4096, FI_REMOTE_READ, 0, 1, 0, &mr, NULL));
	EQUAL(fi_mr_reg(b->domain, window, 4096, FI_REMOTE_READ, 0, 1, 0, &mr, NULL), -FI_ENOKEY);
	fill(local, 100000, 1);
	POST(fi_write(a->ep, local, 8, NULL, a->peer, 0, KEY + 1, CONTEXT(1)));
	EQUAL(ENDS(a, FI_EACCES).op_context, 1);
	POST(fi_write(a->ep, local, 100000, NULL, a->peer, WINDOW - 99999, KEY, NULL));
	ENDS(a, FI_EACCES);
	POST(fi_inject_write(a->ep, local, 8, a->peer, 0, 1));
	ENDS(a, FI_EACCES);
	POST(fi_read(a->ep, local, 8, NULL, a->peer, -4, KEY, NULL));
	ENDS(a, FI_EACCES);
	POST(fi_atomic(a->ep, local, 1, NULL, a->peer, 0, 1, FI_UINT64, FI_SUM, NULL));
	ENDS(a, FI_EACCES);
	OK(fi_close(&region->fid));
	POST(fi_write(a->ep, local, 8, NULL, a->peer, 0, KEY, NULL));
	ENDS(a, FI_EACCES);
	CHECK(is_zero(window, WINDOW) && holds(local, 100000, 1));
	EQUAL(fi_write(a->ep, local, 8, NULL, a->peer + 1, 0, KEY, NULL), -FI_EINVAL);
	exchange(a, b, 8);
}

TEST(counters_count_each_operation_once)
{
	struct fid_cntr *writes, *reads, *written, *read, *in_region;
	uint64_t one = 1, old;
	size_t done = 0;

	begin((struct plan){ .extra_caps = FI_RMA_EVENT, .bind_flags = FI_SELECTIVE_COMPLETION });
	writes = count(a, FI_WRITE);
	reads = count(a, FI_READ);
	written = count(b, FI_REMOTE_WRITE);
	read = count(b, FI_REMOTE_READ);
	in_region = count(b, 0);
	OK(fi_mr_bind(region, &in_region->fid, FI_REMOTE_WRITE));
	for (; done < ARRAY_SIZE(sizes); done++) {
		fill(local, sizes[done], done);
		POST(fi_write(a->ep, local, sizes[done], NULL, a->peer, 0, KEY, NULL));
		UNTIL (fi_cntr_read(written) > done)
			progress();
		CHECK(holds(window, sizes[done], done));
		POST(fi_read(a->ep, local, sizes[done], NULL, a->peer, 0, KEY, NULL));
		UNTIL (fi_cntr_read(reads) > done && fi_cntr_read(writes) > done)
			progress();
	}
	POST(fi_inject_write(a->ep, &one, 8, a->peer, 0, KEY));
	POST(fi_inject_atomic(a->ep, &one, 1, a->peer, 8, KEY, FI_UINT64, FI_SUM));
	POST(fi_fetch_atomic(a->ep, NULL, 1, NULL, &old, NULL, a->peer, 8, KEY, FI_UINT64,
			     FI_ATOMIC_READ, NULL));
	UNTIL (fi_cntr_read(writes) == done + 2 && fi_cntr_read(written) == done + 2 &&
	       fi_cntr_read(reads) == done + 1 && fi_cntr_read(read) == done + 1)
		progress();
	stays_quiet(a);
	stays_quiet(b);
	EQUAL(fi_cntr_read(written) + fi_cntr_read(in_region) + fi_cntr_read(read), 3 * done + 5);
	EQUAL(fi_cntr_wait(writes, done + 3, 0), -FI_ETIMEDOUT);
	POST(fi_write(a->ep, local, 8, NULL, a->peer, 0, KEY + 1, NULL));
	ENDS(a, FI_EACCES);
	EQUAL(fi_cntr_readerr(writes), 1);
}

/* fi_ubertest binds these flags whatever its capabilities. */
TEST(remote_access_is_counted_only_on_request)
{
	struct fid_cntr *counter;
	struct side *a, *b;

	open_pair(&a, &b, (struct plan){ 0 });
	counter = count(b, FI_RECV | REMOTE);
	expose(b, pages(8), 8, 0);
	POST(fi_writedata(a->ep, "", 1, NULL, 1, a->peer, 0, 0, NULL));
	SUCCEEDS(b);
	SUCCEEDS(a);
	exchange(a, b, 8);
	EQUAL(fi_cntr_read(counter), 1);
}

TEST(a_fence_keeps_a_flag_behind_its_data)
{
	volatile uint64_t *flag;

	begin((struct plan){ 0 });
	flag = (uint64_t *)(window + MIB);
	for (uint64_t round = 1; round <= 40; round++) {
		uint64_t value = round;
		struct fi_msg_rma msg = { &(struct iovec){ &value, 8 },	       NULL, 1, a->peer,
					  &(struct fi_rma_iov){ MIB, 8, KEY }, 1 };

		fill(local, 300000, round);
		POST(fi_write(a->ep, local, 300000, NULL, a->peer, 0, KEY, NULL));
		POST(fi_writemsg(a->ep, &msg, FI_FENCE | FI_INJECT));
		value = 0;
		UNTIL (*flag == round)
			progress();
		CHECK(holds(window, 300000, round));
		SUCCEEDS(a);
		SUCCEEDS(a);
	}
}

/* The send has only reached the target's device when it completes. */
TEST(rma_after_a_fence_sees_and_replaces_a_message)
{
	struct fi_msg_rma msg = { NULL, NULL, 1, 0, &(struct fi_rma_iov){ 0, 20000, KEY }, 1 };
	char *other = pages(20000);

	begin((struct plan){ 0 });
	msg.addr = a->peer;
	for (int round = 0; round < 3; round++) {
		struct fi_msg_tagged flag = { .addr = a->peer };

		fill(local, 20000, round);
		fill(other, 20000, 9);
		msg.msg_iov = &(struct iovec){ other, 20000 };
		POST(fi_recv(b->ep, window, 20000, NULL, b->peer, NULL));
		b->is_paused = true;
		POST(fi_send(a->ep, local, 20000, NULL, a->peer, NULL));
		SUCCEEDS(a);
		/* The fence may be on another operation, which itself need not wait. */
		if (round == 2) {
			POST(fi_tsendmsg(a->ep, &flag, FI_FENCE));
			SUCCEEDS(a);
		}
		POST((round ? fi_writemsg : fi_readmsg)(a->ep, &msg, round == 2 ? 0 : FI_FENCE));
		stays_quiet(a);
		b->is_paused = false;
		SUCCEEDS(a);
		SUCCEEDS(b);
		CHECK(round ? holds(window, 20000, 9) : holds(other, 20000, 0));
	}
}

/* What fi_atomic(3) says, on small whole numbers, which every type holds exactly. */
static int expected(enum fi_op op, int value, int operand, int compare)
{
	const int results[] = {
		[FI_MIN] = operand < value ? operand : value,
		[FI_MAX] = operand > value ? operand : value,
		[FI_SUM] = value + operand,
		[FI_PROD] = value * operand,
		[FI_LOR] = value || operand,
		[FI_LAND] = value && operand,
		[FI_BOR] = value | operand,
		[FI_BAND] = value & operand,
		[FI_LXOR] = !value != !operand,
		[FI_BXOR] = value ^ operand,
		[FI_ATOMIC_READ] = value,
		[FI_ATOMIC_WRITE] = operand,
		[FI_CSWAP] = compare == value ? operand : value,
		[FI_CSWAP_NE] = compare != value ? operand : value,
		[FI_CSWAP_LE] = compare <= value ? operand : value,
		[FI_CSWAP_LT] = compare < value ? operand : value,
		[FI_CSWAP_GE] = compare >= value ? operand : value,
		[FI_CSWAP_GT] = compare > value ? operand : value,
		[FI_MSWAP] = (operand & compare) | (value & ~compare),
	};

	return results[op];
}

static void run_atomic(enum fi_datatype type, enum fi_op op, uint64_t family, size_t count,
		       const void *operands, const void *compares, void *old)
{
	if (family == FI_COMPARE_ATOMIC)
		POST(fi_compare_atomic(a->ep, operands, count, NULL, compares, NULL, old, NULL,
				       a->peer, 0, KEY, type, op, NULL));
	else if (family)
		POST(fi_fetch_atomic(a->ep, operands, count, NULL, old, NULL, a->peer, 0, KEY, type,
				     op, NULL));
	else
		POST(fi_atomic(a->ep, operands, count, NULL, a->peer, 0, KEY, type, op, NULL));
	EQUAL(SUCCEEDS(a).flags, FI_ATOMIC | (family ? FI_READ : FI_WRITE));
}

static const uint64_t families[] = { 0, FI_FETCH_ATOMIC, FI_COMPARE_ATOMIC };
static const int values[] = { 6, 6, 6, 0, 0, 3 }, operands[] = { 3, 9, 0, 5, 0, 3 },
		 compares[] = { 6, 5, 7, 0, 12, 2 };

/* Tries all that the provider calls valid, and checks how many that is. */
#define TRY_TYPE(name, type, valid_count)                                                          \
	({                                                                                         \
		type operand[ARRAY_SIZE(values)], compare[ARRAY_SIZE(values)];                     \
		type old[ARRAY_SIZE(values)];                                                      \
		__typeof__(&*old) target = (void *)window;                                         \
		struct fi_atomic_attr attr;                                                        \
		int valid = 0;                                                                     \
                                                                                                   \
		for (int i = 0; i < 3 * (FI_MSWAP + 1); i++) {                                     \
			if (fi_query_atomic(a->domain, name, i / 3, &attr, families[i % 3]))       \
				continue;                                                          \
			EQUAL(attr.size, sizeof(type));                                            \
			for (size_t at = 0; at < ARRAY_SIZE(values); at++) {                       \
				target[at] = values[at];                                           \
				operand[at] = operands[at];                                        \
				compare[at] = compares[at];                                        \
			}                                                                          \
			run_atomic(name, i / 3, families[i % 3], ARRAY_SIZE(values), operand,      \
				   compare, old);                                                  \
			for (size_t at = 0; at < ARRAY_SIZE(values); at++)                         \
				CHECK(target[at] == (type)expected(i / 3, values[at],              \
								   operands[at], compares[at]) &&  \
				      (i % 3 == 0 || old[at] == (type)values[at]));                \
			valid++;                                                                   \
		}                                                                                  \
		EQUAL(valid, valid_count);                                                         \
	})

TEST(every_atomic)
{
	begin((struct plan){ 0 });
	TRY_TYPE(FI_INT8, int8_t, 30);
	TRY_TYPE(FI_UINT8, uint8_t, 30);
	TRY_TYPE(FI_INT16, int16_t, 30);
	TRY_TYPE(FI_UINT16, uint16_t, 30);
	TRY_TYPE(FI_INT32, int32_t, 30);
	TRY_TYPE(FI_UINT32, uint32_t, 30);
	TRY_TYPE(FI_INT64, int64_t, 30);
	TRY_TYPE(FI_UINT64, uint64_t, 30);
	TRY_TYPE(FI_INT128, __int128_t, 30);
	TRY_TYPE(FI_UINT128, __uint128_t, 30);
	TRY_TYPE(FI_FLOAT, float, 23);
	TRY_TYPE(FI_DOUBLE, double, 23);
	TRY_TYPE(FI_LONG_DOUBLE, long double, 23);
	TRY_TYPE(FI_FLOAT_COMPLEX, float complex, 15);
	TRY_TYPE(FI_DOUBLE_COMPLEX, double complex, 15);
	TRY_TYPE(FI_LONG_DOUBLE_COMPLEX, long double complex, 15);
}

TEST(atomics_respect_sign_and_their_limit)
{
	int32_t minus = -1, *target;
	size_t most;

	begin((struct plan){ 0 });
	target = (int32_t *)window;
	run_atomic(FI_UINT32, FI_MIN, 0, 1, &minus, NULL, NULL);
	EQUAL(*target, 0);
	run_atomic(FI_INT32, FI_MIN, 0, 1, &minus, NULL, NULL);
	EQUAL(*target, -1);
	OK(fi_compare_atomicvalid(a->ep, FI_INT8, FI_MSWAP, &most));
	fill(local, most, 1);
	memset(local + MIB, 0xff, most);
	run_atomic(FI_INT8, FI_MSWAP, FI_COMPARE_ATOMIC, most, local, local + MIB, local + 2 * MIB);
	CHECK(holds(window, most, 1));
	OK(fi_atomicvalid(a->ep, FI_DOUBLE, FI_SUM, &most));
	EQUAL(fi_atomic(a->ep, local, most + 1, NULL, a->peer, 0, KEY, FI_DOUBLE, FI_SUM, NULL),
	      -FI_EMSGSIZE);
	EQUAL(fi_atomic(a->ep, local, 1, NULL, a->peer, 0, KEY, FI_DOUBLE, FI_BOR, NULL),
	      -FI_EOPNOTSUPP);
}

TEST(atomics_run_once_and_in_order)
{
	enum {
		COUNT = 3000
	};
	uint64_t one = 1, *old;

	begin((struct plan){ 0 });
	old = (uint64_t *)local;
	for (int i = 0; i < COUNT; i++)
		POST(fi_fetch_atomic(a->ep, &one, 1, NULL, &old[i], NULL, a->peer, 0, KEY,
				     FI_UINT64, FI_SUM, NULL));
	for (int i = 0; i < COUNT; i++)
		SUCCEEDS(a);
	for (int i = 0; i < COUNT; i++)
		EQUAL(old[i], i);
	EQUAL(*(uint64_t *)window, COUNT);
}

TEST(the_av_changes_under_load)
{
	enum {
		COUNT = 1500
	};
	uint32_t *numbers;

	begin((struct plan){ 0 });
	numbers = (uint32_t *)local;
	for (uint32_t i = 0; i < COUNT; i++) {
		POST(fi_recv(b->ep, &numbers[i], 4, NULL, FI_ADDR_UNSPEC, NULL));
		POST(fi_inject(a->ep, &i, 4, a->peer));
		if (i % 7 == 0) {
			OK(fi_av_remove(b->av, &b->peer, 1, 0));
			introduce(b, a);
		}
		if (i % 11 == 0) {
			OK(fi_av_remove(a->av, &a->peer, 1, 0));
			introduce(a, b);
		}
		if (i % 5 == 0)
			SUCCEEDS(b);
	}
	for (uint32_t i = COUNT / 5; i < COUNT; i++)
		SUCCEEDS(b);
	for (uint32_t i = 0; i < COUNT; i++)
		EQUAL(numbers[i], i);
	exchange(b, a, MIB);
}
