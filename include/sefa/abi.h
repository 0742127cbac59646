/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The driver's part of the verbs commands.
 *
 * The layout is EFA's. Names marked "native" exist only on link type "sefa".
 * A short command is read as if padded with zeroes, and a response is cut to
 * the caller's length. Reserved fields and comp_mask must be zero in commands.
 * An mmap key is the file offset for a MAP_SHARED mapping of the verbs file.
 */
#ifndef SEFA_ABI_H
#define SEFA_ABI_H

#include <linux/types.h>

#define SEFA_ABI_VERSION 2 /* native */
#define SEFA_EFA_ABI_VERSION 1
/* The modalias of a native device's parent. Its driver id is "unknown". */
#define SEFA_MODALIAS "platform:sefa"

enum {
	SEFA_UDATA_QUERY_DEVICE = 1 << 0,
	SEFA_UDATA_CREATE_AH = 1 << 1,
};

/* The limits of the response that the process heeds. */
enum {
	SEFA_EFA_HEEDS_MAX_TX_BATCH = 1 << 0,
	SEFA_EFA_HEEDS_MIN_SQ_WR = 1 << 1,
};

struct sefa_efa_alloc_context_cmd {
	__u32 heeds;
	__u8 reserved[4];
};

struct sefa_alloc_context_resp {
	__u32 comp_mask;
	__u32 udata_commands;
	__u16 sub_cqs_per_cq;
	__u16 max_inline_short; /* in a 64-byte WQE */
	__u32 max_sq_bytes;
	__u16 max_tx_batch; /* between two doorbells, in 64 bytes; 0 for no limit */
	__u16 min_sq_wr;
	__u16 max_inline; /* of a send, in the longest WQE */
	__u8 reserved[2];
};

/* EFA's capability bits. kernel/driver/link_type.c gives each profile its own. */
enum {
	SEFA_CAP_RDMA_READ = 1 << 0,
	SEFA_CAP_RNR_RETRY = 1 << 1,
	SEFA_CAP_CQ_EVENTS = 1 << 2,
	SEFA_CAP_CQ_SGID = 1 << 3,
	SEFA_CAP_POLLING_128 = 1 << 4,
	SEFA_CAP_RDMA_WRITE = 1 << 5,
	SEFA_CAP_UNSOLICITED_WRITE = 1 << 6,
	SEFA_CAP_CQ_EXTERNAL = 1 << 7,
	SEFA_CAP_COMP_CNTR = 1 << 8,
	SEFA_CAP_REQ_ID_64 = 1 << 9,
};

struct sefa_query_device_resp {
	__u32 comp_mask;
	__u32 max_sq_wr;
	__u32 max_rq_wr; /* descriptors */
	__u16 max_sq_sge;
	__u16 max_rq_sge;
	__u32 max_rdma_size;
	__u32 caps;
};

struct sefa_alloc_pd_resp {
	__u32 comp_mask;
	__u16 pdn;
	__u8 reserved[2];
};

enum {
	/* The region also answers to (key_space, app_key) within its PD. */
	SEFA_REG_MR_APP_KEY = 1 << 0,
	/* Its keys name nothing once any of its memory has been unmapped or replaced. */
	SEFA_REG_MR_UNTIL_UNMAPPED = 1 << 1,
	/* It lies in dmabuf_fd, and the core's start is its offset there. */
	SEFA_REG_MR_DMABUF = 1 << 2,
};

/*
 * A mapping of a dma-buf with this name (DMA_BUF_SET_NAME) stands for GPU memory. Both link
 * types register it by address even if it is PROT_NONE, as if with SEFA_REG_MR_UNTIL_UNMAPPED.
 */
#define SEFA_GPU_DMABUF_NAME "sefa-gpu"

/* Native, and optional. */
struct sefa_reg_mr_cmd {
	__u32 flags;
	__u32 key_space;
	__aligned_u64 app_key;
	__aligned_u64 cookie; /* for sefa_cqe.write.mr_cookie */
	__s32 dmabuf_fd;
	__u32 reserved;
};

enum {
	SEFA_CREATE_CQ_CHANNEL = 1 << 0,
	SEFA_CREATE_CQ_SGID = 1 << 1,
	SEFA_CREATE_CQ_REQ_ID_64 = 1 << 2,
};

/* The number of entries must be a power of two. */
struct sefa_create_cq_cmd {
	__u32 comp_mask;
	__u32 entry_size;
	__u16 num_sub_cqs; /* the context's sub_cqs_per_cq */
	__u8 flags;
	__u8 reserved[5];
};

