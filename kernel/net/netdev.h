/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Follows each port's netdev: its address, its state and its end. */
#ifndef SEFA_NET_NETDEV_H
#define SEFA_NET_NETDEV_H

#include "port.h"

/* The port must be zeroed, and all ports must have the same operations. */
int sefa_port_open(struct sefa_port *port, struct net_device *netdev, struct sefa_nic *nic,
		   const struct sefa_port_ops *ops);
/* No callback runs for it after this. For linger jiffies, its packets still reach no_port. */
void sefa_port_close(struct sefa_port *port, unsigned long linger);
/* Makes the address the GID. With all zeroes, the port chooses. */
void sefa_port_pin(struct sefa_port *port, const struct in6_addr *address);

int sefa_ports_init(void);
void sefa_ports_exit(void);

#endif /* SEFA_NET_NETDEV_H */
