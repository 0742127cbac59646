/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A work request, from its WQE to its completion. */
#ifndef SEFA_NIC_REQUESTER_REQUEST_H
#define SEFA_NIC_REQUESTER_REQUEST_H

#include "../objects/outbound.h"
#include "sq.h"

struct sefa_inbound;

struct sefa_request {
	struct sefa_outbound out;
	struct sefa_completion completion; /* until then, its node is in the request's list */
	struct llist_node free_node; /* also from being taken to being checked */
	struct sefa_qp *qp;
	struct sefa_peer *peer; /* while its connection has it; written under its lock */
	struct in6_addr to;
	bool dispatched; /* at least once */
	u8 rnr_naks; /* saturates */
	u8 recuts; /* SEFA_NAK_RECUTs */
	u32 round_trip_us; /* for its CQE */
	u8 *copy; /* owned; the bytes of SEFA_LKEY_COPIED */

	/* With strict WQEs. */
	u8 phase; /* that its WQE should have */
	u16 batch; /* WQEs that its doorbell posted; 0 if the QP has no limit */

	/* On the same-host path, once admitted. */
	struct sefa_nic *responder; /* counted, unless it is the QP's own */
	struct sefa_inbound *inbound;
	struct sefa_outbound *response;
	u32 copied;

	struct sefa_wqe wqe; /* the NIC's own copy, which may run on past the structure */
};

static inline struct sefa_request *sefa_request_of(struct sefa_outbound *outbound)
{
	return container_of(outbound, struct sefa_request, out);
}

/* Removes the first request from a list. NULL if there is none. */
static inline struct sefa_request *sefa_request_pop(struct list_head *list)
{
	struct sefa_request *request;

	request = list_first_entry_or_null(list, struct sefa_request, completion.node);
	if (request)
		list_del(&request->completion.node);
	return request;
}

/* These two end it for good. The first needs bottom halves off. */
void sefa_request_succeed(struct sefa_request *request);
/* With no cause, that of the status is given. */
void sefa_request_fail(struct sefa_request *request, u8 status, const char *cause);
/* Adds an MR that has no key to sq->spent, for the end of the next kick or for a work item. */
void sefa_unpin_later(struct sefa_sq *sq, struct sefa_mr *mr);
/* May sleep. Destroys MRs that have been taken from sq->spent. */
void sefa_unpin_spent(struct llist_node *mrs);

#endif /* SEFA_NIC_REQUESTER_REQUEST_H */
