/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds peers that have died while no work request to them was under way, and frees idle ones. */
#ifndef SEFA_FI_KEEPALIVE_H
#define SEFA_FI_KEEPALIVE_H

#include "state/peer.h"

/* For each watched peer, once a tick. It may free the peer. */
void keepalive_check(struct peer *peer);

#endif /* SEFA_FI_KEEPALIVE_H */
