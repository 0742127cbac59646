/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Completion queues: cq.c makes them, poll.c reads them. */
#ifndef SEFA_CQ_H
#define SEFA_CQ_H

#include "context.h"
#include "lock.h"
#include "requests.h"

#include <sefa/rings.h>

struct sefa_cq {
	struct ibv_cq_ex ex;
	struct sefa_lock lock;
	const char *ring;
	struct sefa_cq_doorbell *doorbell;
	uint32_t depth;
	uint32_t entry_size;
	uint32_t consumer;
	/* For each slot: its QP was reset or destroyed after the NIC wrote it. */
	bool *stale;
	/* Copies of the current entry and of the request that it ended. */
	struct sefa_cqe entry;
	struct sefa_request request;
	_Alignas(uint64_t) char message[SEFA_CQE_INLINE_SIZE]; /* if the entry had one */
	const char *bytes; /* of a send that used no receive: in message, or its QP's pool */
	struct sefa_qp *lender; /* the QP, if the NIC is still to be given those blocks back */
	uint32_t arm_count; /* under the mutex in ex, so that arming may overlap a poll */
	struct sefa_mapping ring_mapping;
	struct sefa_mapping doorbell_mapping;
};

static inline struct sefa_cq *to_sefa_cq(struct ibv_cq *cq)
{
	return container_of((struct ibv_cq_ex *)cq, struct sefa_cq, ex);
}

struct ibv_cq *sefa_create_cq(struct ibv_context *context, int entries,
			      struct ibv_comp_channel *channel, int vector);
struct ibv_cq_ex *sefa_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
int sefa_destroy_cq(struct ibv_cq *cq);
int sefa_req_notify_cq(struct ibv_cq *cq, int solicited_only);

int sefa_poll_cq(struct ibv_cq *cq, int count, struct ibv_wc *wc);
void sefa_cq_set_poll_ops(struct ibv_cq_ex *cq);
/* Hides what the NIC has written for a QP. It must be writing no more. */
void sefa_cq_forget_qp(struct sefa_cq *cq, uint32_t qp_number);

#endif /* SEFA_CQ_H */
