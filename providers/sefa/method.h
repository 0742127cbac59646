/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The driver's own ioctl methods. Each takes a handle, and may have two more attributes. */
#ifndef SEFA_METHOD_H
#define SEFA_METHOD_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>

static inline struct ib_uverbs_attr sefa_attr(uint16_t id, const void *data, uint16_t size)
{
	return (struct ib_uverbs_attr){ .attr_id = id,
					.len = size,
					.flags = UVERBS_ATTR_F_MANDATORY,
					.data = (uintptr_t)data };
}

static inline int sefa_call(const struct ibv_context *context, uint16_t object, uint16_t method,
			    uint16_t attribute, uint32_t handle, const struct ib_uverbs_attr *more,
			    uint16_t nr_more)
{
	union {
		struct ib_uverbs_ioctl_hdr header;
		char room[sizeof(struct ib_uverbs_ioctl_hdr) + 3 * sizeof(*more)];
	} call;

	call.header = (struct ib_uverbs_ioctl_hdr){
		.length = sizeof(call.header) + (1 + nr_more) * sizeof(*more),
		.object_id = object,
		.method_id = method,
		.num_attrs = 1 + nr_more,
		.driver_id = RDMA_DRIVER_UNKNOWN,
	};
	call.header.attrs[0] = (struct ib_uverbs_attr){
		.attr_id = attribute,
		.flags = UVERBS_ATTR_F_MANDATORY,
		.data = handle,
	};
	for (uint16_t i = 0; i < nr_more; i++)
		call.header.attrs[1 + i] = more[i];
	return ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, &call) ? errno : 0;
}

#endif /* SEFA_METHOD_H */
