// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The port's speed and completion counters. An RDMA core that has these verbs is given our
 * operations. For one that lacks them, the methods here take its part, under its ids.
 */
#include <rdma/uverbs_std_types.h>
#include <sefa/core_abi.h>

#include "comp_cntr.h"

#define UVERBS_MODULE_NAME sefa
#include <rdma/uverbs_named_ioctl.h>

#define INPUT(id, type) UVERBS_ATTR_PTR_IN(id, UVERBS_ATTR_TYPE(type), UA_MANDATORY)
#define OUTPUT(id, type) UVERBS_ATTR_PTR_OUT(id, UVERBS_ATTR_TYPE(type), UA_MANDATORY)
#define OPTIONAL_OUTPUT(id, type) UVERBS_ATTR_PTR_OUT(id, UVERBS_ATTR_TYPE(type), UA_OPTIONAL)
#define CONSTANT(id) UVERBS_ATTR_CONST_IN(id, u32, UA_MANDATORY)
#define COUNTER(id, access) UVERBS_ATTR_IDR(id, SEFA_OBJECT_COMP_CNTR, access, UA_MANDATORY)

#if !SEFA_CORE_HAS_PORT_SPEED
static int UVERBS_HANDLER(SEFA_METHOD_QUERY_PORT_SPEED)(struct uverbs_attr_bundle *attrs)
{
	struct ib_ucontext *context = ib_uverbs_get_ucontext(attrs);
	u64 speed;
	u32 port;
	int err;

	err = PTR_ERR_OR_ZERO(context) ?:
	      uverbs_get_const(&port, attrs, SEFA_ATTR_PORT_SPEED_PORT_NUM);
	if (err)
		return err;
	if (!rdma_is_port_valid(context->device, port))
		return -EINVAL;
	return sefa_query_port_speed(context->device, port, &speed) ?:
	       uverbs_copy_to(attrs, SEFA_ATTR_PORT_SPEED_RESP, &speed, sizeof(speed));
}

DECLARE_UVERBS_NAMED_METHOD(SEFA_METHOD_QUERY_PORT_SPEED, CONSTANT(SEFA_ATTR_PORT_SPEED_PORT_NUM),
			    OUTPUT(SEFA_ATTR_PORT_SPEED_RESP, u64));

ADD_UVERBS_METHODS(port_speed, UVERBS_OBJECT_DEVICE, &UVERBS_METHOD(SEFA_METHOD_QUERY_PORT_SPEED));
#endif

#if !SEFA_CORE_HAS_COMP_CNTR
static int copy_if_asked(struct uverbs_attr_bundle *attrs, u16 id, const void *value, size_t size)
{
	return uverbs_attr_is_valid(attrs, id) ? uverbs_copy_to(attrs, id, value, size) : 0;
}

static int UVERBS_HANDLER(SEFA_METHOD_QUERY_COMP_CNTR_CAPS)(struct uverbs_attr_bundle *attrs)
{
	struct ib_ucontext *context = ib_uverbs_get_ucontext(attrs);
	struct ib_comp_cntr_caps caps;

	if (IS_ERR(context))
		return PTR_ERR(context);
	return sefa_query_comp_cntr_caps(context->device, &caps, attrs) ?:
	       copy_if_asked(attrs, SEFA_ATTR_COMP_CNTR_CAPS_MAX_COUNTERS, &caps.max_counters,
			     sizeof(caps.max_counters)) ?:
	       copy_if_asked(attrs, SEFA_ATTR_COMP_CNTR_CAPS_MAX_VALUE, &caps.max_value,
			     sizeof(caps.max_value)) ?:
	       copy_if_asked(attrs, SEFA_ATTR_COMP_CNTR_CAPS_OPS, &caps.supported_qp_attach_ops,
			     sizeof(caps.supported_qp_attach_ops));
}

