// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <sefa/core_abi.h>

#include "../memory/dmabuf.h"
#include "command.h"
#include "external_cq.h"

#define UVERBS_MODULE_NAME sefa
#include <rdma/uverbs_named_ioctl.h>

#define refuse(device, ...) ERR_PTR(sefa_refuse(device, SEFA_CREATE_CQ_ERR, __VA_ARGS__))

static bool names_memory(const struct uverbs_attr_bundle *attrs)
{
	u16 id;

	for (id = SEFA_ATTR_CREATE_CQ_BUFFER_VA; id <= SEFA_ATTR_CREATE_CQ_BUF_UMEM; id++)
		if (uverbs_attr_is_valid(attrs, id))
			return true;
	return false;
}

struct sefa_backing *sefa_external_cq_get(struct sefa_device *device,
					  struct uverbs_attr_bundle *attrs, size_t size)
{
	struct sefa_backing *backing;
	u64 offset, length;
	const char *why;
	int fd;

	if (!names_memory(attrs))
		return NULL;
	if (!(device->caps & SEFA_CAP_CQ_EXTERNAL))
		return refuse(device, -EOPNOTSUPP, "the device has no CQs in external memory");
	if (uverbs_get_raw_fd(&fd, attrs, SEFA_ATTR_CREATE_CQ_BUFFER_FD) ||
	    uverbs_copy_from(&offset, attrs, SEFA_ATTR_CREATE_CQ_BUFFER_OFFSET) ||
	    uverbs_copy_from(&length, attrs, SEFA_ATTR_CREATE_CQ_BUFFER_LENGTH))
		return refuse(device, -EINVAL,
			      "a CQ's external memory is a dma-buf, an offset and a length");
	if (length < PAGE_ALIGN(size))
		return refuse(device, -EINVAL, "the CQ needs %zu external bytes, not %llu",
			      PAGE_ALIGN(size), length);
	if (!IS_ALIGNED(offset, SEFA_CQE_SHORT_SIZE))
		return refuse(device, -EINVAL, "a CQ cannot start at offset %llu, between entries",
			      offset);
	backing = sefa_dmabuf_get(fd, offset, PAGE_ALIGN(size), &why);
	if (IS_ERR(backing))
		return refuse(device, PTR_ERR(backing), "cannot put a CQ in a dma-buf: %s", why);
	return backing;
}

#if !SEFA_CORE_HAS_CQ_BUFFER
#define U64_INPUT(id) UVERBS_ATTR_PTR_IN(id, UVERBS_ATTR_TYPE(u64), UA_OPTIONAL)

ADD_UVERBS_ATTRIBUTES_SIMPLE(cq_buffer, UVERBS_OBJECT_CQ, UVERBS_METHOD_CQ_CREATE,
			     UVERBS_ATTR_RAW_FD(SEFA_ATTR_CREATE_CQ_BUFFER_FD, UA_OPTIONAL),
			     U64_INPUT(SEFA_ATTR_CREATE_CQ_BUFFER_OFFSET),
			     U64_INPUT(SEFA_ATTR_CREATE_CQ_BUFFER_LENGTH));
#endif

const struct uapi_definition sefa_external_cq_attributes[] = {
#if !SEFA_CORE_HAS_CQ_BUFFER
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_CQ, &cq_buffer),
#endif
	{}
};
