/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A QP with its regions, which is used, broken and made again, over and over. */
#ifndef ENGINE_STRESS_LANE_H
#define ENGINE_STRESS_LANE_H

#include <linux/random.h>

#include "../user/user.h"
#include "ledger.h"

#define NR_NETDEVS 3
#define NR_PROCESSES 4
/* The last is a UD QP. */
#define LANES_PER_PROCESS 3
#define SQ_DEPTH 16
#define RECEIVES 8
#define RECEIVE_SIZE (SEFA_MAX_SEND + SEFA_UD_GAP)

#define below get_random_u32_below
#define one_in(n) (below(n) == 0)

/* Nothing is broken on purpose, so every request must succeed. */
extern bool calm;

/* What the lanes of a process share. */
struct device {
	struct user_context context;
	struct user_cq cq;
	struct user_ah ahs[NR_NETDEVS];
	u16 ah_numbers[NR_NETDEVS]; /* a saboteur changes them */
};

struct request {
	struct record *record; /* NULL if the slot is free */
	bool reads_back;
	u8 *sink; /* of a read; NULL once it has been taken away */
	struct user_mr mr; /* of the sink, unless that is unregistered */
};

struct lane {
	struct device *device;
	u32 index; /* in the directory */
	struct user_qp qp;
	u32 life; /* 0 between lives */

	/* Under the lock of its process. */
	struct user_mr source; /* the pattern */
	bool failed;
	u32 receives_owed; /* so many had been posted when it failed */

	bool damaged; /* a hint from the saboteur */
	u32 receives_posted;

	/* The rest is for the process's own thread. */
	u32 steps_left;
	u32 source_lkey;
	struct user_mr window; /* others write to it, each byte once */
	struct user_mr inbox; /* the buffers of the receives */
	struct request requests[SQ_DEPTH];
	u32 nr_requests;
	u32 receives[RECEIVES]; /* the value of receives_posted after each; 0 if free */
	const struct record *written; /* to be read back */
};

static inline u32 netdev_of(u32 lane_index)
{
	return lane_index / LANES_PER_PROCESS % NR_NETDEVS;
}

/* These need the lock of the process. */
void lane_begin(struct lane *lane);
void lane_fail(struct lane *lane);
void lane_drop_source(struct lane *lane);
/* Once the QP has been reset or destroyed, and the CQ has been read. */
void lane_end(struct lane *lane);

/* These return false if there was nothing to post. */
bool lane_post_requests(struct lane *lane);
bool lane_post_receives(struct lane *lane);
/* Deregisters and frees memory that the NIC may be writing to. */
void lane_drop_memory(struct lane *lane);
void lane_drop_inbox(struct lane *lane);
void lane_complete(struct lane *lane, const struct user_completion *completion);
/* It has failed, and all that was owed has completed. */
bool lane_is_flushed(const struct lane *lane);

#endif /* ENGINE_STRESS_LANE_H */
