// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "pd.h"

#include <sefa/abi.h>
#include <sefa/rings.h>
#include <stdlib.h>
#include <sys/mman.h>

_Static_assert(SEFADV_AH_NONE == SEFA_AH_NONE, "public constant");
_Static_assert(SEFADV_WATCH_FAULTS == SEFA_WATCH_FAULTS, "public constant");
_Static_assert((int)SEFADV_MR_APP_KEY == (int)SEFA_REG_MR_APP_KEY, "public constant");
_Static_assert((int)SEFADV_MR_DMABUF == (int)SEFA_REG_MR_DMABUF, "public constant");

struct ibv_pd *sefa_alloc_pd(struct ibv_context *context)
{
	struct {
		VERBS_COMMAND(alloc_pd);
	} cmd = { 0 };
	struct {
		VERBS_RESPONSE(alloc_pd);
		struct sefa_alloc_pd_resp sefa;
	} resp = { 0 };
	struct ibv_pd *pd = calloc(1, sizeof(*pd));
	int err;

	if (!pd)
		return NULL;
	err = ibv_cmd_alloc_pd(context, pd, &cmd, sizeof(cmd), &resp, sizeof(resp));
	if (err) {
		free(pd);
		return null_with_errno(err);
	}
	return pd;
}

int sefa_dealloc_pd(struct ibv_pd *pd)
{
	int err = ibv_cmd_dealloc_pd(pd);

	if (!err)
		free(pd);
	return err;
}

static struct ibv_mr *register_region(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				      int access, const struct sefadv_mr_attr *options)
{
	struct {
		VERBS_COMMAND(reg_mr);
		struct sefa_reg_mr_cmd sefa;
	} cmd = { .sefa = {
			  .flags = options->flags,
			  .key_space = options->key_space,
			  .app_key = options->app_key,
			  .cookie = options->cookie,
			  .dmabuf_fd = options->dmabuf_fd,
			  .reserved = options->reserved,
		  } };
	struct {
		VERBS_RESPONSE(reg_mr);
	} resp = { 0 };
	bool in_dmabuf = options->flags & SEFADV_MR_DMABUF;
	void *start = in_dmabuf ? (void *)(uintptr_t)options->dmabuf_offset : addr;
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	int err;

	if (!mr)
		return NULL;
	err = ibv_cmd_reg_mr(pd, start, length, iova, access, mr, &cmd, sizeof(cmd), &resp,
			     sizeof(resp));
	if (err) {
		free(mr);
		return null_with_errno(err);
	}
	if (in_dmabuf)
		mr->type = VERBS_MR_TYPE_DMABUF;
	return &mr->mr;
}

struct ibv_mr *sefa_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access)
{
	return register_region(pd, addr, length, iova, access, &(struct sefadv_mr_attr){ 0 });
}

struct ibv_mr *sefa_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				  int fd, int access)
{
	struct sefadv_mr_attr options = {
		.flags = SEFADV_MR_DMABUF,
		.dmabuf_offset = offset,
		.dmabuf_fd = fd,
	};

	return register_region(pd, NULL, length, iova, access, &options);
}

/* Also does what ibv_reg_mr does around a provider, since ibv_dereg_mr undoes it. */
struct ibv_mr *sefadv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, unsigned int access,
			     const struct sefadv_mr_attr *attr, uint32_t inlen)
{
	struct sefadv_mr_attr options;
	struct ibv_mr *mr;
	bool is_pinned;
	int err;

	if (!sefadv_is_supported(pd->context->device))
		return null_with_errno(EOPNOTSUPP);
	err = sefa_copy_attr(to_sefa_context(pd->context), &options, sizeof(options), attr, inlen);
	if (err)
		return null_with_errno(err);
	is_pinned = !(options.flags & SEFADV_MR_DMABUF);
	if (is_pinned && ibv_dontfork_range(addr, length))
		return NULL;
	mr = register_region(pd, addr, length, (uintptr_t)addr + options.iova_offset, (int)access,
			     &options);
	if (!mr) {
		err = errno;
		if (is_pinned)
			ibv_dofork_range(addr, length);
		return null_with_errno(err);
	}
	mr->pd = pd;
	mr->addr = addr;
	mr->length = length;
	return mr;
}

int sefa_dereg_mr(struct verbs_mr *mr)
{
	int err = ibv_cmd_dereg_mr(mr);

	if (!err)
		free(mr);
	return err;
}

struct ibv_ah *sefa_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct {
		VERBS_RESPONSE(create_ah);
		struct sefa_create_ah_resp sefa;
	} resp = { 0 };
	struct sefa_ah *ah = calloc(1, sizeof(*ah));
	int err;

	if (!ah)
		return NULL;
	err = ibv_cmd_create_ah(pd, &ah->ibv, attr, &resp, sizeof(resp));
	if (err) {
		free(ah);
		return null_with_errno(err);
	}
	ah->number = resp.sefa.ah;
	ah->is_local = resp.sefa.comp_mask & SEFA_CREATE_AH_RESP_LOCAL;
	return &ah->ibv;
}

int sefa_destroy_ah(struct ibv_ah *ah)
{
	int err = ibv_cmd_destroy_ah(ah);

	if (!err)
		free(to_sefa_ah(ah));
	return err;
}

uint16_t sefadv_ah_number(struct ibv_ah *ah)
{
	return sefadv_is_supported(ah->context->device) ? to_sefa_ah(ah)->number : SEFADV_AH_NONE;
}

const uint32_t *sefadv_watch_qp(struct ibv_ah *ah, uint32_t qp_num)
{
	struct sefa_context *context = to_sefa_context(ah->context);
	int err = 0;

	if (!sefadv_is_supported(ah->context->device))
		return null_with_errno(EOPNOTSUPP);
	if (!to_sefa_ah(ah)->is_local)
		return null_with_errno(EREMOTE);
	pthread_mutex_lock(&context->qps_lock);
	if (!context->watch_words.base)
		err = sefa_map(context, &context->watch_words, SEFA_WATCH_KEY,
			       SEFA_WATCH_WORDS * sizeof(uint32_t), PROT_READ);
	pthread_mutex_unlock(&context->qps_lock);
	if (err)
		return null_with_errno(err);
	return (const uint32_t *)context->watch_words.base + qp_num % SEFA_WATCH_WORDS;
}
