// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Keys and bounds. */
#include "fixture.h"

static enum sefa_denial try(struct sefa_pd *pd, struct sefa_key_name key, u64 addr,
			    u32 length, u8 right)
{
	struct sefa_access access = { .key = key, .addr = addr, .length = length, .right = right };
	struct sefa_buffer buffer;

	sefa_buffer_init(&buffer);
	rcu_read_lock();
	sefa_keys_resolve(pd, &access, &buffer);
	rcu_read_unlock();
	sefa_buffer_release(&buffer);
	return access.denial;
}

static void bounds(struct kunit *test)
{
	static const struct {
		u64 offset;
		u32 length;
		enum sefa_denial denial;
	} cases[] = {
		{ 0, SEFA_TEST_LENGTH, SEFA_ALLOWED },
		{ SEFA_TEST_LENGTH - 1, 1, SEFA_ALLOWED },
		{ SEFA_TEST_LENGTH, 0, SEFA_ALLOWED },
		{ 0, SEFA_TEST_LENGTH + 1, SEFA_DENIED_RANGE },
		{ SEFA_TEST_LENGTH, 1, SEFA_DENIED_RANGE },
		{ -1ULL, 1, SEFA_DENIED_RANGE },
		{ -1ULL, 2, SEFA_DENIED_RANGE },
		{ 1, U32_MAX, SEFA_DENIED_RANGE },
		{ BIT_ULL(32), 1, SEFA_DENIED_RANGE },
		{ -SEFA_TEST_IOVA - 1, 2, SEFA_DENIED_RANGE },
	};
	struct sefa_fixture *f = test->priv;
	int kind, i;

	for (kind = 0; kind < SEFA_NR_KEY_KINDS; kind++) {
		u64 base = kind == SEFA_APP_KEY ? 0 : SEFA_TEST_IOVA;

		for (i = 0; i < ARRAY_SIZE(cases); i++)
			KUNIT_EXPECT_EQ_MSG(test, cases[i].denial,
					    try(&f->pd, f->mr->keys[kind].name,
						base + cases[i].offset, cases[i].length, 0),
					    "kind %d, case %d", kind, i);
	}
}

static void rights(struct kunit *test)
{
	struct sefa_fixture *f = test->priv;
	struct sefa_key_name rkey = f->mr->keys[SEFA_RKEY].name;

	KUNIT_EXPECT_EQ(test, SEFA_ALLOWED,
			try(&f->pd, rkey, SEFA_TEST_IOVA, 1, SEFA_MAY_REMOTE_READ));
	KUNIT_EXPECT_EQ(test, SEFA_DENIED_RIGHT,
			try(&f->pd, rkey, SEFA_TEST_IOVA, 1, SEFA_MAY_REMOTE_WRITE));
}

static void a_key_has_one_kind_space_and_domain(struct kunit *test)
{
	struct sefa_pd *other = kunit_kzalloc(test, sizeof(*other), GFP_KERNEL);
	struct sefa_fixture *f = test->priv;
	struct sefa_key_name key = f->mr->keys[SEFA_LKEY].name;

	KUNIT_ASSERT_NOT_NULL(test, other);
	KUNIT_ASSERT_EQ(test, sefa_pd_init(other, f->nic, &f->link), 0);
	KUNIT_EXPECT_EQ(test, SEFA_DENIED_KEY, try(other, key, SEFA_TEST_IOVA, 1, 0));
	sefa_pd_destroy(other);
	key.kind = SEFA_APP_KEY;
	KUNIT_EXPECT_EQ(test, SEFA_DENIED_KEY, try(&f->pd, key, 0, 1, 0));
	key = (struct sefa_key_name){ SEFA_TEST_APP_KEY, SEFA_TEST_SPACE + 1, SEFA_APP_KEY };
	KUNIT_EXPECT_EQ(test, SEFA_DENIED_KEY, try(&f->pd, key, 0, 1, 0));
	key = (struct sefa_key_name){ (u32)SEFA_TEST_APP_KEY, SEFA_TEST_SPACE, SEFA_APP_KEY };
	KUNIT_EXPECT_EQ(test, SEFA_DENIED_KEY, try(&f->pd, key, 0, 1, 0));
}

static void a_refused_region_leaves_no_key(struct kunit *test)
{
	struct sefa_mr *twin = kunit_kzalloc(test, sizeof(*twin), GFP_KERNEL);
	struct sefa_fixture *f = test->priv;
	struct sefa_key_name app_key = f->mr->keys[SEFA_APP_KEY].name;

	KUNIT_ASSERT_NOT_NULL(test, twin);
	KUNIT_EXPECT_EQ(test, sefa_keys_register(&f->pd, twin, &app_key), -EEXIST);
	KUNIT_EXPECT_EQ(test, SEFA_DENIED_KEY,
			try(&f->pd, twin->keys[SEFA_RKEY].name, 0, 0, 0));
	KUNIT_EXPECT_EQ(test, SEFA_ALLOWED, try(&f->pd, app_key, 0, 1, 0));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(bounds),
	KUNIT_CASE(rights),
	KUNIT_CASE(a_key_has_one_kind_space_and_domain),
	KUNIT_CASE(a_refused_region_leaves_no_key),
	{}
};

SEFA_TEST_SUITE(keys, cases);
