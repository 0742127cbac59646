// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The NIC attaches to a dma-buf as hardware does, as a device whose bus addresses are physical
 * ones and that cannot do peer-to-peer. So the exporter pins the buffer, in RAM if it can.
 *
 * dma_buf_vmap() would be shorter, but it does not pin. And before Linux 6.16, udmabuf's maps
 * the wrong parts of a huge page.
 */
#include <linux/dma-buf.h>
#include <linux/dma-direct.h>
#include <linux/dma-map-ops.h>
#include <linux/memory_hotplug.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/vmalloc.h>
#include <linux/xarray.h>

#include "../compat.h"
#include "dmabuf.h"
#include "pages.h"

SEFA_IMPORT_NS(DMA_BUF);

/* An attachment maps a whole buffer, so all the backings in one buffer share it. */
struct import {
	struct kref refs;
	struct dma_buf *dmabuf;
	struct dma_buf_attachment *attachment;
	struct sg_table *table;
	struct page *pages[];
};

struct imported {
	struct sefa_pages pages; /* some of the import's */
	struct import *import;
	void *vmapped; /* or NULL */
};

static struct platform_device *importer;
/* By inode number. An entry holds no reference. */
static DEFINE_XARRAY(imports);

static unsigned long index_of(const struct dma_buf *dmabuf)
{
	return file_inode(dmabuf->file)->i_ino;
}

static void free_import(struct kref *refs)
{
	struct import *import = container_of(refs, struct import, refs);

	xa_cmpxchg(&imports, index_of(import->dmabuf), import, NULL, 0);
	if (!IS_ERR_OR_NULL(import->table))
		dma_buf_unmap_attachment_unlocked(import->attachment, import->table,
						  DMA_BIDIRECTIONAL);
	if (!IS_ERR(import->attachment))
		dma_buf_detach(import->dmabuf, import->attachment);
	dma_buf_put(import->dmabuf);
	kvfree(import);
}

/* NULL for a device's own memory, and for a bounce buffer. */
static struct page *ram_at(dma_addr_t address)
{
	struct page *page = pfn_to_online_page(PHYS_PFN(dma_to_phys(&importer->dev, address)));

	if (!page || PageReserved(page) || dma_need_sync(&importer->dev, address))
		return NULL;
	return page;
}

/* Not for_each_sgtable_dma_page(), which miscounts an entry that starts far into a huge page. */
static bool find_pages(struct import *import, unsigned long nr_pages)
{
	struct scatterlist *entry;
	unsigned long found = 0;
	u64 at;
	int i;

	for_each_sgtable_dma_sg(import->table, entry, i) {
		if (!PAGE_ALIGNED(sg_dma_address(entry) | sg_dma_len(entry)))
			return false;
		for (at = 0; at < sg_dma_len(entry) && found < nr_pages; at += PAGE_SIZE) {
			import->pages[found] = ram_at(sg_dma_address(entry) + at);
			if (!import->pages[found++])
				return false;
		}
		cond_resched();
	}
	return found == nr_pages;
}

static int attach(struct import *import, unsigned long nr_pages, const char **why)
{
	int err;

	import->attachment = dma_buf_attach(import->dmabuf, &importer->dev);
	if (!IS_ERR(import->attachment))
		import->table = dma_buf_map_attachment_unlocked(import->attachment,
								DMA_BIDIRECTIONAL);
	err = PTR_ERR_OR_ZERO(import->attachment) ?: PTR_ERR_OR_ZERO(import->table);
	if (err == -ENOMEM || err == -EINTR || err == -ERESTARTSYS) {
		*why = "its exporter ran out of memory, or was interrupted";
		return err;
	}
	if (err)
		*why = "its exporter will not pin it for a device that has no bus";
	else if (!find_pages(import, nr_pages))
		*why = "it is not in RAM, which is all that a software NIC can reach";
	else
		return 0;
	return -EOPNOTSUPP;
}

static struct import *create_import(struct dma_buf *dmabuf, const char **why)
{
	unsigned long nr_pages = PFN_UP(dmabuf->size);
	struct import *import;
	int err;