DECLARE_UVERBS_NAMED_METHOD(SEFA_METHOD_QUERY_COMP_CNTR_CAPS,
			    OPTIONAL_OUTPUT(SEFA_ATTR_COMP_CNTR_CAPS_MAX_COUNTERS, u32),
			    OPTIONAL_OUTPUT(SEFA_ATTR_COMP_CNTR_CAPS_MAX_VALUE, u64),
			    OPTIONAL_OUTPUT(SEFA_ATTR_COMP_CNTR_CAPS_OPS, u32));

ADD_UVERBS_METHODS(comp_cntr_caps, UVERBS_OBJECT_DEVICE,
		   &UVERBS_METHOD(SEFA_METHOD_QUERY_COMP_CNTR_CAPS));

static int UVERBS_HANDLER(SEFA_METHOD_COMP_CNTR_CREATE)(struct uverbs_attr_bundle *attrs)
{
	struct ib_uobject *object = uverbs_attr_get_uobject(attrs, SEFA_ATTR_COMP_CNTR_HANDLE);
	struct sefa_ib_comp_cntr *cntr = kzalloc(sizeof(*cntr), GFP_KERNEL_ACCOUNT);
	int err;

	if (!cntr)
		return -ENOMEM;
	cntr->ib.device = attrs->context->device;
	err = sefa_create_comp_cntr(&cntr->ib, attrs);
	if (err) {
		kfree(cntr);
		return err;
	}
	object->object = &cntr->ib;
	uverbs_finalize_uobj_create(attrs, SEFA_ATTR_COMP_CNTR_HANDLE);
	return 0;
}

static int free_comp_cntr(struct ib_uobject *object, enum rdma_remove_reason why,
			  struct uverbs_attr_bundle *attrs)
{
	struct ib_comp_cntr *ib = object->object;
	int err = sefa_destroy_comp_cntr(ib);

	if (!err)
		kfree(sefa_ib_of(comp_cntr, ib));
	return err;
}

static int UVERBS_HANDLER(SEFA_METHOD_COMP_CNTR_MODIFY)(struct uverbs_attr_bundle *attrs)
{
	struct ib_comp_cntr *ib = uverbs_attr_get_obj(attrs, SEFA_ATTR_COMP_CNTR_HANDLE);
	u32 entry, op;
	u64 value;

	return uverbs_get_const(&entry, attrs, SEFA_ATTR_COMP_CNTR_ENTRY) ?:
	       uverbs_get_const(&op, attrs, SEFA_ATTR_MODIFY_COMP_CNTR_OP) ?:
	       uverbs_copy_from(&value, attrs, SEFA_ATTR_MODIFY_COMP_CNTR_VALUE) ?:
	       sefa_modify_comp_cntr(ib, entry, op, value);
}

static int UVERBS_HANDLER(SEFA_METHOD_COMP_CNTR_READ)(struct uverbs_attr_bundle *attrs)
{
	struct ib_comp_cntr *ib = uverbs_attr_get_obj(attrs, SEFA_ATTR_COMP_CNTR_HANDLE);
	u32 entry;
	u64 value;

	return uverbs_get_const(&entry, attrs, SEFA_ATTR_COMP_CNTR_ENTRY) ?:
	       sefa_read_comp_cntr(ib, entry, &value) ?:
	       uverbs_copy_to(attrs, SEFA_ATTR_READ_COMP_CNTR_VALUE, &value, sizeof(value));
}

DECLARE_UVERBS_NAMED_METHOD(SEFA_METHOD_COMP_CNTR_CREATE,
			    COUNTER(SEFA_ATTR_COMP_CNTR_HANDLE, UVERBS_ACCESS_NEW));

DECLARE_UVERBS_NAMED_METHOD_DESTROY(SEFA_METHOD_COMP_CNTR_DESTROY,
				    COUNTER(SEFA_ATTR_COMP_CNTR_HANDLE, UVERBS_ACCESS_DESTROY));

