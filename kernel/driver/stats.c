// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Counters, for `rdma statistic` and the hw_counters directories. */
#include "verbs.h"

#define DESCRIPTION(id, counter) { .name = #counter },
static const struct rdma_stat_desc port_counters[] = { SEFA_COUNTERS(DESCRIPTION) };
static const struct rdma_stat_desc device_counters[] = { SEFA_DEVICE_COUNTERS(DESCRIPTION) };

const char *sefa_device_counter_name(enum sefa_device_counter counter)
{
	return device_counters[counter].name;
}

/* They are cheap to read, so the core need not cache them. */
static struct rdma_hw_stats *alloc_port_stats(struct ib_device *ib, u32 port)
{
	return rdma_alloc_hw_stats_struct(port_counters, ARRAY_SIZE(port_counters), 0);
}

static struct rdma_hw_stats *alloc_device_stats(struct ib_device *ib)
{
	return rdma_alloc_hw_stats_struct(device_counters, ARRAY_SIZE(device_counters), 0);
}

static int get_stats(struct ib_device *ib, struct rdma_hw_stats *stats, u32 port, int index)
{
	struct sefa_device *device = sefa_device_of(ib);
	int i;

	for (i = 0; i < stats->num_counters; i++)
		stats->value[i] = port ? sefa_counter_read(device->nic, i) :
					 atomic64_read(&device->counters[i]);
	return stats->num_counters;
}

const struct ib_device_ops sefa_stats_ops = {
	.alloc_hw_device_stats = alloc_device_stats,
	.alloc_hw_port_stats = alloc_port_stats,
	.get_hw_stats = get_stats,
};
