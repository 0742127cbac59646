/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* As much of libibverbs and libsefa as the libfabric provider uses, with no device behind it. */
#ifndef FUZZ_FAKE_VERBS_H
#define FUZZ_FAKE_VERBS_H

#include <infiniband/sefadv.h>

#define FAKE_MAX_SEND SEFADV_MAX_POOLED_SEND
#define FAKE_ZEROED 8448 /* of the bytes of a send */
#define FAKE_MAX_REQUESTS 1024
/* Of a send queue; small, so that it fills. */
#define FAKE_DEPTH 32

/* A request that has been posted. The caller decides when it ends, and how. */
struct fake_request {
	struct fake_qp *qp;
	uint64_t wr_id;
	enum ibv_wr_opcode opcode;
	uint32_t to, qkey, imm, length;
	uint64_t key;
	bool has_app_key;
	char *local; /* the buffer of an RDMA */
	char bytes[FAKE_MAX_SEND]; /* of a send */
};

extern struct fake_request *fake_requests[FAKE_MAX_REQUESTS];
extern size_t fake_request_count;
/* In microseconds, for every completion. */
extern uint32_t fake_round_trip;
/* The last random number. */
extern uint8_t fake_dice;

/* What sefadv_watch_qp points to, for every QP. */
extern uint32_t fake_watch_word;

/* What the target would say to the request's QP number, qkey and key. */
enum ibv_wc_status fake_verdict(const struct fake_request *request);
/* Shows the request to its target, unless that refuses it. False if that has no room for it. */
bool fake_deliver(const struct fake_request *request);
void fake_complete(size_t index, enum ibv_wc_status status, uint32_t vendor_err);

#endif /* FUZZ_FAKE_VERBS_H */
