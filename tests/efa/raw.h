/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A QP of link type efa whose rings are written by hand, as GPU code writes them. */
#ifndef TESTS_RAW_H
#define TESTS_RAW_H

#include <commands.h>

#define RAW_SIZE (4 * MIB)
#define RAW_CQ_DEPTH 128

/* Zero gives a default. */
struct raw_shape {
	int host;
	uint32_t depth;
	uint16_t sub_cqs;
	bool req_id_64;
};

struct raw {
	struct raw_shape shape;
	struct ibv_context *context;
	union ibv_gid gid;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	char *memory;
	uint32_t rkey;

	uint32_t cq_handle, cq_depth, cq_consumer;
	const struct sefa_cqe *cqes;
	uint32_t *cq_doorbell;

	uint32_t qp_handle, qpn, sq_producer, rq_producer;
	uint16_t send_sub_cq, recv_sub_cq;
	struct sefa_wqe *sq;
	struct sefa_recv_desc *rq;
	uint32_t *sq_doorbell, *rq_doorbell;

	const struct raw *peer;
	uint16_t ah;
};

/* With no CQ or QP yet. */
struct raw *raw_open(struct raw_shape shape);
/* These two follow the shape, and return 0 or an errno. The QP is in RESET. */
int raw_make_cq(struct raw *raw);
int raw_make_qp(struct raw *raw);
void raw_aim(struct raw *raw, const struct raw *peer);
/* Both QPs are in RESET. b is on host 2, or on host 1 too if the test's argument is "local". */
void raw_pair(struct raw **a, struct raw **b, struct raw_shape shape);
void raw_set_state(struct raw *raw, enum ibv_qp_state state);
void raw_start(struct raw *raw);
void raw_destroy_qp(struct raw *raw);

/* A right WQE for the next slot, from the start of the memory to that of the peer's. */
struct sefa_wqe raw_wqe(const struct raw *raw, enum sefa_op op, uint32_t length);
void raw_write(struct raw *raw, struct sefa_wqe wqe);
void raw_ring(struct raw *raw);
void raw_post(struct raw *raw, struct sefa_wqe wqe);
/* A right receive, at the start of the memory. */
struct sefa_recv_desc raw_receive(const struct raw *raw, uint16_t length);
void raw_post_receive(struct raw *raw, struct sefa_recv_desc desc);
/* Waits for the next entry of a CQ that has one ring. */
struct sefa_cqe raw_completion(struct raw *raw);

#endif /* TESTS_RAW_H */
