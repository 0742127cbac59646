/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Hears the doorbell of a process that makes no system call to post. */
#ifndef SEFA_DRIVER_HANDOFF_H
#define SEFA_DRIVER_HANDOFF_H

#include "../nic/qp.h"
#include "mapping.h"

struct sefa_handoff;

struct sefa_handoff *sefa_handoff_create(void);
/* For both mappings of the send queue. NULL gives NULL. */
struct sefa_trap *sefa_handoff_trap(struct sefa_handoff *handoff);

void sefa_handoff_attach(struct sefa_handoff *handoff, struct sefa_qp *qp,
			 const struct sefa_mapping *ring, const struct sefa_mapping *doorbell);
/* In place of sefa_qp_set_mode(). */
void sefa_handoff_set_mode(struct sefa_handoff *handoff, enum sefa_qp_mode mode);
/* Before the QP is destroyed. From then on both mappings are plain memory. */
void sefa_handoff_detach(struct sefa_handoff *handoff);
/* After the QP is destroyed. Drops the creator's reference. */
void sefa_handoff_destroy(struct sefa_handoff *handoff);

/* In softirq: the QP's watch should end. */
void sefa_handoff_watch_is_idle(struct sefa_handoff *handoff);

#endif /* SEFA_DRIVER_HANDOFF_H */
