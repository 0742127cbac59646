// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Addresses from a node and a service. The service is a QP's number: see progress/lookup.c. */
#include "api/api.h"

#include <netdb.h>

bool sfi_service_resolve(struct service *service, const char *node, const char *name, bool numeric)
{
	const struct addrinfo as_gids = {
		.ai_family = AF_INET6,
		.ai_socktype = SOCK_DGRAM,
		.ai_flags = AI_V4MAPPED | AI_ALL | (numeric ? AI_NUMERICHOST : 0),
	};
	char *end = NULL;
	unsigned long number = name ? strtoul(name, &end, 10) : 0;

	*service = (struct service){ .number = number };
	if ((end && *end) || number == 1 || number > UINT16_MAX) {
		log_info(CORE, "a service is a number from 2 to 65535, not %s", name);
		return false;
	}
	if (!node || !getaddrinfo(node, NULL, &as_gids, &service->hosts))
		return true;
	log_info(CORE, "cannot find the address of %s", node);
	return false;
}

void sfi_service_free(struct service *service)
{
	if (service->hosts)
		freeaddrinfo(service->hosts);
}

static bool is_loopback(const struct in6_addr *host)
{
	return IN6_IS_ADDR_LOOPBACK(host) ||
	       (IN6_IS_ADDR_V4MAPPED(host) && host->s6_addr[12] == IN_LOOPBACKNET);
}

/* The node's own address if it has one that suits, since its name may be on loopback too. */
static bool find_host(const struct addrinfo *list, bool is_source, struct in6_addr *gid)
{
	bool is_this_host = !list;

	for (; list; list = list->ai_next) {
		const struct in6_addr *host = &((struct sockaddr_in6 *)list->ai_addr)->sin6_addr;

		if (is_loopback(host)) {
			is_this_host = true;
		} else if (is_source ? IN6_ARE_ADDR_EQUAL(host, gid)
				     : IN6_IS_ADDR_V4MAPPED(host) == IN6_IS_ADDR_V4MAPPED(gid)) {
			*gid = *host;
			return true;
		}
	}
	return is_this_host;
}

bool sfi_service_address(const struct service *service, const uint8_t *gid, bool is_source,
			 struct address *address)
{
	struct in6_addr host;

	memcpy(&host, gid, sizeof(host));
	if (!find_host(service->hosts, is_source, &host))
		return false;
	*address = (struct address){ .version = WIRE_VERSION };
	memcpy(address->gid, &host, sizeof(host));
	if (service->number) {
		address->qp_number = service->number;
		address->qkey = WIRE_SERVICE_QKEY;
		/* What the endpoint wants is unknown, and being told too much does no harm. */
		address->wants = WANTS_EVENTS | WANTS_NOTICES;
	}
	return true;
}
