/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What all calls that transmit have in common. */
#ifndef SEFA_FI_TRANSMIT_H
#define SEFA_FI_TRANSMIT_H

#include "api/api.h"
#include "protocol/outbox.h"

#define TX_FLAGS(fid) (OBJECT(fid, endpoint)->tx.flags)

struct call {
	fi_addr_t destination;
	void *context;
	uint64_t kind; /* the completion's flags */
	uint64_t flags;
	bool silent; /* one of the inject calls */
	/* Checks msg, which is of the type that it knows, and gives the operation its jobs. */
	int (*add_jobs)(struct operation *operation, const struct call *call);
	const void *msg;
};

static inline int endpoint_check_usable(const struct endpoint *endpoint)
{
	if (unlikely(!endpoint->channel))
		return refuse(FI_EOPBADSTATE, EP_DATA, "call fi_enable first");
	return unlikely(endpoint->channel->broken) ? -FI_ENODEV : 0;
}

static inline size_t size_limit(const struct endpoint *endpoint, enum transfer kind, uint64_t flags)
{
	return (flags & FI_INJECT ? endpoint->options.inject_size
				  : endpoint->options.max_size)[kind];
}

/* Takes the domain's lock. Gives -FI_EAGAIN if the peer has no room even after progress. */
ssize_t transmit(struct fid_ep *ep, const struct call *call);

#endif /* SEFA_FI_TRANSMIT_H */
