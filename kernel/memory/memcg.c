// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Charging kernel memory to a cgroup from any context. */
#include <linux/irqflags.h> /* local_lock.h needs it, and does not include it on arm64 */
#include <linux/local_lock.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "../host.h"

/* In softirq the active cgroup is the CPU's, and PREEMPT_RT can interleave two softirqs there. */
static DEFINE_PER_CPU(local_lock_t, active_memcg_lock) = INIT_LOCAL_LOCK(active_memcg_lock);

struct mem_cgroup *sefa_memcg_of_caller(void)
{
	return get_mem_cgroup_from_mm(current->mm);
}

struct mem_cgroup *sefa_memcg_get(struct mem_cgroup *memcg)
{
#ifdef CONFIG_MEMCG
	if (memcg)
		css_get(&memcg->css);
#endif
	return memcg;
}

void sefa_memcg_put(struct mem_cgroup *memcg)
{
	mem_cgroup_put(memcg);
}

static void *zalloc_as(struct mem_cgroup *memcg, size_t size, gfp_t flags)
{
	struct mem_cgroup *other = set_active_memcg(memcg);
	void *memory = kzalloc(size, flags | __GFP_NOWARN | (memcg ? __GFP_ACCOUNT : 0));

	set_active_memcg(other);
	return memory;
}

void *sefa_memcg_zalloc(struct mem_cgroup *memcg, size_t size, gfp_t flags)
{
	void *memory;

	if (in_task())
		return zalloc_as(memcg, size, flags);
	local_lock(&active_memcg_lock);
	memory = zalloc_as(memcg, size, flags);
	local_unlock(&active_memcg_lock);
	return memory;
}
