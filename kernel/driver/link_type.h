/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a device claims to be: its link type, its profile and its limits. */
#ifndef SEFA_DRIVER_LINK_TYPE_H
#define SEFA_DRIVER_LINK_TYPE_H

#include "../nic/nic.h"

enum sefa_limit {
	/* Objects in the device. */
	SEFA_MAX_QP,
	SEFA_MAX_CQ,
	SEFA_MAX_PD,
	SEFA_MAX_AH,
	SEFA_MAX_MR,
	SEFA_MAX_COMP_CNTR,
	SEFA_NR_OBJECT_KINDS,
	/* Entries in one queue. */
	SEFA_MAX_SQ_WR = SEFA_NR_OBJECT_KINDS,
	SEFA_MAX_RQ_WR,
	SEFA_MAX_CQE,
	/* What hardware may demand of a process. */
	SEFA_MAX_TX_BATCH,
	SEFA_MIN_SQ_WR,
	SEFA_SUB_CQS,
	SEFA_NR_LIMITS
};

/* The rings' 16-bit counters set these. */
#define SEFA_MOST_QPS 32768
#define SEFA_DEEPEST_SQ 16384
#define SEFA_DEEPEST_RING 32768

#define SEFA_USUAL_GBPS 100
#define SEFA_MOST_GBPS 1600

struct sefa_profile {
	const char *name;
	u32 part_id;
	u32 caps; /* SEFA_CAP_* */
	u16 max_inline;
};

struct sefa_link_type {
	bool native; /* it has the commands of abi.h that are marked so */
	struct sefa_features features;
	u32 give_up_s; /* at first */
	u64 max_mr_size;
	u16 max_wqe_size;
	u32 limits[SEFA_NR_LIMITS];
	const struct sefa_profile *profiles;
	unsigned int nr_profiles;
	const struct sefa_profile *default_profile;
};

extern const struct sefa_link_type sefa_native_type;
extern const struct sefa_link_type sefa_efa_type;

struct sefa_limit_info {
	const char *name;
	u32 lowest, highest;
	bool power_of_two;
	bool optional; /* 0 turns it off */
	bool efa_only;
};

extern const struct sefa_limit_info sefa_limit_info[SEFA_NR_LIMITS];

#endif /* SEFA_DRIVER_LINK_TYPE_H */
