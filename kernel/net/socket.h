/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SEFA_NET_SOCKET_H
#define SEFA_NET_SOCKET_H

#include "stack.h"

/* The netdev is for naming in the log. */
int sefa_sockets_open(struct sefa_stack *stack, const struct net_device *netdev);
/* Waits until no packet is being delivered. */
void sefa_sockets_close(struct sefa_stack *stack);

#endif /* SEFA_NET_SOCKET_H */
