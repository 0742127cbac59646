// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "methods.h"

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <sefa/core_abi.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#define ATTRIBUTE(id, size, value)                                                                 \
	{                                                                                          \
		.attr_id = (id), .len = (size), .flags = UVERBS_ATTR_F_MANDATORY, .data = (value)  \
	}
#define HANDLE(id, handle) ATTRIBUTE(id, 0, handle)
#define NUMBER(id, value) ATTRIBUTE(id, sizeof(uint64_t), value)
#define POINTER(id, pointer) ATTRIBUTE(id, sizeof(*(pointer)), (uintptr_t)(pointer))
#define CALL(raw, object, method, attrs) call(raw, object, method, attrs, ARRAY_SIZE(attrs))

static int call(const struct raw *raw, uint16_t object, uint16_t method,
		struct ib_uverbs_attr *attrs, size_t count)
{
	size_t size = count * sizeof(*attrs);
	struct ib_uverbs_ioctl_hdr *header = malloc(sizeof(*header) + size);
	int err;

	CHECK(header);
	*header = (struct ib_uverbs_ioctl_hdr){ sizeof(*header) + size, object, method, count,
						.driver_id = RDMA_DRIVER_EFA };
	memcpy(header->attrs, attrs, size);
	err = ioctl(raw->context->cmd_fd, RDMA_VERBS_IOCTL, header) ? errno : 0;
	memcpy(attrs, header->attrs, size);
	free(header);
	return err;
}

int query_port_speed(const struct raw *raw, uint32_t port, uint64_t *speed)
{
	struct ib_uverbs_attr attrs[] = { NUMBER(SEFA_ATTR_PORT_SPEED_PORT_NUM, port),
					  POINTER(SEFA_ATTR_PORT_SPEED_RESP, speed) };

	return CALL(raw, UVERBS_OBJECT_DEVICE, SEFA_METHOD_QUERY_PORT_SPEED, attrs);
}

int query_counter_caps(const struct raw *raw, struct counter_caps *caps)
{
	struct ib_uverbs_attr attrs[] = {
		POINTER(SEFA_ATTR_COMP_CNTR_CAPS_MAX_COUNTERS, &caps->max_counters),
		POINTER(SEFA_ATTR_COMP_CNTR_CAPS_MAX_VALUE, &caps->max_value),
		POINTER(SEFA_ATTR_COMP_CNTR_CAPS_OPS, &caps->ops),
	};

	return CALL(raw, UVERBS_OBJECT_DEVICE, SEFA_METHOD_QUERY_COMP_CNTR_CAPS, attrs);
}

int create_counter(const struct raw *raw, struct sefa_comp_cntr_buffer successes,
		   struct sefa_comp_cntr_buffer errors, uint32_t *handle)
{
	struct ib_uverbs_attr attrs[] = {
		HANDLE(SEFA_ATTR_COMP_CNTR_HANDLE, 0),
		POINTER(SEFA_ATTR_CREATE_COMP_CNTR_COMP_BUFFER, &successes),
		POINTER(SEFA_ATTR_CREATE_COMP_CNTR_ERR_BUFFER, &errors),
	};
	int err = CALL(raw, SEFA_OBJECT_COMP_CNTR, SEFA_METHOD_COMP_CNTR_CREATE, attrs);

	*handle = attrs[0].data;
	return err;
}

int destroy_counter(const struct raw *raw, uint32_t handle)
{
	struct ib_uverbs_attr attrs[] = { HANDLE(SEFA_ATTR_COMP_CNTR_HANDLE, handle) };

	return CALL(raw, SEFA_OBJECT_COMP_CNTR, SEFA_METHOD_COMP_CNTR_DESTROY, attrs);
}

int modify_counter(const struct raw *raw, uint32_t handle, uint32_t entry, uint32_t change,
		   uint64_t value)
{
	struct ib_uverbs_attr attrs[] = { HANDLE(SEFA_ATTR_COMP_CNTR_HANDLE, handle),
					  NUMBER(SEFA_ATTR_COMP_CNTR_ENTRY, entry),
					  NUMBER(SEFA_ATTR_MODIFY_COMP_CNTR_OP, change),
					  NUMBER(SEFA_ATTR_MODIFY_COMP_CNTR_VALUE, value) };

	return CALL(raw, SEFA_OBJECT_COMP_CNTR, SEFA_METHOD_COMP_CNTR_MODIFY, attrs);
}

int read_counter(const struct raw *raw, uint32_t handle, uint32_t entry, uint64_t *value)
{
	struct ib_uverbs_attr attrs[] = { HANDLE(SEFA_ATTR_COMP_CNTR_HANDLE, handle),
					  NUMBER(SEFA_ATTR_COMP_CNTR_ENTRY, entry),
					  POINTER(SEFA_ATTR_READ_COMP_CNTR_VALUE, value) };

	return CALL(raw, SEFA_OBJECT_COMP_CNTR, SEFA_METHOD_COMP_CNTR_READ, attrs);
}

int attach_counter(const struct raw *raw, uint32_t handle, uint32_t op_mask)
{
	struct ib_uverbs_attr attrs[] = { HANDLE(SEFA_ATTR_ATTACH_QP_HANDLE, raw->qp_handle),
					  HANDLE(SEFA_ATTR_ATTACH_COMP_CNTR_HANDLE, handle),
					  NUMBER(SEFA_ATTR_ATTACH_OP_MASK, op_mask) };

	return CALL(raw, UVERBS_OBJECT_QP, SEFA_METHOD_QP_ATTACH_COMP_CNTR, attrs);
}
