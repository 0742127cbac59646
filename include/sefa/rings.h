/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The rings and doorbells that a process shares with the NIC.
 *
 * The layout is EFA's. Fields marked "native" use bytes that EFA reserves, and
 * are read or written only on link type "sefa". Descriptors are in host byte
 * order and doorbell words are little-endian.
 *
 * Send queue. The process writes whole WQEs to slot (producer mod depth), then
 * stores the free-running 16-bit producer with release order. The NIC copies
 * WQEs out in order and reports no consumer index: each completion frees one
 * slot. A native process then issues a full barrier and kicks, unless
 * nic_awake is set and no new WQE names unregistered memory. The NIC clears
 * nic_awake, issues a full barrier and reads the producer once more before it
 * stops looking.
 *
 * Receive queue. The same, but the producer counts descriptors, a request ends
 * at SEFA_RECV_LAST, and there is no kick.
 *
 * Completion queue. The NIC stores the flags byte last, with release order.
 * Its phase bit is 1 on the first lap. The process publishes how many entries
 * it has consumed, and the NIC holds completions back while the ring is full.
 * (libefa may not publish it; see kernel/driver/efa/locator.c.)
 * A native process asks for one event by adding 1 to arm_count and issuing a
 * full barrier; the next entry written raises it. A CQ with sub-CQs is that many
 * rings end to end, each with its own phase, and the count is for all of them.
 *
 * Moving a QP to RESET returns both producers to 0, on both sides.
 *
 * tests/ordering checks these barriers against the kernel's memory model.
 */
#ifndef SEFA_RINGS_H
#define SEFA_RINGS_H

#include <linux/types.h>

enum sefa_op {
	SEFA_OP_SEND = 0,
	SEFA_OP_READ = 1,
	SEFA_OP_WRITE = 2,
};

enum sefa_status {
	SEFA_STATUS_OK = 0,
	SEFA_STATUS_FLUSHED = 1,
	SEFA_STATUS_LOCAL_INTERNAL = 2,
	SEFA_STATUS_LOCAL_UNSUPPORTED = 3,
	SEFA_STATUS_LOCAL_BAD_AH = 4,
	SEFA_STATUS_LOCAL_BAD_KEY = 5,
	SEFA_STATUS_LOCAL_BAD_LENGTH = 6,
	SEFA_STATUS_REMOTE_BAD_KEY = 7,
	SEFA_STATUS_REMOTE_ABORT = 8,
	SEFA_STATUS_REMOTE_BAD_QP = 9,
	SEFA_STATUS_REMOTE_RNR = 10,
	SEFA_STATUS_REMOTE_BAD_LENGTH = 11,
	SEFA_STATUS_REMOTE_BAD_STATUS = 12,
	SEFA_STATUS_UNRESPONSIVE = 13,
	SEFA_STATUS_REMOTE_NO_AH = 14,
	SEFA_STATUS_UNREACHABLE = 15,
	SEFA_STATUS_REMOTE_UNSUPPORTED = 18,
	/* Native: pinning an unregistered buffer would pass RLIMIT_MEMLOCK. */
	SEFA_STATUS_LOCAL_MEMLOCK = 128,
};

#define SEFA_LKEY_MASK 0xffffffu
/* Native, send queue only: the buffer is pinned by the kick that posts it. */
#define SEFA_LKEY_UNREGISTERED SEFA_LKEY_MASK
/* Native, for all the buffers of a send or a write: the kick that posts it copies their bytes. */
#define SEFA_LKEY_COPIED (SEFA_LKEY_MASK - 1)
#define SEFA_AH_NONE 0xffffu
/* A UD message lands this far into its receive buffer. */
#define SEFA_UD_GAP 40

/* A local buffer with its lkey, or remote memory with its rkey. */
struct sefa_buf_desc {
	__u32 length;
	__u32 key;
	__aligned_u64 addr;
};

/* sefa_wqe.ctrl1 */
#define SEFA_WQE_OP_MASK 0x0f
#define SEFA_WQE_HAS_IMM 0x10
#define SEFA_WQE_INLINE 0x20
#define SEFA_WQE_META_EXT 0x40
#define SEFA_WQE_META 0x80 /* always set by the process */

/*
 * sefa_wqe.ctrl2. The phase is 0 on the first lap, and the other three are always set.
 * Link type "efa" fails a WQE that has them otherwise, or has a reserved bit set.
 */
#define SEFA_WQE_PHASE 0x01
#define SEFA_WQE_FIRST 0x04
#define SEFA_WQE_LAST 0x08
#define SEFA_WQE_COMPLETION 0x10
#define SEFA_WQE_ALWAYS_SET (SEFA_WQE_FIRST | SEFA_WQE_LAST | SEFA_WQE_COMPLETION)

/* The bits of sefa_wqe.hints that are not reserved. The NIC ignores them. */
#define SEFA_WQE_HINTS_MASK 0x03

/*
 * sefa_wqe.native_flags. APP_KEY: the remote key is app_key_hi:remote.key in
 * the responder's key space, and remote.addr is an offset into the region.
 */
#define SEFA_WQE_APP_KEY 0x01

#define SEFA_WQE_SGES 2
#define SEFA_WQE_MIN_SIZE 64
#define SEFA_WQE_MAX_SIZE 256

