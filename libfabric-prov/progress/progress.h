/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Polls a domain's channels, hands each event to its handler, and runs the tick once a second. */
#ifndef SEFA_FI_PROGRESS_H
#define SEFA_FI_PROGRESS_H

#include "state/domain.h"

/* Serves every endpoint once. True if there was work, so that there may be more. */
bool progress_run(struct domain *domain);
/* Takes the device's completion events, and asks for the next. */
void progress_rearm(struct domain *domain);

#endif /* SEFA_FI_PROGRESS_H */
