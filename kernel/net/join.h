/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Ports joining and leaving stacks, which open their sockets and close them. */
#ifndef SEFA_NET_JOIN_H
#define SEFA_NET_JOIN_H

#include "stack.h"

/* Under RTNL, in a kernel thread: a socket belongs to the cgroup of the task that makes it. */
int sefa_stack_join(struct sefa_port *port);
/* Under RTNL. No packet reaches the port afterwards. Its peers are answered for linger jiffies. */
void sefa_stack_leave(struct sefa_port *port, unsigned long linger);
/* Under RTNL. Ends the stack, if the netdev is a VRF's master or a namespace's loopback. */
void sefa_stacks_netdev_gone(struct net_device *netdev);
void sefa_stacks_exit(void);

#endif /* SEFA_NET_JOIN_H */
