// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The AH table. */
#include "fixture.h"

static struct in6_addr gid_of(u8 host)
{
	return (struct in6_addr){ .s6_addr = { 0xfe, 0x80, [15] = host } };
}

static struct sefa_ah *get(struct kunit *test, u8 host)
{
	struct sefa_fixture *f = test->priv;
	struct in6_addr gid = gid_of(host);
	struct sefa_ah *ah = sefa_pd_get_ah(&f->pd, &gid);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, ah);
	return ah;
}

/* Only to compare: nothing keeps it. */
static const struct sefa_ah *find(struct sefa_fixture *f, u16 number)
{
	const struct sefa_ah *ah;

	rcu_read_lock();
	ah = sefa_ah_find(&f->pd, number);
	rcu_read_unlock();
	return ah;
}

static u16 number_of(struct sefa_fixture *f, u8 host)
{
	struct in6_addr gid = gid_of(host);
	u16 number;

	rcu_read_lock();
	number = sefa_ah_number(&f->pd, &gid);
	rcu_read_unlock();
	return number;
}

static void a_number_lasts_until_its_last_handle(struct kunit *test)
{
	struct sefa_ah *ah = get(test, 2);
	struct sefa_fixture *f = test->priv;
	u16 number = ah->number;

	KUNIT_EXPECT_PTR_EQ(test, get(test, 2), ah);
	KUNIT_EXPECT_NE(test, number, f->self->number);
	sefa_pd_put_ah(&f->pd, ah);
	KUNIT_EXPECT_EQ(test, number_of(f, 2), number);
	KUNIT_EXPECT_PTR_EQ(test, find(f, number), ah);
	sefa_pd_put_ah(&f->pd, ah);
	KUNIT_EXPECT_EQ(test, number_of(f, 2), SEFA_AH_NONE);
	KUNIT_EXPECT_NULL(test, find(f, number));

	ah = get(test, 3);
	KUNIT_EXPECT_NE(test, ah->number, number);
	sefa_pd_put_ah(&f->pd, ah);
}

static void numbers_wrap_past_the_reserved_and_the_used(struct kunit *test)
{
	struct sefa_fixture *f = test->priv;
	struct sefa_ah *last, *next;

	f->pd.next_ah = SEFA_AH_NONE - 1;
	last = get(test, 2);
	next = get(test, 3);
	KUNIT_EXPECT_EQ(test, last->number, SEFA_AH_NONE - 1);
	KUNIT_EXPECT_EQ(test, f->self->number, 0);
	KUNIT_EXPECT_EQ(test, next->number, 1);
	sefa_pd_put_ah(&f->pd, last);
	sefa_pd_put_ah(&f->pd, next);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_number_lasts_until_its_last_handle),
	KUNIT_CASE(numbers_wrap_past_the_reserved_and_the_used),
	{}
};

SEFA_TEST_SUITE(ahs, cases);
