/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Addresses from a node and a service. The service is a QP's number: see progress/lookup.h. */
#ifndef SEFA_FI_SERVICE_H
#define SEFA_FI_SERVICE_H

#include "base/wire.h"

struct service {
	struct addrinfo *hosts; /* NULL for this host */
	uint16_t number; /* 0 for none */
};

/* Either may be NULL. False if one is unknown. */
bool service_resolve(struct service *service, const char *node, const char *name, bool numeric);
void service_free(struct service *service);
/* Its address on the device with this GID, or as seen from there. False if it has none. */
bool service_address(const struct service *service, const uint8_t *gid, bool is_source,
		     struct address *address);

#endif /* SEFA_FI_SERVICE_H */
