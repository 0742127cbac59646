/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An RDMA device: one link on a NIC. */
#ifndef SEFA_DRIVER_DEVICE_H
#define SEFA_DRIVER_DEVICE_H

#include <rdma/ib_verbs.h>

#include "../net/port.h"
#include "../nic/nic.h"
#include "link_type.h"

/* EFA's, and in its order. */
#define SEFA_DEVICE_COUNTERS(X) \
	X(SUBMITTED_CMDS, submitted_cmds) \
	X(COMPLETED_CMDS, completed_cmds) \
	X(CMDS_ERR, cmds_err) \
	X(NO_COMPLETION_CMDS, no_completion_cmds) \
	X(KEEP_ALIVE_RCVD, keep_alive_rcvd) \
	X(ALLOC_PD_ERR, alloc_pd_err) \
	X(CREATE_QP_ERR, create_qp_err) \
	X(CREATE_CQ_ERR, create_cq_err) \
	X(REG_MR_ERR, reg_mr_err) \
	X(ALLOC_UCONTEXT_ERR, alloc_ucontext_err) \
	X(CREATE_AH_ERR, create_ah_err) \
	X(MMAP_ERR, mmap_err)

enum sefa_device_counter {
	SEFA_DEVICE_COUNTERS(SEFA_COUNTER_NUMBER)
	SEFA_NR_DEVICE_COUNTERS
};

struct sefa_device {
	struct ib_device ib;
	const struct sefa_link_type *type;
	struct sefa_port *port;
	struct sefa_nic *nic;
	struct sefa_link link;
	struct list_head link_node;
	struct sefa_pci_claim *claim;
	struct {
		struct list_head node;
		struct sefa_mapping *page;
		u64 net_cookie; /* of the netdev's namespace */
	} watch;
	struct dentry *debug_directory;
	u32 gbps; /* the link speed that it reports */

	struct mutex lock; /* for the next four; the last three change only with no context open */
	unsigned int contexts;
	const struct sefa_profile *profile;
	u32 caps; /* the profile's, but for those that have been switched */
	u32 limits[SEFA_NR_LIMITS];

	atomic_t objects[SEFA_NR_OBJECT_KINDS];
	atomic_t next_pgoff;
	DECLARE_BITMAP(qp_slots, SEFA_MOST_QPS);
	atomic_t next_slot;
	atomic_t spare_qpn; /* if not 0, the next QP takes its slot */
	atomic64_t counters[SEFA_NR_DEVICE_COUNTERS];

	/* What users were last told. Only the listener touches them. */
	struct notifier_block listener;
	struct in6_addr known_address;
	bool known_up;

	/* Under the lock of the list of devices. */
	struct list_head node;
	bool removing;
	struct work_struct removal;
};

static inline struct sefa_device *sefa_device_of(struct ib_device *ib)
{
	return container_of(ib, struct sefa_device, ib);
}

/* Also resets the switches and the limits. */
static inline void sefa_device_set_profile(struct sefa_device *device,
					   const struct sefa_profile *profile)
{
	WRITE_ONCE(device->profile, profile);
	WRITE_ONCE(device->caps, profile->caps);
	memcpy(device->limits, device->type->limits, sizeof(device->limits));
}

#endif /* SEFA_DRIVER_DEVICE_H */
