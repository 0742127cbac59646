/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The part of libibverbs' private provider interface that sefa uses.
 *
 * No distribution ships that header, so its layouts are declared here. The
 * build defines VERBS_ABI, the private ABI number, and VERBS_RELEASE, the
 * rdma-core release: the table of operations has grown within one number.
 */
#ifndef SEFA_LIBIBVERBS_H
#define SEFA_LIBIBVERBS_H

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>
#include <stdbool.h>
#include <stdint.h>

/* Room for the core's part of a command or response. The driver's part follows it. */
#define VERBS_COMMAND(name)                                                                        \
	_Alignas(8) uint8_t core[sizeof(struct ib_uverbs_cmd_hdr) + sizeof(struct ib_uverbs_##name)]
#define VERBS_RESPONSE(name) uint32_t core[sizeof(struct ib_uverbs_##name##_resp) / 4]

enum {
	VERBS_MATCH_MODALIAS = 2,
	VERBS_QP_EX = 1 << 1,
	VERBS_LOG_ERR = 1,
	VERBS_MR_TYPE_DMABUF = 3,
};

struct verbs_match_ent {
	void *driver_data;
	union {
		const char *modalias;
		uint64_t driver_id;
	};
	uint16_t vendor;
	uint16_t device;
	uint8_t kind;
};

struct verbs_sysfs_dev;

struct verbs_device {
	struct ibv_device device;
	const struct verbs_device_ops *ops;
	int refcount;
	void *list[2];
	struct verbs_sysfs_dev *sysfs;
	uint64_t core_support;
};

struct verbs_device_ops {
	const char *name;
	uint32_t match_min_abi_version;
	uint32_t match_max_abi_version;
	const struct verbs_match_ent *match_table;
	void *static_providers, *match_device;
	struct verbs_context *(*alloc_context)(struct ibv_device *, int, void *);
	void *import_context;
	struct verbs_device *(*alloc_device)(struct verbs_sysfs_dev *);
	void (*uninit_device)(struct verbs_device *);
};

struct verbs_mr {
	struct ibv_mr mr;
	int type;
	int access;
};

struct verbs_qp {
	struct ibv_qp_ex ex;
	uint32_t comp_mask;
	void *xrcd;
};

/* Operations that sefa lacks are plain pointers, there to hold their places. */
struct verbs_context_ops {
	void *advise_mr;
#if VERBS_RELEASE >= 64
	void *alloc_buf;
#endif
	void *alloc_dm;
#if VERBS_RELEASE >= 59
	void *alloc_dmah;
#endif
	void *alloc_mw, *alloc_null_mr, *alloc_parent_domain;
	struct ibv_pd *(*alloc_pd)(struct ibv_context *);
	void *alloc_td, *async_event, *attach_counters_point_flow, *attach_mcast, *bind_mw;
	void *close_xrcd, *cq_event;
	struct ibv_ah *(*create_ah)(struct ibv_pd *, struct ibv_ah_attr *);
#if VERBS_RELEASE >= 65
	void *create_comp_cntr;
#endif
	void *create_counters;
	struct ibv_cq *(*create_cq)(struct ibv_context *, int, struct ibv_comp_channel *, int);
	struct ibv_cq_ex *(*create_cq_ex)(struct ibv_context *, struct ibv_cq_init_attr_ex *);
	void *create_flow, *create_flow_action_esp;
	struct ibv_qp *(*create_qp)(struct ibv_pd *, struct ibv_qp_init_attr *);
	struct ibv_qp *(*create_qp_ex)(struct ibv_context *, struct ibv_qp_init_attr_ex *);
	void *create_rwq_ind_table, *create_srq, *create_srq_ex, *create_wq;
#if VERBS_RELEASE >= 59
	void *dealloc_dmah;
#endif
	void *dealloc_mw;
	int (*dealloc_pd)(struct ibv_pd *);
	void *dealloc_td;
	int (*dereg_mr)(struct verbs_mr *);
	int (*destroy_ah)(struct ibv_ah *);
#if VERBS_RELEASE >= 65
	void *destroy_comp_cntr;
#endif
	void *destroy_counters;
	int (*destroy_cq)(struct ibv_cq *);
	void *destroy_flow, *destroy_flow_action;
	int (*destroy_qp)(struct ibv_qp *);
	void *destroy_rwq_ind_table, *destroy_srq, *destroy_wq, *detach_mcast;
#if VERBS_RELEASE >= 62
	void *dm_export_dmabuf_fd;
#endif
#if VERBS_RELEASE >= 64
	void *free_buf;
#endif
	void (*free_context)(struct ibv_context *);
	void *free_dm, *get_srq_num, *import_dm, *import_mr, *import_pd;
#if VERBS_RELEASE >= 65
	void *inc_comp_cntr, *inc_err_comp_cntr;
#endif
	void *modify_cq, *modify_flow_action_esp;
	int (*modify_qp)(struct ibv_qp *, struct ibv_qp_attr *, int);
	void *modify_qp_rate_limit, *modify_srq, *modify_wq, *open_qp, *open_xrcd;
	int (*poll_cq)(struct ibv_cq *, int, struct ibv_wc *);
	int (*post_recv)(struct ibv_qp *, struct ibv_recv_wr *, struct ibv_recv_wr **);
	int (*post_send)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);
	void *post_srq_ops, *post_srq_recv;
#if VERBS_RELEASE >= 65
	void *qp_attach_comp_cntr, *query_comp_cntr_caps;
#endif
	int (*query_device_ex)(struct ibv_context *, const struct ibv_query_device_ex_input *,
			       struct ibv_device_attr_ex *, size_t);
	void *query_ece;
	int (*query_port)(struct ibv_context *, uint8_t, struct ibv_port_attr *);
#if VERBS_RELEASE >= 62
	void *query_port_speed;
#endif
	int (*query_qp)(struct ibv_qp *, struct ibv_qp_attr *, int, struct ibv_qp_init_attr *);
	int (*query_qp_data_in_order)(struct ibv_qp *, enum ibv_wr_opcode, uint32_t);
	void *query_rt_values, *query_srq;
#if VERBS_RELEASE >= 65
	void *read_comp_cntr, *read_counters, *read_err_comp_cntr;
#else
	void *read_counters;
#endif
	void *reg_dm_mr;
	struct ibv_mr *(*reg_dmabuf_mr)(struct ibv_pd *, uint64_t, size_t, uint64_t, int, int);
	struct ibv_mr *(*reg_mr)(struct ibv_pd *, void *, size_t, uint64_t, int);
#if VERBS_RELEASE >= 59
	void *reg_mr_ex;
#endif
	int (*req_notify_cq)(struct ibv_cq *, int);
	void *rereg_mr, *resize_cq;
#if VERBS_RELEASE >= 65
	void *set_comp_cntr, *set_ece, *set_err_comp_cntr;
#else
	void *set_ece;
#endif
	void *unimport_dm, *unimport_mr, *unimport_pd;
};

#define VERBS_PASTE(name, number) name##number
#define VERBS_NUMBERED(name, number) VERBS_PASTE(name, number)
#define verbs_register_driver VERBS_NUMBERED(verbs_register_driver_, VERBS_ABI)
void verbs_register_driver(const struct verbs_device_ops *ops);

/* Allocates size zeroed bytes with the context at offset. Closes fd on failure. */
void *verbs_alloc_context(struct ibv_device *device, int fd, size_t size, void *offset,
			  uint32_t driver_id) __asm__("_verbs_init_and_alloc_context");
void verbs_uninit_context(struct verbs_context *context);
void verbs_set_ops(struct verbs_context *context, const struct verbs_context_ops *ops);
__attribute__((format(printf, 3, 4))) void verbs_log(struct verbs_context *context, uint32_t level,
						     const char *format,
						     ...) __asm__("__verbs_log");
int ibv_dontfork_range(void *base, size_t size);
int ibv_dofork_range(void *base, size_t size);

/* Each of these returns 0 or an errno value. */
#if VERBS_ABI >= 57
int ibv_cmd_get_context(struct verbs_context *context, void *cmd, size_t cmd_size, void *fds,
			void *resp, size_t resp_size);
#define verbs_get_context(context, cmd, cmd_size, resp, resp_size)                                 \
	ibv_cmd_get_context(context, cmd, cmd_size, NULL, resp, resp_size)
#else
int ibv_cmd_get_context(struct verbs_context *context, void *cmd, size_t cmd_size, void *resp,
			size_t resp_size);
#define verbs_get_context ibv_cmd_get_context
#endif
int ibv_cmd_query_device_any(struct ibv_context *context,
			     const struct ibv_query_device_ex_input *input,
			     struct ibv_device_attr_ex *attr, size_t attr_size, void *resp,
			     size_t *resp_size);
int ibv_cmd_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		       void *cmd, size_t cmd_size);
int ibv_cmd_alloc_pd(struct ibv_context *context, struct ibv_pd *pd, void *cmd, size_t cmd_size,
		     void *resp, size_t resp_size);