enum {
	SEFA_CREATE_CQ_RESP_DOORBELL = 1 << 0,
};

struct sefa_create_cq_resp {
	__u32 comp_mask;
	__u8 reserved1[4];
	__aligned_u64 ring_key; /* read-only */
	__aligned_u64 ring_size;
	__u16 cq_index;
	__u8 reserved2[2];
	__u32 doorbell_offset;
	__aligned_u64 doorbell_key; /* one page */
};

/*
 * Each link type has its own command to create a QP, since EFA's keeps growing.
 *
 * In both, cap.max_send_wr is the SQ depth: a power of two, or 0 for no SQ, in
 * which case there is nothing to map. sq_ring_size / depth is the WQE size.
 * rq_ring_size is a power-of-two number of descriptors, or 0 likewise.
 */
enum {
	/* A write with immediate to this QP uses no receive. */
	SEFA_CREATE_QP_UNSOLICITED_WRITE = 1 << 0,
	/* Serve RDMA from hosts for which the PD holds no AH. */
	SEFA_CREATE_QP_RDMA_WITHOUT_AH = 1 << 1,
	/* Send to this host through the network stack too. */
	SEFA_CREATE_QP_NO_LOCAL_PATH = 1 << 2,
	/* Place each aligned 128 bytes once, with ascending stores. */
	SEFA_CREATE_QP_IN_ORDER_128 = 1 << 3,
};

/* Native. */
struct sefa_create_qp_cmd {
	__u32 rq_ring_size;
	__u32 sq_ring_size;
	__u32 key_space;
	__u16 flags;
	__u16 qpn; /* 0 for any. EADDRINUSE if a live one has its low bits */

	/* A receive pool, if pool_size is not 0. It needs a send queue. See rings.h. */
	__aligned_u64 pool_addr;
	__u32 pool_lkey;
	__u32 pool_size; /* from SEFA_MAX_POOLED_SEND and one block, to SEFA_MAX_POOL_SIZE */
	__u32 overflow_size; /* of kernel memory, for sends that find it full */
	__u32 reserved;
};

enum {
	SEFA_EFA_QP_SRD = 0,
};

enum {
	SEFA_EFA_CREATE_QP_UNSOLICITED_WRITE = 1 << 0,
	SEFA_EFA_CREATE_QP_REQ_ID_64 = 1 << 1,
};

struct sefa_efa_create_qp_cmd {
	__u32 comp_mask;
	__u32 rq_ring_size;
	__u32 sq_ring_size;
	__u32 driver_qp_type;
	__u16 flags;
	__u8 service_level;
	__u8 reserved[5];
};

/* QP numbers take 16 bits. Live ones differ modulo max_qp rounded up to 2^n. */
struct sefa_create_qp_resp {
	__u32 comp_mask;
	__u32 rq_doorbell_offset;
	__u32 sq_doorbell_offset;
	__u32 sq_ring_offset;
	__aligned_u64 rq_ring_key;
	__aligned_u64 rq_ring_size;
	__aligned_u64 rq_doorbell_key; /* one page */
	__aligned_u64 sq_doorbell_key; /* one page */
	__aligned_u64 sq_ring_key; /* the ring, rounded up to pages */
	__u16 send_sub_cq;
	__u16 recv_sub_cq;
	__u8 reserved[4];
};

enum {
	SEFA_CREATE_AH_RESP_LOCAL = 1 << 0, /* native: the GID is one of this host's */
};

struct sefa_create_ah_resp {
	__u32 comp_mask;
	__u16 ah;
	__u8 reserved[2];
};

/*
 * Native. At this key are read-only 32-bit watch words, for all links on the netdevs of one network
 * namespace. A QP's is the one at its number modulo SEFA_WATCH_WORDS, and grows by a step once the
 * QP has been destroyed.
 */
#define SEFA_WATCH_KEY 0x1000000000000ull
#define SEFA_WATCH_WORDS 1024
#define SEFA_WATCH_FAULTS 1u /* set in every word while one of those links injects faults */
#define SEFA_WATCH_STEP 2u

/* Driver methods of RDMA_VERBS_IOCTL, and their attributes. */
#define SEFA_DRIVER_NS 0x1000

/* Native, on UVERBS_OBJECT_QP. */
enum {
	SEFA_METHOD_QP_KICK = SEFA_DRIVER_NS, /* look at the send queue now */
	SEFA_METHOD_QP_FETCH, /* give the oldest send that has overflowed, or fail with ENOENT */
	SEFA_METHOD_QP_FAST_REG, /* register a range for peers to write, as long as the QP lasts */
	SEFA_METHOD_QP_INVALIDATE, /* end that, or fail with ENOENT */
	SEFA_METHOD_QP_GROW_SQ, /* double the requests that may be under way, or fail with ENOSPC */
};

