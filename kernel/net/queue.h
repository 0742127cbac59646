/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SEFA_NET_QUEUE_H
#define SEFA_NET_QUEUE_H

#include <linux/skbuff.h>

#include "../host.h"

/* Makes the batch part of the route's flow, and counts it until it leaves the host. */
void sefa_queue_claim(struct sk_buff *skb, const struct sefa_route *route, u16 path);
/* After every route has been released. Waits for the batches that are still counted. */
void sefa_queues_exit(void);

#endif /* SEFA_NET_QUEUE_H */
