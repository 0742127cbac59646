/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Verbs commands as the kernel takes them, with no library to check them first. */
#ifndef TESTS_COMMANDS_H
#define TESTS_COMMANDS_H

#include <node.h>
#include <rdma/ib_user_verbs.h>
#include <sefa/abi.h>

#define RAW_QKEY 7

/* A request and its response. Each has the core's part, and then the driver's. */
struct command {
	struct ib_uverbs_cmd_hdr header;
	union {
		char request[256];
		uint64_t response_address;
	};
	union {
		char response[256];
		uint32_t handle;
		struct ib_uverbs_reg_mr_resp mr;
		struct {
			struct ib_uverbs_create_cq_resp core;
			struct sefa_create_cq_resp driver;
		} cq;
		struct {
			struct ib_uverbs_create_qp_resp core;
			struct sefa_create_qp_resp driver;
		} qp;
		struct {
			uint32_t handle;
			struct sefa_create_ah_resp driver;
		} ah;
	};
	size_t size; /* of the header and the request */
};

struct qp_shape {
	uint32_t pd, send_cq, recv_cq;
	uint32_t depth, wqe_size;
	uint16_t flags;
	bool unreliable;
};

/* These only fill the command in. */
void alloc_pd(struct command *command);
void reg_mr(struct command *command, uint32_t pd, void *start, size_t length, int access);
void create_cq(struct command *command, uint32_t depth, uint32_t entry_size, int channel);
void create_qp(struct command *command, struct ibv_context *context, const struct qp_shape *shape);
void create_ah(struct command *command, uint32_t pd, union ibv_gid gid);
/* With the attributes that the usual way up to RTS needs. */
void modify_qp(struct command *command, uint32_t qp, enum ibv_qp_state state, int rnr_retry);
/* For any command that takes only a handle, such as those that destroy. */
void on_handle(struct command *command, uint32_t number, uint32_t handle);

/* 0 or an errno. */
int execute(struct ibv_context *context, const struct command *command);
int kick(struct ibv_context *context, uint32_t qp);

#endif /* TESTS_COMMANDS_H */