enum {
	SEFA_ATTR_KICK_QP_HANDLE = SEFA_DRIVER_NS,
	SEFA_ATTR_KICK_CONSUMER, /* optional; a __u16 count of the WQEs that have left the ring */
};

enum {
	SEFA_ATTR_GROW_SQ_QP_HANDLE = SEFA_DRIVER_NS,
};

#define SEFA_MAX_GROWN_SQ 65536 /* a request's id has 16 bits */

enum {
	SEFA_ATTR_FETCH_QP_HANDLE = SEFA_DRIVER_NS,
	SEFA_ATTR_FETCH_BYTES,
};

enum {
	SEFA_ATTR_FAST_REG_QP_HANDLE = SEFA_DRIVER_NS,
	SEFA_ATTR_FAST_REG_CMD,
	SEFA_ATTR_FAST_REG_RESP,
};

#define SEFA_MAX_FAST_MRS 4096 /* of one QP */

struct sefa_fast_reg_cmd {
	__aligned_u64 addr;
	__aligned_u64 length;
	__aligned_u64 cookie;
};

struct sefa_fast_reg_resp {
	__aligned_u64 iova;
	__u32 rkey;
	__u32 reserved;
};

enum {
	SEFA_ATTR_INVALIDATE_QP_HANDLE = SEFA_DRIVER_NS,
	SEFA_ATTR_INVALIDATE_RKEY, /* 32 bits */
	SEFA_ATTR_INVALIDATE_USED, /* 32 bits, optional: 1 if a write had begun, or 0 */
};

/* On UVERBS_OBJECT_MR: which interconnects reach the region. None is named. */
enum {
	SEFA_METHOD_MR_QUERY = SEFA_DRIVER_NS,
};

enum {
	SEFA_ATTR_QUERY_MR_HANDLE = SEFA_DRIVER_NS,
	SEFA_ATTR_QUERY_MR_VALIDITY,
	SEFA_ATTR_QUERY_MR_RECV_ID,
	SEFA_ATTR_QUERY_MR_READ_ID,
	SEFA_ATTR_QUERY_MR_RDMA_RECV_ID,
};

/* On the method that creates a completion counter: where its two values are kept. */
enum {
	SEFA_ATTR_CREATE_COMP_CNTR_COMP_BUFFER = SEFA_DRIVER_NS,
	SEFA_ATTR_CREATE_COMP_CNTR_ERR_BUFFER,
};

enum {
	SEFA_COMP_CNTR_IN_DMABUF = 0,
	SEFA_COMP_CNTR_AT_ADDRESS = 1,
};

/* The layout of struct ib_uverbs_buffer_desc. The value is an aligned 64-bit word. */
struct sefa_comp_cntr_buffer {
	__u32 type;
	__s32 fd;
	__u32 flags; /* none */
	__u32 optional_flags; /* ignored */
	__aligned_u64 addr; /* or the offset in the dma-buf */
	__aligned_u64 length;
};

/* What a counter can count. An op mask has a bit for each. */
enum sefa_counted_op {
	SEFA_COUNT_SEND,
	SEFA_COUNT_RECV,
	SEFA_COUNT_READ,
	SEFA_COUNT_REMOTE_READ,
	SEFA_COUNT_WRITE,
	SEFA_COUNT_REMOTE_WRITE,
	SEFA_NR_COUNTED_OPS
};

/* After this a value goes on from 0. */
#define SEFA_COMP_CNTR_MAX_VALUE 0x7fffffffu

_Static_assert(sizeof(struct sefa_comp_cntr_buffer) == 32, "ABI layout");
_Static_assert(sizeof(struct sefa_alloc_context_resp) == 24, "ABI layout");
_Static_assert(sizeof(struct sefa_query_device_resp) == 24, "ABI layout");
_Static_assert(sizeof(struct sefa_reg_mr_cmd) == 32, "ABI layout");
_Static_assert(sizeof(struct sefa_create_cq_cmd) == 16, "ABI layout");
_Static_assert(sizeof(struct sefa_create_cq_resp) == 40, "ABI layout");
_Static_assert(sizeof(struct sefa_create_qp_cmd) == 40, "ABI layout");
_Static_assert(sizeof(struct sefa_efa_create_qp_cmd) == 24, "ABI layout");
_Static_assert(sizeof(struct sefa_create_qp_resp) == 64, "ABI layout");

#endif /* SEFA_ABI_H */
