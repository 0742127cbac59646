/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds out where a process is reading a CQ's ring. */
#ifndef SEFA_DRIVER_EFA_LOCATOR_H
#define SEFA_DRIVER_EFA_LOCATOR_H

#include "../../memory/mapping.h"

struct sefa_cq;

struct sefa_locator {
	struct sefa_trap trap;
	struct work_struct unmap_work;

	struct mutex lock; /* for all below; ordered as a doorbell trap's is */
	struct sefa_cq *cq;
	const struct sefa_mapping *ring; /* valid while cq is set */
	struct address_space *space; /* set while some of the ring is mapped */
};

struct sefa_locator *sefa_locator_create(void);
/* With NULLs, detaches it: that must come before the CQ is destroyed. */
void sefa_locator_attach(struct sefa_locator *locator, struct sefa_cq *cq,
			 const struct sefa_mapping *ring);
/* After the CQ is destroyed. */
void sefa_locator_destroy(struct sefa_locator *locator);
/* In any context. The process's next look at the ring calls sefa_cq_reads_at(). */
void sefa_locator_ask(struct sefa_locator *locator);

#endif /* SEFA_DRIVER_EFA_LOCATOR_H */
