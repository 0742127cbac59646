// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The pages of long batches. No link exists yet, so nothing else takes any. */
#include <linux/delay.h>

#include "../net/recycle.h"
#include "fixture.h"

#define MANY 100

static struct page *take(struct kunit *test)
{
	struct page *page;

	local_bh_disable();
	page = sefa_recycle_page();
	local_bh_enable();
	KUNIT_ASSERT_NOT_NULL(test, page);
	return page;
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
	{}
};

SEFA_TEST_SUITE(recycling, cases);