/*
 * A WQE takes 64, 128 or (native) 256 bytes, fixed for each QP. Inline data
 * starts at sge[0] for a send and at local for a write, and may run on to the
 * end of the WQE.
 */
struct sefa_wqe {
	__u16 req_id;
	__u8 ctrl1;
	__u8 ctrl2;
	__u16 dest_qpn;
	__u16 length; /* bytes if inline, else local descriptors */
	__u32 imm; /* host order */
	__u16 ah;
	__u8 hints;
	__u8 native_flags;
	__u32 qkey;
	__u32 app_key_hi; /* native */
	__u8 reserved[2];
	__u16 req_id_high[3]; /* bits 16 to 63, low first, if the QP has 64-bit ids */
	union {
		struct sefa_buf_desc sge[SEFA_WQE_SGES];
		struct {
			struct sefa_buf_desc remote;
			struct sefa_buf_desc local;
		};
	};
};

/* sefa_recv_desc.ctrl, above the lkey */
#define SEFA_RECV_FIRST 0x40000000u
#define SEFA_RECV_LAST 0x80000000u

#define SEFA_RECV_SGES 3

struct sefa_recv_desc {
	__aligned_u64 addr;
	__u16 req_id; /* read from a request's first descriptor */
	__u16 length;
	__u32 ctrl;
};

/* sefa_cqe.flags */
#define SEFA_CQE_PHASE 0x01
#define SEFA_CQE_QUEUE_MASK 0x06
#define SEFA_CQE_SEND_QUEUE 0x02
#define SEFA_CQE_RECV_QUEUE 0x04
#define SEFA_CQE_HAS_IMM 0x08
#define SEFA_CQE_OP_MASK 0x70
#define SEFA_CQE_OP_SHIFT 4
#define SEFA_CQE_UNSOLICITED 0x80 /* used no receive; req_id means nothing */

/*
 * A CQ holds whole entries, only their first 16 bytes, or (native) long ones.
 * An SRD send that fits in the rest of a long entry lies there, and is unsolicited.
 */
#define SEFA_CQE_SHORT_SIZE 16
#define SEFA_CQE_LONG_SIZE 256
#define SEFA_CQE_INLINE_SIZE (SEFA_CQE_LONG_SIZE - sizeof(struct sefa_cqe))

/*
 * Native. A QP with a receive pool takes sends in whole blocks of that, with no UD gap, and they
 * are unsolicited. Their req_id is 0 in a long entry, 1 + the number of the first block, or
 * SEFA_PLACE_OVERFLOW for the next that SEFA_METHOD_QP_FETCH gives.
 */
#define SEFA_POOL_BLOCK 256
#define SEFA_MAX_POOL_SIZE (15 * 1024 * 1024)
#define SEFA_PLACE_OVERFLOW 0xffffu
/* The longest SRD send between two such QPs, and the longest request with SEFA_LKEY_COPIED. */
#define SEFA_MAX_POOLED_SEND 32704

struct sefa_cqe {
	__u16 req_id;
	__u8 status;
	__u8 flags;
	__u16 qpn;
	union {
		__u16 req_id_high[3]; /* the WQE's, or zeroes. The rest is for the receive queue */
		struct {
			__u16 length;
			__u16 ah; /* the receiver's number for the sender, or SEFA_AH_NONE */
			__u16 src_qpn;
		};
	};
	__u32 imm;
	union {
		__u8 src_gid[16]; /* a send, when ah is SEFA_AH_NONE */
		struct {
			__u16 length_hi;
			__u8 reserved[6];
			__aligned_u64 mr_cookie; /* native */
		} write;
		__u32 round_trip_us; /* native, in the send queue: the path's least, or 0 */
	};
};

struct sefa_sq_doorbell {
	__le32 producer;
	__le32 pool_consumer; /* native; how many sends in the pool the process has done with */
	__u8 reserved[56];
	__le32 nic_awake; /* native; the only word that the NIC writes */
};

struct sefa_rq_doorbell {
	__le32 producer;
};

/* sefa_cq_doorbell.consumer; a native process uses only the count */
#define SEFA_CQ_DB_COUNT_MASK 0xffffu
#define SEFA_CQ_DB_SEQ_MASK 0x60000000u
#define SEFA_CQ_DB_SEQ_SHIFT 29
#define SEFA_CQ_DB_ARM 0x80000000u

struct sefa_cq_doorbell {
	__le32 consumer;
	__le32 arm_count; /* native */
};

_Static_assert(sizeof(struct sefa_wqe) == SEFA_WQE_MIN_SIZE, "WQE layout");
_Static_assert(__builtin_offsetof(struct sefa_wqe, qkey) == 16, "WQE layout");
_Static_assert(__builtin_offsetof(struct sefa_wqe, local) == 48, "WQE layout");
_Static_assert(sizeof(struct sefa_recv_desc) == 16, "receive layout");
_Static_assert(sizeof(struct sefa_cqe) == 32, "CQE layout");
_Static_assert(__builtin_offsetof(struct sefa_cqe, src_gid) == SEFA_CQE_SHORT_SIZE, "CQE layout");

#endif /* SEFA_RINGS_H */
