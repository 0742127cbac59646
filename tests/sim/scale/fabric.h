/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Leaves and spines, with no fault but a full queue. All links have one rate. */
#ifndef SIM_SCALE_FABRIC_H
#define SIM_SCALE_FABRIC_H

#include "sim.h"

#define ROUND_TRIP (20 * US)
/* UDP, IPv4 and Ethernet, with its preamble and gap. */
#define FRAME_OVERHEAD (8 + 20 + 38)

struct fabric {
	u32 hosts;
	u32 leaf_size; /* its hosts, and the spines */
	u32 gigabits;
	u32 queue_bytes; /* at each port of a switch */
	u32 mark_bytes; /* 0 for no ECN */
};

extern struct fabric fabric;

#endif /* SIM_SCALE_FABRIC_H */