	if (get_dma_ops(&importer->dev) || device_iommu_mapped(&importer->dev)) {
		*why = "this machine translates the bus addresses of every device";
		return ERR_PTR(-EOPNOTSUPP);
	}
	import = kvzalloc(struct_size(import, pages, nr_pages), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!import)
		return ERR_PTR(-ENOMEM);
	kref_init(&import->refs);
	get_dma_buf(dmabuf);
	import->dmabuf = dmabuf;
	err = attach(import, nr_pages, why);
	if (err) {
		kref_put(&import->refs, free_import);
		return ERR_PTR(err);
	}
	/* If another thread was first, or memory is short, this one is just not shared. */
	xa_cmpxchg(&imports, index_of(dmabuf), NULL, import, GFP_KERNEL);
	return import;
}

static struct import *get_import(struct dma_buf *dmabuf, const char **why)
{
	struct import *import;

	xa_lock(&imports);
	import = xa_load(&imports, index_of(dmabuf));
	if (import && (import->dmabuf != dmabuf || !kref_get_unless_zero(&import->refs)))
		import = NULL;
	xa_unlock(&imports);
	return import ?: create_import(dmabuf, why);
}

static struct imported *imported_of(struct sefa_backing *backing)
{
	return container_of(backing, struct imported, pages.backing);
}

static void imported_uncharge(struct sefa_backing *backing)
{
}

static void imported_release(struct sefa_backing *backing)
{
	struct imported *imported = imported_of(backing);

	vunmap(imported->vmapped);
	kref_put(&imported->import->refs, free_import);
	kfree(imported);
}

static const struct sefa_backing_ops imported_ops = {
	.map = sefa_pages_map,
	.unmap = sefa_pages_unmap,
	.uncharge = imported_uncharge,
	.release = imported_release,
};

struct sefa_backing *sefa_dmabuf_import(struct dma_buf *dmabuf, u64 offset, u64 length,
					const char **why)
{
	struct imported *imported;
	struct import *import;

	if (!length || offset > dmabuf->size || length > dmabuf->size - offset) {
		*why = "the range is empty, or passes its end";
		return ERR_PTR(-EINVAL);
	}
	*why = "the kernel is out of memory";
	imported = kzalloc(sizeof(*imported), GFP_KERNEL_ACCOUNT);
	if (!imported)
		return ERR_PTR(-ENOMEM);
	import = get_import(dmabuf, why);
	if (IS_ERR(import)) {
		kfree(imported);
		return ERR_CAST(import);
	}
	imported->import = import;
	imported->pages = (struct sefa_pages){
		.backing = { &imported_ops, offset_in_page(offset) },
		.array = import->pages + PFN_DOWN(offset),
		.count = PFN_UP(offset + length) - PFN_DOWN(offset),
	};
	return &imported->pages.backing;
}

struct sefa_backing *sefa_dmabuf_get(int fd, u64 offset, u64 length, const char **why)
{
	struct dma_buf *dmabuf = dma_buf_get(fd);
	struct sefa_backing *backing;

	if (IS_ERR(dmabuf)) {
		*why = "the file descriptor is not that of a dma-buf";
		return ERR_CAST(dmabuf);
	}
	backing = sefa_dmabuf_import(dmabuf, offset, length, why);
	dma_buf_put(dmabuf);
	return backing;
}

void *sefa_dmabuf_vmap(struct sefa_backing *backing)
{
	struct imported *imported = imported_of(backing);

	imported->vmapped = vmap(imported->pages.array, imported->pages.count, VM_MAP, PAGE_KERNEL);
	return imported->vmapped ? imported->vmapped + backing->page_offset : NULL;
}

int __init sefa_dmabuf_init(void)
{
	importer = platform_device_register_full(&(struct platform_device_info){
		.name = "sefa-dma",
		.id = PLATFORM_DEVID_NONE,
		.dma_mask = DMA_BIT_MASK(64),
	});
	if (IS_ERR(importer))
		return PTR_ERR(importer);
	sefa_set_dma_coherent(&importer->dev);
	dma_set_max_seg_size(&importer->dev, UINT_MAX);
	return 0;
}

void sefa_dmabuf_exit(void)
{
	WARN_ON(!xa_empty(&imports));
	platform_device_unregister(importer);
}
