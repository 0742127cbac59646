/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Queue pairs: qp.c makes them, send.c and receive.c post to them. */
#ifndef SEFA_QP_H
#define SEFA_QP_H

#include "context.h"
#include "lock.h"
#include "requests.h"

#include <endian.h>
#include <sefa/rings.h>

/* Where in a WQE inline data starts. */
#define SEFA_INLINE_SEND_OFFSET offsetof(struct sefa_wqe, sge)
#define SEFA_INLINE_WRITE_OFFSET offsetof(struct sefa_wqe, local)

/* What the send and receive queues have in common. */
struct sefa_queue {
	struct sefa_lock lock;
	struct sefa_requests requests;
	char *ring;
	__le32 *doorbell; /* the producer word */
	uint32_t depth; /* slots in the ring */
	uint32_t slot_size;
	uint32_t producer; /* slots that the NIC has been told of */
	uint32_t consumer; /* of a send queue that has grown: slots known to have been read */
	struct sefa_mapping ring_mapping;
	struct sefa_mapping doorbell_mapping;
};

/* The sends being built in the ring, ahead of the producer. */
struct sefa_batch {
	struct sefa_wqe *wqe; /* the newest; NULL before the first and after an error */
	int err;
	bool must_kick;
};

/* Under the receive CQ's lock. */
struct sefa_pool {
	const char *bytes;
	uint32_t consumer; /* sends in it that have been read */
	char *fetched; /* the last send that had overflowed */
};

struct sefa_qp {
	struct verbs_qp verbs;
	struct sefa_queue sq;
	struct sefa_batch batch; /* under the SQ's lock */
	struct sefa_queue rq;
	struct sefa_pool pool;
	struct ibv_qp_cap cap;
	uint32_t flags; /* enum sefadv_qp_flags */
	bool signal_all;
};

static inline struct sefa_qp *to_sefa_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct sefa_qp, verbs.ex.qp_base);
}

static inline void *sefa_queue_slot(const struct sefa_queue *queue, uint32_t position)
{
	return queue->ring + (size_t)(position & (queue->depth - 1)) * queue->slot_size;
}

static inline void sefa_queue_publish(struct sefa_queue *queue, uint32_t producer)
{
	queue->producer = producer;
	__atomic_store_n(queue->doorbell, htole32((uint16_t)producer), __ATOMIC_RELEASE);
}

#define sefa_qp_refuse(qp, err, format, ...)                                                       \
	sefa_refuse(to_sefa_context((qp)->verbs.ex.qp_base.context), err, "QP %u: " format,        \
		    (qp)->verbs.ex.qp_base.qp_num, ##__VA_ARGS__)

struct ibv_qp *sefa_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr);
struct ibv_qp *sefa_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);
int sefa_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask);
int sefa_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init_attr);
int sefa_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags);
int sefa_destroy_qp(struct ibv_qp *qp);

int sefa_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr);
void sefa_qp_set_send_ops(struct ibv_qp_ex *qp);
int sefa_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);

#endif /* SEFA_QP_H */
