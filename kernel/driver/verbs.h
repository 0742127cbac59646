/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The verbs objects, and the operations that the RDMA core calls. */
#ifndef SEFA_DRIVER_VERBS_H
#define SEFA_DRIVER_VERBS_H

#include <rdma/uverbs_ioctl.h>
#include <sefa/abi.h>

#include "../compat.h"
#include "device.h"

struct sefa_ib_context {
	struct ib_ucontext ib;
	struct mm_struct *mm; /* of the process that opened it */
};

struct sefa_ib_pd {
	struct ib_pd ib;
	struct sefa_pd pd;
};

struct sefa_ib_ah {
	struct ib_ah ib;
	struct sefa_ah *ah;
};

struct sefa_ib_cq {
	struct ib_cq ib;
	struct sefa_cq cq;
	struct sefa_mapping *ring;
	struct sefa_mapping *doorbell;
	struct sefa_locator *locator; /* for link type efa */
	struct sefa_backing *external; /* in place of the three above */
	bool req_id_64; /* its send completions may have 64-bit ids */
	atomic_t queues; /* so far; they take its sub-CQs in turn */
};

struct sefa_ib_comp_cntr {
	struct ib_comp_cntr ib;
	struct sefa_comp_cntr counter;
	atomic_t uses; /* one for each operation of each QP that it counts */
};

struct sefa_ib_queue {
	struct sefa_mapping *ring; /* both NULL for a queue of depth 0 */
	struct sefa_mapping *doorbell;
};

struct sefa_ib_qp {
	struct ib_qp ib;
	struct sefa_qp *qp;
	struct sefa_ib_queue sq;
	struct sefa_ib_queue rq;
	struct sefa_doorbell_trap *trap; /* for a send queue of link type efa */
	struct ib_qp_cap cap;

	struct mutex lock; /* for the next three, and for changes to qp */
	enum ib_qp_state state;
	u32 sq_psn;
	struct sefa_ib_comp_cntr *comp_cntrs[SEFA_NR_COUNTED_OPS]; /* each a use of it */
};

#define sefa_ib_of(kind, pointer) container_of(pointer, struct sefa_ib_##kind, ib)

static inline struct sefa_pd *sefa_pd_of(struct ib_pd *pd)
{
	return &sefa_ib_of(pd, pd)->pd;
}

static inline struct sefa_ib_context *sefa_context_of(struct ib_udata *udata)
{
	return rdma_udata_to_drv_context(udata, struct sefa_ib_context, ib);
}

/* Each file's share of what register.c gives the RDMA core. */
extern const struct ib_device_ops sefa_context_ops;
extern const struct ib_device_ops sefa_query_ops;
extern const struct ib_device_ops sefa_mr_ops;
int sefa_fast_reg(struct ib_qp *ib, const struct sefa_fast_reg_cmd *command,
		  struct sefa_fast_reg_resp *response);
extern const struct ib_device_ops sefa_cq_ops;
extern const struct ib_device_ops sefa_qp_ops;
extern const struct ib_device_ops sefa_qp_state_ops;
extern const struct ib_device_ops sefa_mmap_ops;
extern const struct ib_device_ops sefa_stats_ops;
extern const struct ib_device_ops sefa_newer_ops;
extern const struct uapi_definition sefa_newer_methods[];
extern const struct uapi_definition sefa_native_methods[];
extern const struct uapi_definition sefa_efa_methods[];
extern const struct attribute_group sefa_attribute_group;

/* query.c. In 100 Mb/s. */
int sefa_query_port_speed(struct ib_device *ib, u32 port, u64 *speed);

/* stats.c */
const char *sefa_device_counter_name(enum sefa_device_counter counter);

#endif /* SEFA_DRIVER_VERBS_H */
