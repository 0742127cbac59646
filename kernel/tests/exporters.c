// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* dma-bufs of exporters that no guest has: a GPU's own memory, or one that will not pin. */
#include <kunit/test.h>
#include <linux/dma-buf.h>
#include <linux/dma-direct.h>

#include "../memory/dmabuf.h"

struct exporter {
	int attach_error, map_error;
	phys_addr_t addresses[2]; /* of its pages */
	int mappings;
};

static int attach(struct dma_buf *dmabuf, struct dma_buf_attachment *attachment)
{
	return ((struct exporter *)dmabuf->priv)->attach_error;
}

static struct sg_table *map(struct dma_buf_attachment *attachment, enum dma_data_direction way)
{
	struct exporter *exporter = attachment->dmabuf->priv;
	struct scatterlist *entry;
	struct sg_table *table;
	int i;

	if (exporter->map_error)
		return ERR_PTR(exporter->map_error);
	table = kzalloc(sizeof(*table), GFP_KERNEL);
	if (!table || sg_alloc_table(table, ARRAY_SIZE(exporter->addresses), GFP_KERNEL)) {
		kfree(table);
		return ERR_PTR(-ENOMEM);
	}
	for_each_sgtable_dma_sg(table, entry, i) {
		sg_dma_address(entry) = phys_to_dma(attachment->dev, exporter->addresses[i]);
		sg_dma_len(entry) = PAGE_SIZE;
	}
	exporter->mappings++;
	return table;
}

static void unmap(struct dma_buf_attachment *attachment, struct sg_table *table,
		  enum dma_data_direction way)
{
	((struct exporter *)attachment->dmabuf->priv)->mappings--;
	sg_free_table(table);
	kfree(table);
}

static void release(struct dma_buf *dmabuf)
{
}

static const struct dma_buf_ops exporter_ops = {
	.attach = attach,
	.map_dma_buf = map,
	.unmap_dma_buf = unmap,
	.release = release,
};

static struct dma_buf *export(struct kunit *test, struct exporter *exporter)
{
	DEFINE_DMA_BUF_EXPORT_INFO(info);
	struct dma_buf *dmabuf;

	info.ops = &exporter_ops;
	info.size = ARRAY_SIZE(exporter->addresses) * PAGE_SIZE;
	info.priv = exporter;
	dmabuf = dma_buf_export(&info);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, dmabuf);
	return dmabuf;
}

static phys_addr_t page_of_ram(struct kunit *test)
{
	void *page = kunit_kzalloc(test, PAGE_SIZE, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, page);
	return virt_to_phys(page);
}

static void expect_refusal(struct kunit *test, struct exporter exporter, const char *reason)
{
	struct dma_buf *dmabuf = export(test, &exporter);
	const char *why = "";

	KUNIT_EXPECT_EQ(test, PTR_ERR(sefa_dmabuf_import(dmabuf, 0, 8, &why)), -EOPNOTSUPP);
	KUNIT_EXPECT_NOT_NULL(test, strstr(why, reason));
	KUNIT_EXPECT_EQ(test, exporter.mappings, 0);
	KUNIT_EXPECT_TRUE(test, list_empty(&dmabuf->attachments));
	dma_buf_put(dmabuf);
}

static void what_the_cpu_cannot_reach_is_refused(struct kunit *test)
{
	phys_addr_t ram = page_of_ram(test);

	expect_refusal(test, (struct exporter){ .attach_error = -EINVAL }, "will not pin");
	expect_refusal(test, (struct exporter){ .map_error = -EBUSY }, "will not pin");
	/* Where a large BAR would be, and then the kernel's own memory. */
	expect_refusal(test, (struct exporter){ .addresses = { ram, BIT_ULL(45) } }, "not in RAM");
	expect_refusal(test, (struct exporter){ .addresses = { 0, ram } }, "not in RAM");
}

static void backings_in_one_buffer_share_a_mapping(struct kunit *test)
{
	struct exporter exporter = { .addresses = { page_of_ram(test), page_of_ram(test) } };
	struct dma_buf *dmabuf = export(test, &exporter);
	struct sefa_backing *backings[2];
	const char *why;
	u32 length = 8;
	void *bytes;
	int i;

	for (i = 0; i < ARRAY_SIZE(backings); i++) {
		backings[i] = sefa_dmabuf_import(dmabuf, i * PAGE_SIZE + 3, length, &why);
		KUNIT_ASSERT_NOT_ERR_OR_NULL(test, backings[i]);
	}
	dma_buf_put(dmabuf);
	for (i = 0; i < ARRAY_SIZE(backings); i++) {
		KUNIT_EXPECT_EQ(test, exporter.mappings, 1);
		bytes = backings[i]->ops->map(backings[i], 0, &length);
		KUNIT_EXPECT_EQ(test, virt_to_phys(bytes), exporter.addresses[i] + 3);
		backings[i]->ops->unmap(backings[i], 0, bytes, 0);
		backings[i]->ops->release(backings[i]);
	}
	KUNIT_EXPECT_EQ(test, exporter.mappings, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(what_the_cpu_cannot_reach_is_refused),
	KUNIT_CASE(backings_in_one_buffer_share_a_mapping),
	{}
};

static struct kunit_suite suite = { .name = "sefa-exporters", .test_cases = cases };
kunit_test_suite(suite);
