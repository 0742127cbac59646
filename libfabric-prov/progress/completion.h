/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The end of a work request: it is done again, completes its operation, or fails its peer. */
#ifndef SEFA_FI_COMPLETION_H
#define SEFA_FI_COMPLETION_H

#include "protocol/slot.h"

void completion_take(struct slot *slot, enum ibv_wc_status status);
/* Ends all that is under way or posted, for an endpoint that closes or has lost its device. */
void completion_end_all(struct endpoint *endpoint, int err);

#endif /* SEFA_FI_COMPLETION_H */
