// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/kernel.h>
#include <linux/sizes.h>
#include <sefa/abi.h>
#include <sefa/rings.h>

#include "../compat.h"
#include "link_type.h"

#define EFA0_CAPS (SEFA_MAY_IMPORT_CQ_BUFFER ? SEFA_CAP_CQ_EXTERNAL : 0)
#define EFA1_CAPS (EFA0_CAPS | SEFA_CAP_RDMA_READ | SEFA_CAP_RNR_RETRY | SEFA_CAP_CQ_EVENTS | \
		   SEFA_CAP_CQ_SGID)
#define EFA2_CAPS (EFA1_CAPS | SEFA_CAP_RDMA_WRITE)
#define EFA3_CAPS (EFA2_CAPS | SEFA_CAP_UNSOLICITED_WRITE)
#define EFA4_CAPS (EFA3_CAPS | SEFA_CAP_COMP_CNTR | SEFA_CAP_REQ_ID_64)
#define NATIVE_CAPS (EFA3_CAPS & ~SEFA_CAP_CQ_EXTERNAL)

static const struct sefa_profile native_profiles[] = {
	{ .name = "sefa", .part_id = 0x5efa, .caps = NATIVE_CAPS, .max_inline = 224 },
};

static const struct sefa_profile efa_profiles[] = {
	{ .name = "efa0", .part_id = 0xefa0, .caps = EFA0_CAPS, .max_inline = 32 },
	{ .name = "efa1", .part_id = 0xefa1, .caps = EFA1_CAPS, .max_inline = 32 },
	{ .name = "efa2", .part_id = 0xefa2, .caps = EFA2_CAPS, .max_inline = 80 },
	{ .name = "efa3", .part_id = 0xefa3, .caps = EFA3_CAPS, .max_inline = 80 },
	{ .name = "efa4", .part_id = 0xefa4, .caps = EFA4_CAPS, .max_inline = 80 },
};

const struct sefa_link_type sefa_native_type = {
	.native = true,
	.features = { .unregistered_buffers = true, .round_trips = true, .app_keys = true },
	.give_up_s = 925, /* as TCP, with the default of tcp_retries2 */
	.max_mr_size = 1ULL << 39,
	.max_wqe_size = SEFA_WQE_MAX_SIZE,
	.limits = {
		[SEFA_MAX_QP] = 4096,
		[SEFA_MAX_CQ] = 8192,
		[SEFA_MAX_PD] = 4096,
		[SEFA_MAX_AH] = SZ_1M,
		[SEFA_MAX_MR] = SZ_1M,
		[SEFA_MAX_SQ_WR] = 4096,
		[SEFA_MAX_RQ_WR] = 32768,
		[SEFA_MAX_CQE] = 32768,
		[SEFA_SUB_CQS] = 1,
	},
	.profiles = native_profiles,
	.nr_profiles = ARRAY_SIZE(native_profiles),
	.default_profile = native_profiles,
};

const struct sefa_link_type sefa_efa_type = {
	.features = {
		.trapped_doorbell = true,
		.unsolicited_must_match = true,
		.strict_wqes = true,
	},
	.give_up_s = 10,
	.max_mr_size = 96ULL * SZ_1G,
	.max_wqe_size = 128,
	.limits = {
		[SEFA_MAX_QP] = 256,
		[SEFA_MAX_CQ] = 512,
		[SEFA_MAX_PD] = 256,
		[SEFA_MAX_AH] = 1024,
		[SEFA_MAX_MR] = 262144,
		[SEFA_MAX_COMP_CNTR] = 512,
		[SEFA_MAX_SQ_WR] = 4096,
		[SEFA_MAX_RQ_WR] = 32768,
		[SEFA_MAX_CQE] = 32768,
		[SEFA_SUB_CQS] = 1,
	},
	.profiles = efa_profiles,
	.nr_profiles = ARRAY_SIZE(efa_profiles),
	.default_profile = &efa_profiles[3],
};

const struct sefa_limit_info sefa_limit_info[SEFA_NR_LIMITS] = {
	[SEFA_MAX_QP] = { "max_qp", 1, SEFA_MOST_QPS },
	[SEFA_MAX_CQ] = { "max_cq", 1, SZ_64K },
	[SEFA_MAX_PD] = { "max_pd", 1, SZ_64K },
	[SEFA_MAX_AH] = { "max_ah", 1, SZ_4M },
	/* Half of all lkeys, so that a random one is soon found. */
	[SEFA_MAX_MR] = { "max_mr", 1, SZ_8M },
	[SEFA_MAX_COMP_CNTR] = { "max_comp_cntr", 1, SZ_64K, .efa_only = true },
	[SEFA_MAX_SQ_WR] = { "max_sq_wr", 1, SEFA_DEEPEST_SQ, .power_of_two = true },
	[SEFA_MAX_RQ_WR] = { "max_rq_wr", 1, SEFA_DEEPEST_RING, .power_of_two = true },
	[SEFA_MAX_CQE] = { "max_cqe", 1, SEFA_DEEPEST_RING, .power_of_two = true },
	/* With 1 for either, libefa could find that a batch has room for no WQE. */
	[SEFA_MAX_TX_BATCH] = { "max_tx_batch", 2, SZ_32K, .optional = true, .efa_only = true },
	[SEFA_MIN_SQ_WR] = { "min_sq_wr", 2, SEFA_DEEPEST_SQ, .optional = true, .efa_only = true },
	[SEFA_SUB_CQS] = { "sub_cqs", 1, SEFA_MOST_SUB_CQS, .efa_only = true },
};
