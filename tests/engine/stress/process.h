/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A process: one thread that posts and polls on a device, and others that break things under it. */
#ifndef ENGINE_STRESS_PROCESS_H
#define ENGINE_STRESS_PROCESS_H

#include "lane.h"

struct process {
	u32 index;
	struct wire_netdev **netdevs; /* of all hosts */
	struct mutex lock; /* as the RDMA core's on each object: it stays while a verb uses it */
	bool open;
	struct device device;
	struct lane lanes[LANES_PER_PROCESS];
};

/* The process's own thread. It ends once the ledger is full. */
void process_run(void *argument);
/* From another thread. */
void process_sabotage(struct process *process);

#endif /* ENGINE_STRESS_PROCESS_H */
