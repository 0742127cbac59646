/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An endpoint: one QP for its traffic, as initiator and target alike. */
#ifndef SEFA_FI_ENDPOINT_H
#define SEFA_FI_ENDPOINT_H

#include "channel/qp.h"
#include "protocol/match.h"
#include "state/counter.h"
#include "state/cq.h"
#include "state/options.h"

#include <rdma/fi_endpoint.h>

enum role {
	ROLE_SEND,
	ROLE_RECV,
	ROLE_READ,
	ROLE_WRITE,
	ROLE_REMOTE_READ,
	ROLE_REMOTE_WRITE,
	ROLES
};

struct direction {
	struct cq *cq; /* may be NULL */
	bool selective;
	uint64_t flags; /* for the calls that take none */
};

struct endpoint {
	struct fid_ep fid;
	struct domain *domain;
	struct link link; /* in the domain, once enabled */
	struct av *av;
	struct link av_link;
	uint64_t caps;
	size_t queue_size;
	bool unreliable;
	bool enabled;
	bool exiting; /* so the application's buffers may be gone, and must not be touched */
	bool follows_contexts; /* its caller would crash on an error entry without one */
	uint16_t service; /* 0 unless peers look it up */
	struct address address; /* of this life, even for a service */
	struct options options;
	struct direction tx, rx;
	struct counter *counters[ROLES];

	struct port port;
	struct match match;
	struct list peers;
	struct list blocked; /* peers that have jobs */
	struct ids operations;
	struct ids open_cts;
	uint32_t peers_with_cts; /* those that have grants of ours */
	uint64_t packets_sent;
	size_t operation_count;
	size_t copied; /* bytes that operations keep */
	size_t pinned_bytes; /* for transfers, both ways */
	bool warned_of_memlock;
	int inject_error; /* the last, but for those of peers that had closed */
};

extern struct fi_ops_msg msg_ops;
extern struct fi_ops_tagged tagged_ops;
extern struct fi_ops_rma rma_ops;
extern struct fi_ops_atomic atomic_ops;

static inline struct endpoint *to_endpoint(struct fid_ep *fid)
{
	return container_of(fid, struct endpoint, fid);
}

#define TX_FLAGS(fid) (to_endpoint(fid)->tx.flags)

static inline int endpoint_check_usable(const struct endpoint *endpoint)
{
	if (unlikely(!endpoint->enabled))
		return refuse(FI_EOPBADSTATE, EP_DATA, "call fi_enable first");
	return unlikely(endpoint->port.broken) ? -FI_ENODEV : 0;
}

int endpoint_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **fid,
		  void *context);
/* Ends all that is under way or posted. */
void recovery_abandon_endpoint(struct endpoint *endpoint, int err);
void endpoint_warn_of_memlock(struct endpoint *endpoint);

#endif /* SEFA_FI_ENDPOINT_H */
