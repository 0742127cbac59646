/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What all parts of one NIC share. */
#ifndef SEFA_NIC_BASE_STATE_H
#define SEFA_NIC_BASE_STATE_H

#include <linux/percpu.h>
#include <linux/ratelimit.h>
#include <linux/sizes.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>

#include "../../host.h"
#include "counters.h"
#include "faults.h"

#define SEFA_MAX_SEND 8928
#define SEFA_MAX_RDMA SZ_1G
#define SEFA_NAME_SIZE 64

/* All that the NIC knows of a link type. */
struct sefa_features {
	/* The driver hears doorbells by page faults, and there is no kick. */
	bool trapped_doorbell;
	bool unregistered_buffers; /* SEFA_LKEY_UNREGISTERED and SEFA_LKEY_COPIED */
	bool round_trips; /* in the CQEs of the send queue */
	bool app_keys; /* SEFA_WQE_APP_KEY */
	bool unsolicited_must_match; /* at both QPs of a write with immediate */
	bool strict_wqes; /* their control bits and reserved fields must be as hardware wants */
};

/* One RDMA device's use of a NIC. */
struct sefa_link {
	const struct sefa_features *features;
	u32 give_up_s; /* how long its requests wait for a silent peer */
};

struct sefa_nic {
	struct sefa_port *port;
	struct sefa_peers *peers;
	struct sefa_faults faults;
	struct xarray qps; /* by number */
	u16 last_qpn; /* only a hint, so unlocked */
	atomic_t nr_ahs; /* in all PDs */
	struct sefa_counters __percpu *counters;
	refcount_t refs; /* keeps the structure and the counters */

	bool explain; /* failures go to the log */
	struct ratelimit_state explain_limit;
	char name[SEFA_NAME_SIZE]; /* for the log and for tracepoints */
};

extern struct workqueue_struct *sefa_wq;

void sefa_nic_put(struct sefa_nic *nic);

static inline void sefa_count(struct sefa_nic *nic, enum sefa_counter counter, u64 amount)
{
	this_cpu_add(nic->counters->value[counter], amount);
}

#endif /* SEFA_NIC_BASE_STATE_H */
