/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The responder: deciding on a message, from the network or from this host. */
#ifndef SEFA_NIC_RESPONDER_H
#define SEFA_NIC_RESPONDER_H

#include "cq.h"
#include "peer.h"
#include "qp.h"

/*
 * Plus a phase, the status that refuses a message whose packets could tear the responder's
 * 128-byte blocks. The requester sends it again, with SRD_ORDERED and that phase.
 */
#define SEFA_NAK_RECUT 0x80

/* An admitted send or write. */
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
void sefa_inbound_free(struct sefa_inbound *inbound);

/* With bottom halves off, under RCU. These four do what struct srd_ops describes. */
struct sefa_inbound *sefa_responder_admit(struct sefa_nic *nic, const struct in6_addr *from,
					  const struct srd_header *header, bool in_packets,
					  u8 *status);
/* Returns true if the message was delivered. A whole one is, inside its QP's gate. */
bool sefa_responder_finish(struct sefa_inbound *inbound, bool whole);
struct sefa_outbound *sefa_responder_admit_read(struct sefa_nic *nic, const struct in6_addr *from,
						const struct srd_header *header, u8 *status);
void sefa_responder_end_read(struct sefa_nic *nic, struct sefa_outbound *response, bool whole);

/* Around every write to the message's buffer. Returns the status that fails it, or 0. */
u8 sefa_responder_enter(struct sefa_inbound *inbound);
void sefa_responder_leave(struct sefa_inbound *inbound);

#endif /* SEFA_NIC_RESPONDER_H */
