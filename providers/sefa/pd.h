/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Protection domains, and the regions and address handles in them. */
#ifndef SEFA_PD_H
#define SEFA_PD_H

#include "context.h"

struct sefa_ah {
	struct ibv_ah ibv;
	uint16_t number;
	bool is_local;
};

static inline struct sefa_ah *to_sefa_ah(struct ibv_ah *ah)
{
	return container_of(ah, struct sefa_ah, ibv);
}

struct ibv_pd *sefa_alloc_pd(struct ibv_context *context);
int sefa_dealloc_pd(struct ibv_pd *pd);
struct ibv_mr *sefa_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access);
struct ibv_mr *sefa_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				  int fd, int access);
int sefa_dereg_mr(struct verbs_mr *mr);
struct ibv_ah *sefa_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr);
int sefa_destroy_ah(struct ibv_ah *ah);

#endif /* SEFA_PD_H */
