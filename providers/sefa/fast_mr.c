// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Fast MRs. The library keeps nothing for one. */
#include "method.h"
#include "qp.h"

#include <sefa/abi.h>
#include <string.h>

_Static_assert(SEFADV_MAX_FAST_MRS == SEFA_MAX_FAST_MRS, "public constant");

int sefadv_fast_reg(struct ibv_qp *qp, void *addr, size_t length, uint64_t cookie,
		    struct sefadv_fast_mr *mr)
{
	const struct sefa_fast_reg_cmd command = { (uintptr_t)addr, length, cookie };
	struct sefa_fast_reg_resp response = { 0 };
	const struct ib_uverbs_attr attrs[] = {
		sefa_attr(SEFA_ATTR_FAST_REG_CMD, &command, sizeof(command)),
		sefa_attr(SEFA_ATTR_FAST_REG_RESP, &response, sizeof(response)),
	};
	int err;

	if (!sefadv_is_supported(qp->context->device))
		return EOPNOTSUPP;
	err = sefa_call(qp->context, UVERBS_OBJECT_QP, SEFA_METHOD_QP_FAST_REG,
			SEFA_ATTR_FAST_REG_QP_HANDLE, qp->handle, attrs, 2);
	if (!err)
		*mr = (struct sefadv_fast_mr){ response.iova, response.rkey };
	return err;
}

int sefadv_invalidate(struct ibv_qp *qp, uint32_t rkey, bool *used)
{
	uint32_t answer = 0;
	struct ib_uverbs_attr attrs[] = {
		sefa_attr(SEFA_ATTR_INVALIDATE_RKEY, NULL, sizeof(rkey)),
		sefa_attr(SEFA_ATTR_INVALIDATE_USED, &answer, sizeof(answer)),
	};
	int err;

	if (!sefadv_is_supported(qp->context->device))
		return EOPNOTSUPP;
	/* So short an input lies in place of its address. */
	memcpy(&attrs[0].data, &rkey, sizeof(rkey));
	err = sefa_call(qp->context, UVERBS_OBJECT_QP, SEFA_METHOD_QP_INVALIDATE,
			SEFA_ATTR_INVALIDATE_QP_HANDLE, qp->handle, attrs, used ? 2 : 1);
	if (!err && used)
		*used = answer;
	return err;
}
