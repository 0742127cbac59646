/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Requests, followed from their posting to their end at both NICs. */
#ifndef SIM_REQUESTS_H
#define SIM_REQUESTS_H

#include "sim.h"

#define LONGEST_REQUEST (3 << 20)
#define BLOCK 128

struct outgoing {
	struct srd_message message;
	struct request *request;
};

struct request {
	struct outgoing out, response;
	struct srd_inbound inbound;
	struct link *link; /* until it completes */
	u32 from, to;
	u8 nak; /* what the responder is to say at once */
	u32 breaks_at; /* the responder's buffer fails when this byte is placed */
	bool cancelled;
	bool is_late; /* the network has long healed, so nothing excuses a failure */

	u8 *placed; /* a flag for each byte */
	u32 placed_bytes;
	u32 decisions, finishes, response_completions, completions;
	u64 posted_at, ended_at;
	bool admitted, whole;
	u8 status;
};

/* requests.c */
void requests_start(u32 most);
/* It has its NIC's give-up time. Each follows the one before in memory. */
struct request *request_new(u32 from, u32 to, u8 op, u32 length);
void requests_post(struct request *first, u32 count);
void request_cancel(struct request *request);
/* Once nothing is left to happen. */
void requests_verify(void);

/* workload.c */
struct request *random_request(u32 from, u32 to);
void workload_run(void);

#endif /* SIM_REQUESTS_H */
