/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The process's open fabrics and their domains. Hints may name them, and exit drains them. */
#ifndef SEFA_FI_FABRIC_H
#define SEFA_FI_FABRIC_H

#include "state/domain.h"

struct fabric {
	struct fid_fabric fid;
	struct link link;
	struct list domains;
	unsigned int event_queues; /* atomic */
};

void sfi_fabric_add(struct fabric *fabric);
/* Fails if it still has a domain or an EQ. */
int sfi_fabric_remove(struct fabric *fabric);
void sfi_fabric_add_domain(struct domain *domain);
void sfi_fabric_remove_domain(struct domain *domain);
/* True if each handle that is not NULL is ours and open, and they belong together. */
bool sfi_fabric_recognises(const struct fid_fabric *fabric, const struct fid_domain *domain);
/* For exit: calls visit with all domains that can be seized, linked by next_seized. */
void sfi_fabric_seize_domains(void (*visit)(struct domain *first));

#endif /* SEFA_FI_FABRIC_H */
