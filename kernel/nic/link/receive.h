/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Packets from the port. These calls are described in struct sefa_port_ops. */
#ifndef SEFA_NIC_LINK_RECEIVE_H
#define SEFA_NIC_LINK_RECEIVE_H

#include "../../host.h"

void sefa_receive(struct sefa_nic *nic, const struct sefa_gro *gro);
void sefa_receive_without_link(const struct sefa_gro *gro, const struct sefa_route *back);
void sefa_receive_port_closed(struct sefa_nic *nic, const struct in6_addr *address,
			      const u8 *quoted, u32 size);

int sefa_receive_init(void);
void sefa_receive_exit(void);

#endif /* SEFA_NIC_LINK_RECEIVE_H */
