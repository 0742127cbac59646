/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a sefa device can do that verbs cannot express. Link with -lsefa.
 *
 * Calls that return int give 0 or an errno value; those that return a pointer
 * give NULL and set errno. A context of another provider gives EOPNOTSUPP.
 * Each inlen is the caller's sizeof(*attr), so that the structures can grow.
 */
#ifndef INFINIBAND_SEFADV_H
#define INFINIBAND_SEFADV_H

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * The lkey of a send-queue buffer that is not registered. Posting pins it,
 * against RLIMIT_MEMLOCK, until the request completes. Only the process that
 * opened the context may use it.
 */
#define SEFADV_LKEY_UNREGISTERED 0xffffffu

/*
 * The lkey for all the buffers of a send or a write of up to SEFADV_MAX_POOLED_SEND
 * bytes. Posting copies them to the kernel, at the cgroup's cost, and pins nothing.
 */
#define SEFADV_LKEY_COPIED 0xfffffeu

/* The slid of a completion whose sender has no AH in the receiver's PD. */
#define SEFADV_AH_NONE 0xffffu

/* The vendor_err of a request that could not pin its unregistered buffer. */
#define SEFADV_VENDOR_ERR_MEMLOCK 128

bool sefadv_is_supported(struct ibv_device *device);

struct sefadv_device_attr {
	uint32_t max_sq_wr;
	uint32_t max_rq_wr; /* bounds max_recv_wr * max_recv_sge */
	uint16_t max_sq_sge;
	uint16_t max_rq_sge;
	uint16_t max_inline_send;
	uint16_t max_inline_write;
	uint32_t max_rdma_size;
};

int sefadv_query_device(struct ibv_context *context, struct sefadv_device_attr *attr,
			uint32_t inlen);

/* One number for each (PD, GID): the slid of completions from that host. */
uint16_t sefadv_ah_number(struct ibv_ah *ah);

/* In a watch word: a link injects faults, which only traffic by the device meets. */
#define SEFADV_WATCH_FAULTS 1u

/* A word that changes when that QP of this host is destroyed. EREMOTE for another host's AH. */
const uint32_t *sefadv_watch_qp(struct ibv_ah *ah, uint32_t qp_num);

/* For a caller that spins: runs the packets that wait for its CPU. Returns 0 or an errno. */
int sefadv_kick_qp(struct ibv_qp *qp);

#define SEFADV_MAX_GROWN_SQ 65536

/* Doubles the send requests that may be under way. Returns 0 or an errno. */
int sefadv_grow_sq(struct ibv_qp *qp);

#define SEFADV_MAX_INLINE_RECV 224

enum sefadv_cq_flags {
	/*
	 * A send of up to SEFADV_MAX_INLINE_RECV bytes to an SRD QP uses no
	 * receive, and comes in its completion: see sefadv_wc_read_inline.
	 */
	SEFADV_CQ_INLINE_RECV = 1 << 0,
};

struct sefadv_cq_attr {
	uint32_t flags;
};

/* ibv_create_cq_ex with options. */
struct ibv_cq_ex *sefadv_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *cq_attr,
				   const struct sefadv_cq_attr *attr, uint32_t inlen);

enum sefadv_qp_flags {
	/* A write with immediate to this QP completes without using a receive. */
	SEFADV_QP_UNSOLICITED_WRITE = 1 << 0,
	/* Serve RDMA on qkey and key alone, without an AH for the requester. */
	SEFADV_QP_RDMA_WITHOUT_AH = 1 << 1,
	/* Send to this host through the network stack, as to any other. */
	SEFADV_QP_NO_LOCAL_PATH = 1 << 2,
	/*
	 * Data that this QP sends, writes or receives is placed in aligned
	 * 128-byte blocks, each written once with ascending stores. Receive
	 * buffers must start on such a boundary.
	 */
	SEFADV_QP_IN_ORDER_128 = 1 << 3,
	/* The caller serialises all use of the QP and its CQs: take no locks. */
	SEFADV_QP_SINGLE_THREADED = 1 << 4,
};

