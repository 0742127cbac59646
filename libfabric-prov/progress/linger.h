/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What an endpoint does before it goes. Injected operations, and replies that peers wait for, have
 * no completion that the application could wait on, so we wait for the peers' devices to take them.
 */
#ifndef SEFA_FI_LINGER_H
#define SEFA_FI_LINGER_H

#include "state/endpoint.h"

/* For fi_close, with the domain's lock. Fails if something injected was dropped. */
int linger_endpoint(struct endpoint *endpoint);
/* For exit: all endpoints of the seized domains at once, since they may be each other's peers. */
void linger_domains(struct domain *first);

#endif /* SEFA_FI_LINGER_H */
