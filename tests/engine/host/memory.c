// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "memory.h"

#include <linux/refcount.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/string.h>

/* A process's pages do not lie together in the kernel, so they are mapped one by one here too. */
#define PAGE_SIZE 4096

struct pinned {
	struct sefa_backing backing;
	u8 *bytes;
	bool charged;
};

/* It sets no limit. It is allocated so that the sanitizers check its references. */
struct mem_cgroup {
	refcount_t refs;
};

static struct pinned *pinned_of(struct sefa_backing *backing)
{
	return container_of(backing, struct pinned, backing);
}

static void *map(struct sefa_backing *backing, u64 offset, u32 *length)
{
	*length = min_t(u32, *length, PAGE_SIZE - (backing->page_offset + offset) % PAGE_SIZE);
	shim_task.mappings += SHIM_THREADS;
	shim_preempt();
	return pinned_of(backing)->bytes + offset;
}

static void unmap(struct sefa_backing *backing, u64 offset, void *bytes, u32 written)
{
	shim_assert(shim_task.mappings && bytes == pinned_of(backing)->bytes + offset);
	shim_task.mappings -= SHIM_THREADS;
}

static void uncharge(struct sefa_backing *backing)
{
	shim_assert(pinned_of(backing)->charged);
	pinned_of(backing)->charged = false;
}

static void release(struct sefa_backing *backing)
{
	might_sleep();
	shim_assert(!pinned_of(backing)->charged);
	kfree(pinned_of(backing));
}

struct sefa_backing *memory_pin(void *bytes)
{
	static const struct sefa_backing_ops ops = {
		.map = map, .unmap = unmap, .uncharge = uncharge, .release = release
	};
	struct pinned *pinned = kmalloc(sizeof(*pinned), GFP_KERNEL);

	*pinned = (struct pinned){
		.backing = { .ops = &ops, .page_offset = (unsigned long)bytes % PAGE_SIZE },
		.bytes = bytes,
		.charged = true,
	};
	return &pinned->backing;
}

struct sefa_backing *sefa_pin_for_request(struct mm_struct *mm, u64 start, u64 length,
					  bool writable)
{
	return memory_pin((void *)(unsigned long)start);
}

bool sefa_copy_for_request(struct mm_struct *mm, void *to, u64 start, u32 length)
{
	memcpy(to, (void *)(unsigned long)start, length);
	return true;
}

struct mem_cgroup *sefa_memcg_of_caller(void)
{
	struct mem_cgroup *memcg = kmalloc(sizeof(*memcg), GFP_KERNEL);

	refcount_set(&memcg->refs, 1);
	return memcg;
}

struct mem_cgroup *sefa_memcg_get(struct mem_cgroup *memcg)
{
	if (memcg)
		refcount_inc(&memcg->refs);
	return memcg;
}

void sefa_memcg_put(struct mem_cgroup *memcg)
{
	if (memcg && refcount_dec_and_test(&memcg->refs))
		kfree(memcg);
}

void *sefa_memcg_zalloc(struct mem_cgroup *memcg, size_t size, gfp_t flags)
{
	shim_assert(!memcg || atomic_read(&memcg->refs) > 0);
	return kzalloc(size, flags);
}
