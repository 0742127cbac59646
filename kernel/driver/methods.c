// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The driver's own ioctl methods. */
#include <rdma/uverbs_std_types.h>
#include <sefa/core_abi.h>

#include "external_cq.h"
#include "verbs.h"

#define UVERBS_MODULE_NAME sefa
#include <rdma/uverbs_named_ioctl.h>

static int UVERBS_HANDLER(SEFA_METHOD_QP_KICK)(struct uverbs_attr_bundle *attrs)
{
	struct ib_qp *ib = uverbs_attr_get_obj(attrs, SEFA_ATTR_KICK_QP_HANDLE);
	struct sefa_qp *qp = sefa_ib_of(qp, ib)->qp;
	u16 consumer;

	sefa_doorbell_ring(qp, SEFA_IN_KICK, SEFA_READ_WORD, ktime_get_ns());
	if (likely(!uverbs_attr_is_valid(attrs, SEFA_ATTR_KICK_CONSUMER)))
		return 0;
	consumer = sefa_qp_sq_consumer(qp);
	return uverbs_copy_to(attrs, SEFA_ATTR_KICK_CONSUMER, &consumer, sizeof(consumer));
}

DECLARE_UVERBS_NAMED_METHOD(SEFA_METHOD_QP_KICK,
			    UVERBS_ATTR_IDR(SEFA_ATTR_KICK_QP_HANDLE, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(SEFA_ATTR_KICK_CONSUMER, UVERBS_ATTR_TYPE(u16),
						UA_OPTIONAL));

static int UVERBS_HANDLER(SEFA_METHOD_QP_GROW_SQ)(struct uverbs_attr_bundle *attrs)
{
	struct ib_qp *ib = uverbs_attr_get_obj(attrs, SEFA_ATTR_GROW_SQ_QP_HANDLE);

	return sefa_qp_grow_sq(sefa_ib_of(qp, ib)->qp);
}

DECLARE_UVERBS_NAMED_METHOD(SEFA_METHOD_QP_GROW_SQ,
			    UVERBS_ATTR_IDR(SEFA_ATTR_GROW_SQ_QP_HANDLE, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_MANDATORY));

static int UVERBS_HANDLER(SEFA_METHOD_QP_FETCH)(struct uverbs_attr_bundle *attrs)
{
	struct ib_qp *ib = uverbs_attr_get_obj(attrs, SEFA_ATTR_FETCH_QP_HANDLE);
	struct sefa_overflow *oldest = sefa_qp_fetch(sefa_ib_of(qp, ib)->qp);
	int err;

	if (!oldest)
		return -ENOENT;
	err = uverbs_copy_to(attrs, SEFA_ATTR_FETCH_BYTES, oldest->bytes, oldest->length);
	kfree(oldest);
	return err;
}

DECLARE_UVERBS_NAMED_METHOD(SEFA_METHOD_QP_FETCH,
			    UVERBS_ATTR_IDR(SEFA_ATTR_FETCH_QP_HANDLE, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(SEFA_ATTR_FETCH_BYTES,
						UVERBS_ATTR_MIN_SIZE(SEFA_MAX_POOLED_SEND),
						UA_MANDATORY));

static int UVERBS_HANDLER(SEFA_METHOD_QP_FAST_REG)(struct uverbs_attr_bundle *attrs)
{
	struct ib_qp *ib = uverbs_attr_get_obj(attrs, SEFA_ATTR_FAST_REG_QP_HANDLE);
	struct sefa_fast_reg_resp response = {};
	struct sefa_fast_reg_cmd command;
	int err = uverbs_copy_from(&command, attrs, SEFA_ATTR_FAST_REG_CMD) ?:
		  sefa_fast_reg(ib, &command, &response);

	if (err)
		return err;
	err = uverbs_copy_to(attrs, SEFA_ATTR_FAST_REG_RESP, &response, sizeof(response));
	if (err)
		sefa_fast_mr_invalidate(sefa_ib_of(qp, ib)->qp, response.rkey);
	return err;
}

DECLARE_UVERBS_NAMED_METHOD(SEFA_METHOD_QP_FAST_REG,
			    UVERBS_ATTR_IDR(SEFA_ATTR_FAST_REG_QP_HANDLE, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_IN(SEFA_ATTR_FAST_REG_CMD,
					       UVERBS_ATTR_TYPE(struct sefa_fast_reg_cmd),
					       UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(SEFA_ATTR_FAST_REG_RESP,
						UVERBS_ATTR_TYPE(struct sefa_fast_reg_resp),
						UA_MANDATORY));

static int UVERBS_HANDLER(SEFA_METHOD_QP_INVALIDATE)(struct uverbs_attr_bundle *attrs)
{
	struct ib_qp *ib = uverbs_attr_get_obj(attrs, SEFA_ATTR_INVALIDATE_QP_HANDLE);
	u32 rkey;
	int result = uverbs_copy_from(&rkey, attrs, SEFA_ATTR_INVALIDATE_RKEY) ?:
		     sefa_fast_mr_invalidate(sefa_ib_of(qp, ib)->qp, rkey);

	if (result < 0 || !uverbs_attr_is_valid(attrs, SEFA_ATTR_INVALIDATE_USED))
		return min(result, 0);
	return uverbs_copy_to(attrs, SEFA_ATTR_INVALIDATE_USED, &result, sizeof(result));
}

DECLARE_UVERBS_NAMED_METHOD(SEFA_METHOD_QP_INVALIDATE,
			    UVERBS_ATTR_IDR(SEFA_ATTR_INVALIDATE_QP_HANDLE, UVERBS_OBJECT_QP,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    UVERBS_ATTR_PTR_IN(SEFA_ATTR_INVALIDATE_RKEY, UVERBS_ATTR_TYPE(u32),
					       UA_MANDATORY),
			    UVERBS_ATTR_PTR_OUT(SEFA_ATTR_INVALIDATE_USED, UVERBS_ATTR_TYPE(u32),
						UA_OPTIONAL));

ADD_UVERBS_METHODS(sefa_qp_methods, UVERBS_OBJECT_QP, &UVERBS_METHOD(SEFA_METHOD_QP_KICK),
		   &UVERBS_METHOD(SEFA_METHOD_QP_FETCH), &UVERBS_METHOD(SEFA_METHOD_QP_FAST_REG),
		   &UVERBS_METHOD(SEFA_METHOD_QP_INVALIDATE),
		   &UVERBS_METHOD(SEFA_METHOD_QP_GROW_SQ));

const struct uapi_definition sefa_native_methods[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_QP, &sefa_qp_methods),
	{}
};

static int UVERBS_HANDLER(SEFA_METHOD_MR_QUERY)(struct uverbs_attr_bundle *attrs)
{
	u16 none = 0;
	int id, err = 0;

	for (id = SEFA_ATTR_QUERY_MR_VALIDITY; !err && id <= SEFA_ATTR_QUERY_MR_RDMA_RECV_ID; id++)
		err = uverbs_copy_to(attrs, id, &none, sizeof(none));
	return err;
}

#define U16_OUTPUT(id) UVERBS_ATTR_PTR_OUT(id, UVERBS_ATTR_TYPE(u16), UA_MANDATORY)

DECLARE_UVERBS_NAMED_METHOD(SEFA_METHOD_MR_QUERY,
			    UVERBS_ATTR_IDR(SEFA_ATTR_QUERY_MR_HANDLE, UVERBS_OBJECT_MR,
					    UVERBS_ACCESS_READ, UA_MANDATORY),
			    U16_OUTPUT(SEFA_ATTR_QUERY_MR_VALIDITY),
			    U16_OUTPUT(SEFA_ATTR_QUERY_MR_RECV_ID),
			    U16_OUTPUT(SEFA_ATTR_QUERY_MR_READ_ID),
			    U16_OUTPUT(SEFA_ATTR_QUERY_MR_RDMA_RECV_ID));

ADD_UVERBS_METHODS(sefa_mr_methods, UVERBS_OBJECT_MR, &UVERBS_METHOD(SEFA_METHOD_MR_QUERY));

#define BUFFER_INPUT(id) \
	UVERBS_ATTR_PTR_IN(id, UVERBS_ATTR_TYPE(struct sefa_comp_cntr_buffer), UA_MANDATORY)

ADD_UVERBS_ATTRIBUTES_SIMPLE(sefa_comp_cntr_buffers, SEFA_OBJECT_COMP_CNTR,
			     SEFA_METHOD_COMP_CNTR_CREATE,
			     BUFFER_INPUT(SEFA_ATTR_CREATE_COMP_CNTR_COMP_BUFFER),
			     BUFFER_INPUT(SEFA_ATTR_CREATE_COMP_CNTR_ERR_BUFFER));

const struct uapi_definition sefa_efa_methods[] = {
	UAPI_DEF_CHAIN(sefa_newer_methods),
	UAPI_DEF_CHAIN(sefa_external_cq_attributes),
	UAPI_DEF_CHAIN_OBJ_TREE(SEFA_OBJECT_COMP_CNTR, &sefa_comp_cntr_buffers),
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_MR, &sefa_mr_methods),
	{}
};
