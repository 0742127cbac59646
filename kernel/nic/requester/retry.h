/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What follows an attempt at a request: its completion, or a wait and another attempt. */
#ifndef SEFA_NIC_REQUESTER_RETRY_H
#define SEFA_NIC_REQUESTER_RETRY_H

#include "request.h"

/* One attempt has ended with this status. With bottom halves off. */
void sefa_request_ended(struct sefa_request *request, u8 status);
/* The reordering fault. Returns true if the request now waits, so that later ones overtake it. */
bool sefa_retry_delay_by_fault(struct sefa_request *request);
/* Returns true if the first request that waits has had many NAKs. */
bool sefa_retry_timer_ran(struct sefa_sq *sq, bool is_due);
/* Moves a burst of the waiting requests to the list, if the timer has made that due. */
void sefa_retry_take_due(struct sefa_sq *sq, struct list_head *due);

#endif /* SEFA_NIC_REQUESTER_RETRY_H */