int ibv_cmd_dealloc_pd(struct ibv_pd *pd);
int ibv_cmd_reg_mr(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access,
		   struct verbs_mr *mr, void *cmd, size_t cmd_size, void *resp, size_t resp_size);
int ibv_cmd_dereg_mr(struct verbs_mr *mr);
int ibv_cmd_create_ah(struct ibv_pd *pd, struct ibv_ah *ah, struct ibv_ah_attr *attr, void *resp,
		      size_t resp_size);
int ibv_cmd_destroy_ah(struct ibv_ah *ah);
int ibv_cmd_create_cq(struct ibv_context *context, int entries, struct ibv_comp_channel *channel,
		      int vector, struct ibv_cq *cq, void *cmd, size_t cmd_size, void *resp,
		      size_t resp_size);
void verbs_init_cq(struct ibv_cq *cq, struct ibv_context *context, struct ibv_comp_channel *channel,
		   void *cq_context);
int ibv_cmd_destroy_cq(struct ibv_cq *cq);
int ibv_cmd_create_qp_ex(struct ibv_context *context, struct verbs_qp *qp,
			 struct ibv_qp_init_attr_ex *attr, void *cmd, size_t cmd_size, void *resp,
			 size_t resp_size);
int ibv_cmd_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		     struct ibv_qp_init_attr *init_attr, void *cmd, size_t cmd_size);
int ibv_cmd_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask, void *cmd,
		      size_t cmd_size);
int ibv_cmd_destroy_qp(struct ibv_qp *qp);

#endif /* SEFA_LIBIBVERBS_H */
