// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The pages of batches. No link exists yet, so nothing else takes any. */
#include <linux/delay.h>

#include "../net/recycle.h"
#include "fixture.h"

/* More than a CPU keeps. */
#define MANY 200

static struct page *take_part(struct kunit *test, u32 size, u32 *offset)
{
	struct page *page;

	local_bh_disable();
	page = sefa_recycle_page(size, offset);
	local_bh_enable();
	KUNIT_ASSERT_NOT_NULL(test, page);
	return page;
}

static struct page *take(struct kunit *test)
{
	u32 offset;

	return take_part(test, SEFA_RECYCLED_SIZE, &offset);
}

static void short_batches_share_a_page_and_do_not_overlap(struct kunit *test)
{
	const u32 size = SEFA_RECYCLED_SIZE / 3 + 1;
	struct page *pages[3];
	u32 offsets[3], i;

	migrate_disable();
	put_page(take(test));
	for (i = 0; i < ARRAY_SIZE(pages); i++)
		pages[i] = take_part(test, size, &offsets[i]);
	migrate_enable();
	KUNIT_EXPECT_PTR_EQ(test, pages[0], pages[1]);
	KUNIT_EXPECT_GE(test, offsets[1], offsets[0] + size);
	KUNIT_EXPECT_PTR_NE(test, pages[1], pages[2]);
	for (i = 0; i < ARRAY_SIZE(pages); i++) {
		KUNIT_EXPECT_LE(test, offsets[i] + size, SEFA_RECYCLED_SIZE);
		put_page(pages[i]);
	}
}

static void a_page_is_used_again_only_when_no_packet_has_it(struct kunit *test)
{
	struct page **pages = kunit_kcalloc(test, MANY, sizeof(*pages), GFP_KERNEL);
	struct page *again;
	bool is_old = false;
	int i, j;

	KUNIT_ASSERT_NOT_NULL(test, pages);
	migrate_disable();
	for (i = 0; i < MANY; i++) {
		pages[i] = take(test);
		for (j = 0; j < i; j++)
			KUNIT_EXPECT_PTR_NE(test, pages[i], pages[j]);
		*(int *)page_address(pages[i]) = MANY + i;
	}
	KUNIT_EXPECT_EQ(test, page_ref_count(pages[0]), 1);
	for (i = 0; i < MANY; i++)
		put_page(pages[i]);
	again = take(test);
	migrate_enable();
	for (i = 0; i < MANY; i++)
		is_old |= again == pages[i] && *(int *)page_address(again) == MANY + i;
	KUNIT_EXPECT_TRUE(test, is_old);

	/* An idle CPU keeps none. */
	for (i = 0; i < 1000 && page_ref_count(again) > 1; i++)
		msleep(20);
	KUNIT_EXPECT_EQ(test, page_ref_count(again), 1);
	put_page(again);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_page_is_used_again_only_when_no_packet_has_it),
	KUNIT_CASE(short_batches_share_a_page_and_do_not_overlap),
	{}
};

SEFA_TEST_SUITE(recycling, cases);
