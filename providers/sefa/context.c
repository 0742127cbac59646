// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Binding to a device, opening it and querying it. */
#include "context.h"
#include "cq.h"
#include "pd.h"
#include "qp.h"

#include <sefa/abi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int sefa_map(struct sefa_context *context, struct sefa_mapping *mapping, uint64_t key, size_t size,
	     int protection)
{
	void *base;

	size = (size + context->page_size - 1) & ~(context->page_size - 1);
	base = mmap(NULL, size, protection, MAP_SHARED, context->verbs.context.cmd_fd, (off_t)key);
	if (base == MAP_FAILED)
		return errno;
	*mapping = (struct sefa_mapping){ base, size };
	return 0;
}

void sefa_unmap(struct sefa_mapping *mapping)
{
	if (mapping->base)
		munmap(mapping->base, mapping->size);
}

int sefa_copy_attr(struct sefa_context *context, void *attr, size_t size, const void *given,
		   size_t given_size)
{
	const uint8_t *bytes = given;

	if (!given || given_size < sizeof(uint32_t))
		return sefa_refuse(context, EINVAL, "attr is missing, or inlen is too small");
	for (size_t i = size; i < given_size; i++)
		if (bytes[i])
			return sefa_refuse(context, EOPNOTSUPP, "attr sets an unknown field");
	memset(attr, 0, size);
	memcpy(attr, given, given_size < size ? given_size : size);
	return 0;
}

static int query_device(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
			struct ibv_device_attr_ex *attr, size_t attr_size)
{
	return ibv_cmd_query_device_any(context, input, attr, attr_size, NULL, NULL);
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr)
{
	struct {
		VERBS_COMMAND(query_port);
	} cmd = { 0 };

	return ibv_cmd_query_port(context, port, attr, &cmd, sizeof(cmd));
}

int sefadv_query_device(struct ibv_context *context, struct sefadv_device_attr *attr,
			uint32_t inlen)
{
	if (!sefadv_is_supported(context->device))
		return EOPNOTSUPP;
	if (inlen < sizeof(attr->max_sq_wr))
		return sefa_refuse(to_sefa_context(context), EINVAL, "inlen is too small");
	memset(attr, 0, inlen);
	memcpy(attr, &to_sefa_context(context)->limits,
	       inlen < sizeof(*attr) ? inlen : sizeof(*attr));
	return 0;
}

static void free_context(struct ibv_context *ibv_context)
{
	struct sefa_context *context = to_sefa_context(ibv_context);

	sefa_unmap(&context->watch_words);
	verbs_uninit_context(&context->verbs);
	pthread_mutex_destroy(&context->qps_lock);
	free(context->qps);
	free(context);
}

static const struct verbs_context_ops context_ops = {
	.alloc_pd = sefa_alloc_pd,
	.create_ah = sefa_create_ah,
	.create_cq = sefa_create_cq,
	.create_cq_ex = sefa_create_cq_ex,
	.create_qp = sefa_create_qp,
	.create_qp_ex = sefa_create_qp_ex,
	.dealloc_pd = sefa_dealloc_pd,
	.dereg_mr = sefa_dereg_mr,
	.destroy_ah = sefa_destroy_ah,
	.destroy_cq = sefa_destroy_cq,
	.destroy_qp = sefa_destroy_qp,
	.free_context = free_context,
	.modify_qp = sefa_modify_qp,
	.poll_cq = sefa_poll_cq,
	.post_recv = sefa_post_recv,
	.post_send = sefa_post_send,
	.query_device_ex = query_device,
	.query_port = query_port,
	.query_qp = sefa_query_qp,
	.query_qp_data_in_order = sefa_query_qp_data_in_order,
	.reg_dmabuf_mr = sefa_reg_dmabuf_mr,
	.reg_mr = sefa_reg_mr,
	.req_notify_cq = sefa_req_notify_cq,
};

static int open_in_kernel(struct sefa_context *context)
{
	struct {
		VERBS_COMMAND(get_context);
	} cmd = { 0 };
	struct {
		VERBS_RESPONSE(get_context);
		struct sefa_alloc_context_resp sefa;
	} resp = { 0 };
	int err = verbs_get_context(&context->verbs, &cmd, sizeof(cmd), &resp, sizeof(resp));

	if (err)
		return err;
	context->min_sq_wr = resp.sefa.min_sq_wr;
	context->limits.max_inline_send = resp.sefa.max_inline;
	context->limits.max_inline_write =
		resp.sefa.max_inline - (SEFA_INLINE_WRITE_OFFSET - SEFA_INLINE_SEND_OFFSET);
	return 0;
}

/* The limits cannot change while the device is open. */
static int read_limits(struct sefa_context *context)
{
	struct {
		VERBS_RESPONSE(ex_query_device);
		struct sefa_query_device_resp sefa;
	} resp = { 0 };
	size_t resp_size = sizeof(resp);
	struct ibv_device_attr_ex attr;
	int err = ibv_cmd_query_device_any(&context->verbs.context, NULL, &attr, sizeof(attr),
					   &resp, &resp_size);

	if (err)
		return err;
	context->limits.max_sq_wr = resp.sefa.max_sq_wr;
	context->limits.max_rq_wr = resp.sefa.max_rq_wr;
	context->limits.max_sq_sge = resp.sefa.max_sq_sge;
	context->limits.max_rq_sge = resp.sefa.max_rq_sge;
	context->limits.max_rdma_size = resp.sefa.max_rdma_size;
	context->max_cqe = attr.orig_attr.max_cqe;
	context->qps_mask = round_up_pow2(attr.orig_attr.max_qp) - 1;
	context->qps = calloc((size_t)context->qps_mask + 1, sizeof(struct sefa_qp *));
	return context->qps ? 0 : ENOMEM;
}

static struct verbs_context *alloc_context(struct ibv_device *device, int fd, void *private_data)
{
	struct sefa_context *context =
		verbs_alloc_context(device, fd, sizeof(*context), NULL, RDMA_DRIVER_UNKNOWN);
	int err;

	if (!context)
		return NULL;
	pthread_mutex_init(&context->qps_lock, NULL);
	context->page_size = sysconf(_SC_PAGESIZE);
	err = open_in_kernel(context);
	if (!err)
		err = read_limits(context);
	if (err) {
		free_context(&context->verbs.context);
		return null_with_errno(err);
	}
	verbs_set_ops(&context->verbs, &context_ops);
	return &context->verbs;
}

static struct verbs_device *alloc_device(struct verbs_sysfs_dev *sysfs)
{
	return calloc(1, sizeof(struct verbs_device));
}

static void free_device(struct verbs_device *device)
{
	free(device);
}

static const struct verbs_match_ent match_table[] = {
	{ .kind = VERBS_MATCH_MODALIAS, .modalias = SEFA_MODALIAS },
	{ 0 },
};

static const struct verbs_device_ops device_ops = {
	.name = "sefa",
	.match_min_abi_version = SEFA_ABI_VERSION,
	.match_max_abi_version = SEFA_ABI_VERSION,
	.match_table = match_table,
	.alloc_context = alloc_context,
	.alloc_device = alloc_device,
	.uninit_device = free_device,
};

bool sefadv_is_supported(struct ibv_device *device)
{
	return container_of(device, struct verbs_device, device)->ops == &device_ops;
}

__attribute__((constructor)) static void register_provider(void)
{
	verbs_register_driver(&device_ops);
}
