/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One end of a verbs test: a device of either link type, with a QP and a registered buffer. */
#ifndef TESTS_NODE_H
#define TESTS_NODE_H

#include <check.h>
#include <errno.h>
#include <infiniband/sefadv.h>
#include <sefa/rings.h>
#include <string.h>

#define QKEY 0x1234
#define MAX_SEND 8928
#define ALL_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)

/* A part of a dma-buf. This is the layout of libefa's ext_mem_dmabuf. */
struct cq_memory {
	void *bytes;
	uint64_t length, offset;
	int32_t fd;
	uint32_t reserved;
};

/* Zero gives a default. */
struct shape {
	int host;
	bool unreliable;
	bool events;
	bool inline_receives;
	unsigned int depth, cq_depth;
	unsigned int rnr_retry; /* 1 + the count */
	uint32_t flags, key_space; /* link type efa knows only SEFADV_QP_UNSOLICITED_WRITE */
	uint32_t pool_size, overflow_size; /* the pool is at the start of its memory */
	size_t size;
	const char *device; /* the host's first if NULL */
	struct cq_memory cq_memory;
};

struct node {
	struct shape shape;
	bool native;
	/* These three depend on the release of libefa. */
	bool can_write;
	uint32_t max_inline, max_inline_write;
	struct ibv_context *context;
	union ibv_gid gid;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq_ex *cq_ex;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_qp_ex *qp_ex;
	struct ibv_mr *mr;
	char *memory;

	/* Where requests go. */
	struct ibv_ah *ah;
	uint32_t peer_qp, peer_qkey;
};

struct request {
	enum ibv_wr_opcode opcode;
	uint64_t id;
	void *local;
	uint32_t length;
	uint32_t lkey; /* the node's own if 0 */
	bool is_inline;
	void *remote;
	uint32_t rkey;
	uint32_t imm;
};

struct ibv_context *open_device(int host);
struct ibv_cq_ex *create_external_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
				     struct cq_memory memory);
struct node *node_open(struct shape shape);
/* Another QP on the same PD, CQ and buffer. */
struct node *node_clone(const struct node *node);
void node_start(struct node *node);
void node_set_state(struct node *node, enum ibv_qp_state state);
struct ibv_ah *make_ah(struct ibv_pd *pd, union ibv_gid gid);
void node_aim(struct node *node, const struct node *peer);
/* a is on host 1, and b on host 2, or on host 1 too if the test's argument is "local". */
void open_pair(struct node **a, struct node **b, struct shape shape);

/* Builds a request, between ibv_wr_start and ibv_wr_complete. */
void build(struct node *node, struct request request);
void post(struct node *node, struct request request);
void post_send(struct node *node, uint64_t id, size_t offset, uint32_t length);
void post_receive(struct node *node, uint64_t id, size_t offset, uint32_t length);
struct ibv_wc next_completion(struct node *node);
/* Checks the next completion's vendor_err. */
#define COMPLETES(node, name)                                                                      \
	({                                                                                         \
		struct ibv_wc wc_ = next_completion(node);                                         \
                                                                                                   \
		EQUAL(wc_.vendor_err, SEFA_STATUS_##name);                                         \
		EQUAL(wc_.status == IBV_WC_SUCCESS, !wc_.vendor_err);                              \
		wc_;                                                                               \
	})
void stays_quiet(struct node *node);

#endif /* TESTS_NODE_H */
