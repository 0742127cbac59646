// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <net/ipv6.h>

#include "port.h"

static struct in6_addr read_address(const struct sefa_port *port, const struct in6_addr *field)
{
	struct in6_addr address;
	unsigned int sequence;

	do {
		sequence = read_seqbegin(&port->address_lock);
		address = *field;
	} while (read_seqretry(&port->address_lock, sequence));
	return address;
}

struct in6_addr sefa_port_address(const struct sefa_port *port)
{
	return read_address(port, &port->address);
}

struct in6_addr sefa_port_pinned(const struct sefa_port *port)
{
	return read_address(port, &port->pinned);
}

bool sefa_port_has_address(const struct sefa_port *port, const struct in6_addr *other)
{
	struct in6_addr own = sefa_port_address(port);

	return ipv6_addr_equal(&own, other);
}

bool sefa_port_is_addressed(const struct sefa_port *port)
{
	return READ_ONCE(port->has_address);
}

void sefa_port_less_used(struct sefa_port *port)
{
	/* Pairs with read_netdev(): it sees the change, or we see that it may wait. */
	smp_mb();
	if (READ_ONCE(port->may_move))
		sefa_port_announce(port);
}
