/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Two hosts, each with one CPU that needs time to send and to receive. */
#ifndef SIM_PAIR_H
#define SIM_PAIR_H

#include "sim.h"

#define KIB 1024
#define MIB (1024 * KIB)

struct network {
	const char *name;
	u32 paths; /* each way; the source port picks one */
	u32 bytes_per_us, queue_bytes; /* of each path */
	u64 delay; /* one way */
	u32 mtu;
	u32 batch_loss, packet_loss; /* in 10,000ths */
	bool has_dead_path; /* the first one to host 1 */
	bool has_ecn; /* it marks packets as RED does, more often as the queue grows */
	bool has_tcp; /* a flow that shares the first path to host 1 */
};

struct cpu {
	const char *name;
	u64 batch_ns; /* the stack's work for a GSO or GRO batch of any size */
	u64 send_kib_ns, receive_kib_ns;
	/* Other work takes the CPU at so many of 10,000 batches, for up to so long. */
	u32 stall_odds;
	u64 stall_ns;
	u64 timer_ns; /* to set one, and for its interrupt */
};

struct fate {
	u64 arrives_at; /* or would have, if it is dropped */
	bool is_dropped, is_marked;
};

/* hosts.c */
extern struct network network;
extern struct cpu cpu;
struct fate path_enqueue(u32 to, u32 path, u32 size);

/* tcp.c */
extern u64 tcp_bytes; /* that the queue has taken */
void tcp_start(void *unused, u64 value);

#endif /* SIM_PAIR_H */
