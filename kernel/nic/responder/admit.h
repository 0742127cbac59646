/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The responder: deciding on a message, from the network or from this host. */
#ifndef SEFA_NIC_RESPONDER_ADMIT_H
#define SEFA_NIC_RESPONDER_ADMIT_H

#include "../objects/outbound.h"
#include "inbound.h"

/*
 * Plus a phase, the NAK for a message whose packets could tear the responder's
 * 128-byte blocks. The requester sends it again, with SRD_ORDERED and that phase.
 */
#define SEFA_NAK_RECUT 0x80

/* With bottom halves off, under RCU. These four do what struct srd_ops describes. */
struct sefa_inbound *sefa_responder_admit(struct sefa_nic *nic, const struct in6_addr *from,
					  const struct srd_header *header, bool in_packets,
					  u8 *status);
/* Returns true if it was delivered, as a whole one always is inside its QP's gate. */
bool sefa_responder_finish(struct sefa_inbound *inbound, bool whole);
struct sefa_outbound *sefa_responder_admit_read(struct sefa_nic *nic, const struct in6_addr *from,
						const struct srd_header *header, u8 *status);
void sefa_responder_end_read(struct sefa_nic *nic, struct sefa_outbound *out, bool whole);

#endif /* SEFA_NIC_RESPONDER_ADMIT_H */