/* The longest SRD send between two QPs that have receive pools. */
#define SEFADV_MAX_POOLED_SEND 32704
#define SEFADV_MIN_POOL_SIZE (32 << 10)
#define SEFADV_MAX_POOL_SIZE (15 << 20)

struct sefadv_qp_attr {
	uint32_t flags;
	uint32_t key_space; /* where application keys sent to this QP are looked up */
	uint32_t qp_num; /* 2 to 65535, or 0 for any */

	/*
	 * Unless pool_size is 0, sends use no receives, but share this registered range.
	 * Those that find it full may take overflow_size bytes of the kernel's memory.
	 */
	uint32_t pool_lkey;
	uint64_t pool_addr;
	uint32_t pool_size;
	uint32_t overflow_size;
};

/* ibv_create_qp_ex with options. SRD is qp_type IBV_QPT_DRIVER in both calls. */
struct ibv_qp *sefadv_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *qp_attr,
				const struct sefadv_qp_attr *attr, uint32_t inlen);

enum sefadv_mr_flags {
	/* Also answer to app_key. EEXIST if the PD has it in this key space. */
	SEFADV_MR_APP_KEY = 1 << 0,
	/* Refuse its keys once any of its memory has been unmapped or replaced. */
	SEFADV_MR_UNTIL_UNMAPPED = 1 << 1,
	/* Its memory is in a dma-buf, and addr is only the address that its keys take. */
	SEFADV_MR_DMABUF = 1 << 2,
};

struct sefadv_mr_attr {
	uint32_t flags;
	uint32_t key_space;
	uint64_t app_key;
	uint64_t cookie; /* any value, for sefadv_wc_read_mr_cookie */
	uint64_t iova_offset; /* whole pages; added to the addresses that lkey and rkey take */
	uint64_t dmabuf_offset; /* as far into a page as addr is */
	int32_t dmabuf_fd;
	uint32_t reserved; /* 0 */
};

/* ibv_reg_mr with options. */
struct ibv_mr *sefadv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, unsigned int access,
			     const struct sefadv_mr_attr *attr, uint32_t inlen);

#define SEFADV_MAX_FAST_MRS 4096

struct sefadv_fast_mr {
	uint64_t iova; /* of its first byte */
	uint32_t rkey;
};

/* Lets peers write to the range, at less cost than an MR, until it is invalidated or qp ends. */
int sefadv_fast_reg(struct ibv_qp *qp, void *addr, size_t length, uint64_t cookie,
		    struct sefadv_fast_mr *mr);
/* Unless used is NULL, it says whether any write had begun. */
int sefadv_invalidate(struct ibv_qp *qp, uint32_t rkey, bool *used);

/*
 * After ibv_wr_rdma_read, _write or _write_imm: name the remote region by its
 * application key. The rkey is ignored, and the address is an offset.
 */
void sefadv_wr_set_app_key(struct ibv_qp_ex *qp, uint64_t app_key);

/* The calls below describe the current entry of an extended CQ. */

/* The sender of a received send whose slid is SEFADV_AH_NONE; else ENOENT. */
int sefadv_wc_read_sgid(struct ibv_cq_ex *cq, union ibv_gid *sgid);

/* True if the entry used no receive, so that its wr_id means nothing. */
bool sefadv_wc_is_unsolicited(struct ibv_cq_ex *cq);

/* The bytes of a send that used no receive, until the next entry or ibv_end_poll; else NULL. */
const void *sefadv_wc_read_inline(struct ibv_cq_ex *cq);

/* For the send queue: the least round trip to the request's host, in us. 0 if unknown or local. */
uint32_t sefadv_wc_read_round_trip(struct ibv_cq_ex *cq);

/* The cookie of the region that an IBV_WC_RECV_RDMA_WITH_IMM entry wrote to. */
uint64_t sefadv_wc_read_mr_cookie(struct ibv_cq_ex *cq);

#ifdef __cplusplus
}
#endif

#endif /* INFINIBAND_SEFADV_H */
