/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SEFA_NET_SOCKET_H
#define SEFA_NET_SOCKET_H

#include "stack.h"

/* The netdev is for naming in the log. */
int sefa_sockets_open(struct sefa_stack *stack, const struct net_device *netdev);
/* Waits until no packet is being delivered. */
void sefa_sockets_close(struct sefa_stack *stack);
/*
 * A socket that never sends or receives. Packets go out in its name, since a firewall rule
 * that marks one has it routed again, and only a bound socket then holds it to the netdev.
 */
int sefa_socket_tether(const struct net_device *netdev, struct socket **tether);

#endif /* SEFA_NET_SOCKET_H */
