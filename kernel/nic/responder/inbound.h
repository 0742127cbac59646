/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A send or write that the responder has admitted. */
#ifndef SEFA_NIC_RESPONDER_INBOUND_H
#define SEFA_NIC_RESPONDER_INBOUND_H

#include "../../srd/srd.h"
#include "../objects/buffer.h"
#include "pool.h"

/* The NIC's copy of one posted receive. */
struct sefa_posted {
	struct sefa_recv_desc descs[SEFA_RECV_SGES];
	u32 nr_descs;
};

struct sefa_inbound {
	struct srd_inbound transport;
	struct sefa_qp *qp; /* counted */
	u32 epoch; /* of the QP's receive queue */
	u32 length;
	struct sefa_buffer buffer;
	u8 gap; /* in the buffer, before the message */
	u8 op;
	bool ordered;
	bool completes;
	struct sefa_place place; /* until its completion */
	struct sefa_completion completion; /* until then, its node is the receive queue's */
	union {
		struct sefa_posted posted;
		u8 message[SEFA_CQE_INLINE_SIZE]; /* of a send that takes no receive */
	};
};

static inline struct sefa_inbound *sefa_inbound_of(struct srd_inbound *transport)
{
	return container_of(transport, struct sefa_inbound, transport);
}

struct sefa_inbound *sefa_inbound_alloc(struct sefa_qp *qp, gfp_t flags);
/* Lets go of the message's memory, which is all that a completion need not keep. */
void sefa_inbound_release(struct sefa_inbound *inbound);
void sefa_inbound_free(struct sefa_inbound *inbound);

/*
 * Inside the QP's gate. The message is gathered in kernel memory, at buffer.bytes, which
 * stands in for the spans. False for lack of that memory.
 */
bool sefa_inbound_stage(struct sefa_inbound *inbound);
/* Likewise. Copies the whole message to its spans. Returns the status that fails it, or 0. */
u8 sefa_inbound_unstage(struct sefa_inbound *inbound);

/* Around every write to the message's buffer. Returns the status that fails it, or 0. */
u8 sefa_inbound_enter(struct sefa_inbound *inbound);
void sefa_inbound_leave(struct sefa_inbound *inbound);

#endif /* SEFA_NIC_RESPONDER_INBOUND_H */
