/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Hears the doorbell of a process that makes no system call to post. */
#ifndef SEFA_DRIVER_EFA_DOORBELL_H
#define SEFA_DRIVER_EFA_DOORBELL_H

#include "../../memory/mapping.h"
#include "../../nic/nic.h"

struct sefa_doorbell_trap;

struct sefa_doorbell_trap *sefa_doorbell_trap_create(void);
/* For both mappings of the send queue. NULL gives NULL. */
struct sefa_trap *sefa_doorbell_trap_faults(struct sefa_doorbell_trap *trap);

void sefa_doorbell_trap_attach(struct sefa_doorbell_trap *trap, struct sefa_qp *qp,
			       const struct sefa_mapping *ring,
			       const struct sefa_mapping *doorbell);
/* In place of sefa_qp_set_mode(). */
void sefa_doorbell_trap_set_mode(struct sefa_doorbell_trap *trap, enum sefa_qp_mode mode);
/* Before the QP is destroyed. From then on both mappings are plain memory. */
void sefa_doorbell_trap_detach(struct sefa_doorbell_trap *trap);
/* After the QP is destroyed. Drops the creator's reference. */
void sefa_doorbell_trap_destroy(struct sefa_doorbell_trap *trap);

/* In softirq: the NIC should stop polling the doorbell. */
void sefa_doorbell_trap_polling_idle(struct sefa_doorbell_trap *trap);

#endif /* SEFA_DRIVER_EFA_DOORBELL_H */
