/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Ids of RDMA_VERBS_IOCTL that belong to the RDMA core, and that older kernels lack. There,
 * link type "efa" supplies the methods itself. Each is UVERBS_* in <rdma/ib_user_ioctl_cmds.h>.
 */
#ifndef SEFA_CORE_ABI_H
#define SEFA_CORE_ABI_H

/* On UVERBS_OBJECT_DEVICE. */
enum {
	SEFA_METHOD_QUERY_PORT_SPEED = 7,
	SEFA_METHOD_QUERY_COMP_CNTR_CAPS = 8,
};

enum {
	SEFA_ATTR_PORT_SPEED_PORT_NUM,
	SEFA_ATTR_PORT_SPEED_RESP, /* in 100 Mb/s */
};

enum {
	SEFA_ATTR_COMP_CNTR_CAPS_MAX_COUNTERS,
	SEFA_ATTR_COMP_CNTR_CAPS_MAX_VALUE,
	SEFA_ATTR_COMP_CNTR_CAPS_OPS,
};

/* On UVERBS_OBJECT_QP. */
enum {
	SEFA_METHOD_QP_ATTACH_COMP_CNTR = 2,
};

enum {
	SEFA_ATTR_ATTACH_QP_HANDLE,
	SEFA_ATTR_ATTACH_COMP_CNTR_HANDLE,
	SEFA_ATTR_ATTACH_OP_MASK,
};

enum {
	SEFA_OBJECT_COMP_CNTR = 19,
};

enum {
	SEFA_METHOD_COMP_CNTR_CREATE,
	SEFA_METHOD_COMP_CNTR_DESTROY,
	SEFA_METHOD_COMP_CNTR_MODIFY,
	SEFA_METHOD_COMP_CNTR_READ,
};

enum {
	SEFA_ATTR_COMP_CNTR_HANDLE = 0, /* of all four */
	SEFA_ATTR_COMP_CNTR_ENTRY = 1, /* to modify or read: 0 for successes, 1 for errors */
	SEFA_ATTR_MODIFY_COMP_CNTR_OP = 2, /* 0 sets, 1 adds */
	SEFA_ATTR_MODIFY_COMP_CNTR_VALUE = 3,
	SEFA_ATTR_READ_COMP_CNTR_VALUE = 2,
};

#endif /* SEFA_CORE_ABI_H */
