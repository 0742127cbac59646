// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Walking a buffer's spans and pages. */
#include "../memory/pages.h"
#include "fixture.h"

/* Out of order; the first crosses two page ends, and the second is the MR's first byte. */
static const struct {
	u32 offset;
	u32 length;
} spans[] = { { PAGE_SIZE - 103, PAGE_SIZE + 10 }, { 0, 1 }, { SEFA_TEST_LENGTH - 7, 7 } };

#define TOTAL (PAGE_SIZE + 18)

static void make_buffer(struct sefa_fixture *f, struct sefa_buffer *buffer)
{
	int i;

	sefa_buffer_init(buffer);
	for (i = 0; i < ARRAY_SIZE(spans); i++) {
		refcount_inc(&f->mr->refs);
		sefa_buffer_add(buffer, f->mr, spans[i].offset, spans[i].length);
	}
}

static u8 *byte_at(struct sefa_fixture *f, u32 position)
{
	return page_address(f->pages[position / PAGE_SIZE]) + position % PAGE_SIZE;
}

/* Clears what the buffer holds as it checks it, and then all pages must be clear. */
static void expect_only(struct kunit *test, const u8 *bytes, u32 from, u32 to)
{
	struct sefa_fixture *f = test->priv;
	u32 span, i, at = 0;

	for (span = 0; span < ARRAY_SIZE(spans); span++) {
		for (i = 0; i < spans[span].length; i++, at++) {
			u8 *byte = byte_at(f, SEFA_TEST_MARGIN + spans[span].offset + i);

			KUNIT_ASSERT_EQ(test, *byte, at >= from && at < to ? bytes[at] : 0);
			*byte = 0;
		}
	}
	for (i = 0; i < SEFA_TEST_PAGES; i++)
		KUNIT_EXPECT_NULL(test, memchr_inv(page_address(f->pages[i]), 0, PAGE_SIZE));
}

static void a_write_touches_only_its_range(struct kunit *test)
{
	static const u32 edges[] = {
		0, 3, 4, PAGE_SIZE + 3, PAGE_SIZE + 10, PAGE_SIZE + 11, TOTAL
	};
	u8 *bytes = kunit_kmalloc(test, TOTAL, GFP_KERNEL);
	struct sefa_buffer buffer;
	u32 i, j;

	KUNIT_ASSERT_NOT_NULL(test, bytes);
	for (i = 0; i < TOTAL; i++)
		bytes[i] = i % 251 + 1;
	make_buffer(test->priv, &buffer);
	for (i = 0; i < ARRAY_SIZE(edges); i++) {
		for (j = i; j < ARRAY_SIZE(edges); j++) {
			sefa_buffer_write(&buffer, edges[i], bytes + edges[i], edges[j] - edges[i],
					  (i + j) % 2);
			expect_only(test, bytes, edges[i], edges[j]);
		}
	}
	sefa_buffer_release(&buffer);
}

static void an_extent_ends_with_its_page_or_span(struct kunit *test)
{
	static const struct {
		u32 page, offset, length;
	} wanted[] = {
		{ 0, PAGE_SIZE - 3, 3 },
		{ 1, 0, PAGE_SIZE },
		{ 2, 0, 7 },
		{ 0, SEFA_TEST_MARGIN, 1 },
		{ 2, PAGE_SIZE - SEFA_TEST_MARGIN - 7, 7 },
	};
	struct sefa_fixture *f = test->priv;
	struct sefa_buffer buffer;
	u32 i, at;

	make_buffer(f, &buffer);
	for (i = 0, at = 0; i < ARRAY_SIZE(wanted); at += wanted[i++].length) {
		struct sefa_extent extent = sefa_buffer_map(&buffer, at, TOTAL - at);

		KUNIT_EXPECT_PTR_EQ(test, extent.bytes,
				    byte_at(f, wanted[i].page * PAGE_SIZE + wanted[i].offset));
		KUNIT_EXPECT_EQ(test, extent.length, wanted[i].length);
		sefa_extent_unmap(&extent, false);
	}
	sefa_buffer_release(&buffer);
}

static void only_pages_that_adjoin_are_mapped_together(struct kunit *test)
{
	struct page *first = alloc_pages(GFP_KERNEL | __GFP_COMP, 2);
	struct page *array[] = { first, first + 1, first + 3, first + 2 };
	struct sefa_pages pages = { .backing.page_offset = 5, .array = array, .count = 4 };
	const struct {
		u32 offset, asked, given;
	} steps[] = {
		{ 0, 10, 10 },
		{ 0, PAGE_SIZE, PAGE_SIZE },
		{ 0, 3 * PAGE_SIZE, 2 * PAGE_SIZE - 5 },
		{ 2 * PAGE_SIZE, PAGE_SIZE, PAGE_SIZE - 5 },
	};
	u32 i;

	KUNIT_ASSERT_NOT_NULL(test, first);
	for (i = 0; i < ARRAY_SIZE(steps); i++) {
		u32 offset = steps[i].offset, length = steps[i].asked;
		void *bytes = sefa_pages_map(&pages.backing, offset, &length);

		KUNIT_EXPECT_PTR_EQ(test, bytes, page_address(array[offset / PAGE_SIZE]) + 5);
		KUNIT_EXPECT_EQ(test, length, steps[i].given);
		sefa_pages_unmap(&pages.backing, offset, bytes, length);
	}
	put_page(first);
}

static void a_closed_region_cannot_be_entered(struct kunit *test)
{
	struct sefa_fixture *f = test->priv;
	struct sefa_buffer buffer;

	make_buffer(f, &buffer);
	KUNIT_ASSERT_TRUE(test, sefa_buffer_enter(&buffer));
	sefa_buffer_leave(&buffer);
	sefa_gate_close(&f->mr->gate);
	KUNIT_EXPECT_FALSE(test, sefa_buffer_enter(&buffer));
	sefa_buffer_release(&buffer);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_write_touches_only_its_range),
	KUNIT_CASE(an_extent_ends_with_its_page_or_span),
	KUNIT_CASE(only_pages_that_adjoin_are_mapped_together),
	KUNIT_CASE(a_closed_region_cannot_be_entered),
	{}
};

SEFA_TEST_SUITE(pages, cases);
