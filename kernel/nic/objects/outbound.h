/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A message that the transport sends: a request, or the response to a read. */
#ifndef SEFA_NIC_OBJECTS_OUTBOUND_H
#define SEFA_NIC_OBJECTS_OUTBOUND_H

#include "../../srd/srd.h"
#include "buffer.h"

struct sefa_outbound {
	struct srd_message message;
	struct sefa_buffer buffer;
	bool is_response;
};

static inline struct sefa_outbound *sefa_outbound_of(struct srd_message *message)
{
	return container_of(message, struct sefa_outbound, message);
}

#endif /* SEFA_NIC_OBJECTS_OUTBOUND_H */