DECLARE_UVERBS_NAMED_METHOD(SEFA_METHOD_COMP_CNTR_MODIFY,
			    COUNTER(SEFA_ATTR_COMP_CNTR_HANDLE, UVERBS_ACCESS_READ),
			    CONSTANT(SEFA_ATTR_COMP_CNTR_ENTRY),
			    CONSTANT(SEFA_ATTR_MODIFY_COMP_CNTR_OP),
			    INPUT(SEFA_ATTR_MODIFY_COMP_CNTR_VALUE, u64));

DECLARE_UVERBS_NAMED_METHOD(SEFA_METHOD_COMP_CNTR_READ,
			    COUNTER(SEFA_ATTR_COMP_CNTR_HANDLE, UVERBS_ACCESS_READ),
			    CONSTANT(SEFA_ATTR_COMP_CNTR_ENTRY),
			    OUTPUT(SEFA_ATTR_READ_COMP_CNTR_VALUE, u64));

DECLARE_UVERBS_NAMED_OBJECT(SEFA_OBJECT_COMP_CNTR, UVERBS_TYPE_ALLOC_IDR(free_comp_cntr),
			    &UVERBS_METHOD(SEFA_METHOD_COMP_CNTR_CREATE),
			    &UVERBS_METHOD(SEFA_METHOD_COMP_CNTR_DESTROY),
			    &UVERBS_METHOD(SEFA_METHOD_COMP_CNTR_MODIFY),
			    &UVERBS_METHOD(SEFA_METHOD_COMP_CNTR_READ));

static int UVERBS_HANDLER(SEFA_METHOD_QP_ATTACH_COMP_CNTR)(struct uverbs_attr_bundle *attrs)
{
	struct ib_comp_cntr *ib = uverbs_attr_get_obj(attrs, SEFA_ATTR_ATTACH_COMP_CNTR_HANDLE);
	struct ib_qp *qp = uverbs_attr_get_obj(attrs, SEFA_ATTR_ATTACH_QP_HANDLE);
	struct ib_qp_attach_comp_cntr_attr attr;

	return uverbs_get_flags32(&attr.op_mask, attrs, SEFA_ATTR_ATTACH_OP_MASK, U32_MAX) ?:
	       sefa_qp_attach_comp_cntr(qp, ib, &attr);
}

DECLARE_UVERBS_NAMED_METHOD(SEFA_METHOD_QP_ATTACH_COMP_CNTR,
			    UVERBS_ATTR_IDR(SEFA_ATTR_ATTACH_QP_HANDLE, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    COUNTER(SEFA_ATTR_ATTACH_COMP_CNTR_HANDLE, UVERBS_ACCESS_READ),
			    UVERBS_ATTR_FLAGS_IN(SEFA_ATTR_ATTACH_OP_MASK, u32, UA_MANDATORY));

ADD_UVERBS_METHODS(attaching, UVERBS_OBJECT_QP, &UVERBS_METHOD(SEFA_METHOD_QP_ATTACH_COMP_CNTR));
#endif

const struct uapi_definition sefa_newer_methods[] = {
#if !SEFA_CORE_HAS_PORT_SPEED
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &port_speed),
#endif
#if !SEFA_CORE_HAS_COMP_CNTR
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &comp_cntr_caps),
	UAPI_DEF_CHAIN_OBJ_TREE_NAMED(SEFA_OBJECT_COMP_CNTR),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_QP, &attaching),
#endif
	{}
};

const struct ib_device_ops sefa_newer_ops = {
#if SEFA_CORE_HAS_PORT_SPEED
	.query_port_speed = sefa_query_port_speed,
#endif
#if SEFA_CORE_HAS_COMP_CNTR
	.create_comp_cntr = sefa_create_comp_cntr,
	.destroy_comp_cntr = sefa_destroy_comp_cntr,
	.modify_comp_cntr = sefa_modify_comp_cntr,
	.qp_attach_comp_cntr = sefa_qp_attach_comp_cntr,
	.query_comp_cntr_caps = sefa_query_comp_cntr_caps,
	.read_comp_cntr = sefa_read_comp_cntr,

	INIT_RDMA_OBJ_SIZE(ib_comp_cntr, sefa_ib_comp_cntr, ib),
#endif
};
