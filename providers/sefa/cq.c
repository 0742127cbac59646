// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cq.h"

#include <endian.h>
#include <sefa/abi.h>
#include <stdlib.h>
#include <sys/mman.h>

static int check_attr(struct sefa_context *context, const struct ibv_cq_init_attr_ex *attr)
{
	if (!attr->cqe || attr->cqe > context->max_cqe)
		return sefa_refuse(context, EINVAL, "a CQ holds 1 to %u entries, not %u",
				   context->max_cqe, attr->cqe);
	if (attr->wc_flags & ~(uint64_t)IBV_WC_STANDARD_FLAGS)
		return sefa_refuse(context, EOPNOTSUPP, "only the standard wc_flags exist");
	if (attr->comp_mask & ~IBV_CQ_INIT_ATTR_MASK_FLAGS)
		return sefa_refuse(context, EOPNOTSUPP, "a CQ's comp_mask may name only flags");
	if (attr->comp_mask && attr->flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED)
		return sefa_refuse(context, EOPNOTSUPP, "the only CQ flag is SINGLE_THREADED");
	return 0;
}

static void free_cq(struct sefa_cq *cq)
{
	sefa_unmap(&cq->ring_mapping);
	sefa_unmap(&cq->doorbell_mapping);
	free(cq->stale);
	free(cq);
}

static int map_cq(struct sefa_context *context, struct sefa_cq *cq,
		  const struct sefa_create_cq_resp *resp)
{
	int err = sefa_map(context, &cq->ring_mapping, resp->ring_key, resp->ring_size, PROT_READ);

	if (!err)
		err = sefa_map(context, &cq->doorbell_mapping, resp->doorbell_key,
			       context->page_size, PROT_READ | PROT_WRITE);
	if (err)
		return err;
	cq->ring = cq->ring_mapping.base;
	cq->doorbell = (void *)(cq->doorbell_mapping.base + resp->doorbell_offset);
	return 0;
}

static int create_in_kernel(struct sefa_context *context, struct sefa_cq *cq,
			    const struct ibv_cq_init_attr_ex *attr)
{
	struct {
		VERBS_COMMAND(create_cq);
		struct sefa_create_cq_cmd sefa;
	} cmd = { .sefa = {
			  .entry_size = cq->entry_size,
			  .num_sub_cqs = 1,
			  .flags = SEFA_CREATE_CQ_SGID |
				   (attr->channel ? SEFA_CREATE_CQ_CHANNEL : 0),
		  } };
	struct {
		VERBS_RESPONSE(create_cq);
		struct sefa_create_cq_resp sefa;
	} resp = { 0 };
	struct ibv_cq *ibv_cq = ibv_cq_ex_to_cq(&cq->ex);
	int err = ibv_cmd_create_cq(&context->verbs.context, (int)cq->depth, attr->channel,
				    (int)attr->comp_vector, ibv_cq, &cmd, sizeof(cmd), &resp,
				    sizeof(resp));

	if (err)
		return err;
	err = map_cq(context, cq, &resp.sefa);
	if (err)
		ibv_cmd_destroy_cq(ibv_cq);
	return err;
}

static struct ibv_cq_ex *create(struct sefa_context *context, struct ibv_cq_init_attr_ex *attr,
				uint32_t entry_size)
{
	int err = check_attr(context, attr);
	struct sefa_cq *cq;

	if (err)
		return null_with_errno(err);
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return NULL;
	cq->depth = round_up_pow2(attr->cqe);
	cq->entry_size = entry_size;
	cq->stale = calloc(cq->depth, sizeof(*cq->stale));
	err = cq->stale ? create_in_kernel(context, cq, attr) : ENOMEM;
	if (err) {
		free_cq(cq);
		return null_with_errno(err);
	}
	sefa_lock_init(&cq->lock,
		       !(attr->comp_mask && attr->flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED));
	sefa_cq_set_poll_ops(&cq->ex);
	return &cq->ex;
}

struct ibv_cq_ex *sefa_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	return create(to_sefa_context(context), attr, sizeof(struct sefa_cqe));
}

/* Also does what ibv_create_cq_ex does after a provider, since ibv_destroy_cq undoes it. */
struct ibv_cq_ex *sefadv_create_cq(struct ibv_context *ibv_context,
				   struct ibv_cq_init_attr_ex *cq_attr,
				   const struct sefadv_cq_attr *attr, uint32_t inlen)
{
	struct sefa_context *context = to_sefa_context(ibv_context);
	struct sefadv_cq_attr options;
	struct ibv_cq_ex *cq;
	int err;

	if (!sefadv_is_supported(ibv_context->device))
		return null_with_errno(EOPNOTSUPP);
	err = sefa_copy_attr(context, &options, sizeof(options), attr, inlen);
	if (!err && options.flags & ~SEFADV_CQ_INLINE_RECV)
		err = sefa_refuse(context, EOPNOTSUPP, "unknown CQ flags %#x", options.flags);
	if (err)
		return null_with_errno(err);
	cq = create(context, cq_attr, options.flags ? SEFA_CQE_LONG_SIZE : sizeof(struct sefa_cqe));
	if (cq)
		verbs_init_cq(ibv_cq_ex_to_cq(cq), ibv_context, cq_attr->channel,
			      cq_attr->cq_context);
	return cq;
}

struct ibv_cq *sefa_create_cq(struct ibv_context *context, int entries,
			      struct ibv_comp_channel *channel, int vector)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = entries,
					    .channel = channel,
					    .comp_vector = vector };

	return ibv_cq_ex_to_cq(sefa_create_cq_ex(context, &attr));
}

int sefa_destroy_cq(struct ibv_cq *cq)
{
	int err = ibv_cmd_destroy_cq(cq);

	if (!err)
		free_cq(to_sefa_cq(cq));
	return err;
}

int sefa_req_notify_cq(struct ibv_cq *ibv_cq, int solicited_only)
{
	struct sefa_cq *cq = to_sefa_cq(ibv_cq);

	if (unlikely(solicited_only))
		return sefa_refuse(to_sefa_context(ibv_cq->context), EOPNOTSUPP,
				   "there are no solicited events");
	pthread_mutex_lock(&ibv_cq->mutex);
	__atomic_store_n(&cq->doorbell->arm_count, htole32(++cq->arm_count), __ATOMIC_RELAXED);
	pthread_mutex_unlock(&ibv_cq->mutex);
	/* Either the NIC sees the request, or the caller's next poll sees the entry. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	return 0;
}
