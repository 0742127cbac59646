/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The driver's own ioctl methods. Each takes a handle, and may have one more attribute. */
#ifndef SEFA_METHOD_H
#define SEFA_METHOD_H

#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sys/ioctl.h>

static inline int sefa_call(const struct ibv_context *context, uint16_t object, uint16_t method,
			    uint16_t attribute, uint32_t handle, const struct ib_uverbs_attr *more)
{
	union {
		struct ib_uverbs_ioctl_hdr header;
		char room[sizeof(struct ib_uverbs_ioctl_hdr) + 2 * sizeof(struct ib_uverbs_attr)];
	} call;

	call.header = (struct ib_uverbs_ioctl_hdr){
		.length = sizeof(call) - (more ? 0 : sizeof(*more)),
		.object_id = object,
		.method_id = method,
		.num_attrs = more ? 2 : 1,
		.driver_id = RDMA_DRIVER_UNKNOWN,
	};
	call.header.attrs[0] = (struct ib_uverbs_attr){
		.attr_id = attribute,
		.flags = UVERBS_ATTR_F_MANDATORY,
		.data = handle,
	};
	if (more)
		call.header.attrs[1] = *more;
	return ioctl(context->cmd_fd, RDMA_VERBS_IOCTL, &call) ? errno : 0;
}

#endif /* SEFA_METHOD_H */
