/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What every call that transmits does before and after it has made its jobs. */
#ifndef SEFA_FI_TRANSMIT_H
#define SEFA_FI_TRANSMIT_H

#include "api/api.h"
#include "protocol/outbox.h"

#define TX_FLAGS(fid) (to_endpoint(fid)->tx.flags)

struct call {
	fi_addr_t destination;
	void *context;
	uint64_t kind; /* the completion's flags */
	uint64_t flags;
	bool silent; /* one of the inject calls */
};

static inline int endpoint_check_usable(const struct endpoint *endpoint)
{
	if (unlikely(!endpoint->channel))
		return refuse(FI_EOPBADSTATE, EP_DATA, "call fi_enable first");
	return unlikely(endpoint->channel->broken) ? -FI_ENODEV : 0;
}

static inline size_t options_size_limit(const struct options *options, enum transfer transfer,
					uint64_t flags)
{
	return flags & FI_INJECT ? options->inject_size[transfer] : options->max_size[transfer];
}

/* With the domain's lock. Gives -FI_EAGAIN if the peer has no room even after progress. */
int transmit_begin(struct endpoint *endpoint, const struct call *call,
		   struct operation **operation);
/* Drops the operation if err is not 0, and submits the work unless more is to come. Returns err. */
int transmit_end(struct operation *operation, const struct call *call, int err);

#endif /* SEFA_FI_TRANSMIT_H */
