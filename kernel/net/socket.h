/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef SEFA_NET_SOCKET_H
#define SEFA_NET_SOCKET_H

struct sefa_port;

int sefa_sockets_open(struct sefa_port *port);
/* Also waits for an RCU grace period. */
void sefa_sockets_close(struct sefa_port *port);

#endif /* SEFA_NET_SOCKET_H */
