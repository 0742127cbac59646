/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Verbs on a NIC of the engine. objects.c does what the driver does, and rings.c what a verbs
 * provider does. No call fails: the program ends instead.
 */
#ifndef ENGINE_USER_USER_H
#define ENGINE_USER_USER_H

#include <nic/nic.h>

#include "../host/wire.h"

struct user_context {
	struct wire_netdev *netdev;
	struct sefa_nic *nic;
	bool efa; /* the link type */
	struct sefa_link link;
	struct sefa_pd pd;
};

struct user_ah {
	struct sefa_pd *pd;
	struct sefa_ah *ah;
	u16 number;
};

/* Its addresses are offsets. */
struct user_mr {
	struct sefa_pd *pd;
	struct sefa_mr *mr;
	u8 *bytes; /* NULL unless it is registered */
	u32 lkey, rkey;
};

struct user_cq {
	struct sefa_cq *cq;
	u8 *ring;
	struct sefa_cq_doorbell *doorbell;
	u32 depth, entry_size;
	u32 consumer;
	u32 events;
};

struct user_completion {
	struct sefa_cqe cqe;
	u8 message[SEFA_CQE_INLINE_SIZE]; /* of an unsolicited send */
};

struct user_qp_attr {
	struct user_cq *cq;
	bool unreliable;
	bool counted; /* one completion counter takes all its operations */
	u16 flags;
	u32 sq_depth, rq_depth;
};

struct user_qp {
	struct sefa_qp *qp; /* NULL once destroyed */
	struct user_trap *trap; /* on link type efa */
	struct user_counter *counter; /* or NULL */
	u16 number;
	struct sefa_wqe *sq;
	struct sefa_recv_desc *rq;
	struct sefa_sq_doorbell *sq_doorbell;
	struct sefa_rq_doorbell *rq_doorbell;
	u32 sq_depth, rq_depth;
	u16 sq_producer, rq_producer;
	bool must_kick;
};

/* objects.c */
void user_load_module(void);
void user_unload_module(void);

/* Adds a link to the netdev, with one PD. */
void user_open(struct user_context *context, struct wire_netdev *netdev, bool efa);
void user_close(struct user_context *context);

void user_create_ah(struct user_context *context, struct user_ah *ah, const struct wire_netdev *to);
void user_destroy_ah(struct user_ah *ah);

void user_reg_mr(struct user_context *context, struct user_mr *mr, void *bytes, size_t size,
		 u8 rights);
void user_dereg_mr(struct user_mr *mr);

void user_create_cq(struct user_context *context, struct user_cq *cq, u32 depth, u32 entry_size,
		    bool with_events);
void user_destroy_cq(struct user_cq *cq);
/* What its consumer will be after every completion so far, with those that are held back. */
u32 user_cq_end(struct user_cq *cq);

/* The caller serialises the calls on one QP, apart from posts. */
void user_create_qp(struct user_context *context, struct user_qp *qp, struct user_qp_attr attr);
void user_start_qp(struct user_qp *qp, u32 qkey, u8 rnr_retry);
void user_fail_qp(struct user_qp *qp);
void user_reset_qp(struct user_qp *qp);
void user_destroy_qp(struct user_qp *qp);

/* The system call of link type sefa. */
void user_kick(struct user_qp *qp);
/* The store to the doorbell on link type efa, with its page fault if it has one. */
void user_store_doorbell(struct user_qp *qp);

/* rings.c. The caller must not overfill a queue. */
void user_post_send(struct user_qp *qp, const struct sefa_wqe *wqe);
/* For the sends posted so far. */
void user_ring(struct user_qp *qp);
void user_post_recv(struct user_qp *qp, const struct sefa_recv_desc *descs, u32 count);
bool user_poll(struct user_cq *cq, struct user_completion *completion);
void user_arm(struct user_cq *cq);

#endif /* ENGINE_USER_USER_H */
