/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A work request, from its WQE to its completion. */
#ifndef SEFA_NIC_REQUEST_H
#define SEFA_NIC_REQUEST_H

#include "cq.h"
#include "peer.h"
#include "qp.h"

struct sefa_inbound;

struct sefa_request {
	struct sefa_outbound out;
	struct sefa_completion completion; /* until then, its node is in the request's list */
	struct llist_node free_node; /* also from being taken to being checked */
	struct sefa_qp *qp;
	struct sefa_peer *peer; /* while its connection has it; written under its lock */
	struct in6_addr to;
	bool dispatched; /* at least once */
	u8 rnr_naks; /* for RNR; saturates */
	u8 recuts;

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

/* wqe.c */
bool sefa_wqe_needs_kick(const struct sefa_qp *qp, const struct sefa_wqe *wqe);
/* Checks the WQE and fills the message. If that fails, so has the request. */
bool sefa_request_prepare(struct sefa_request *request);

/* request.c */
/* Sends every request in the list on its way, inside the QP's gate. */
void sefa_requests_dispatch(struct sefa_qp *qp, struct list_head *list, struct sefa_pass *pass);
/* One attempt has ended; after RNR, another may follow. With bottom halves off. */
void sefa_request_ended(struct sefa_request *request, u8 status);
/* Ends it for good, in any context. With no cause, that of the status is given. */
void sefa_request_fail(struct sefa_request *request, u8 status, const char *cause);
/* Inside the QP's gate. Sends some of those that wait, if that is due. */
void sefa_requests_retry(struct sefa_qp *qp, struct sefa_pass *pass);
/* Inside the QP's gate, and may sleep. Opens the connections that these wait for. */
void sefa_requests_connect(struct sefa_qp *qp, struct list_head *list, struct sefa_pass *pass);
enum hrtimer_restart sefa_retry_timer_fn(struct hrtimer *timer);

/* local.c */
/* Delivers the list within the turn's budget, and leaves the rest to the worker. */
void sefa_local_deliver(struct sefa_qp *qp, struct list_head *list, struct sefa_pass *pass);
/* Ends the attempt, and the responder's side of it. */
void sefa_local_end(struct sefa_request *request, u8 status);

#endif /* SEFA_NIC_REQUEST_H */
