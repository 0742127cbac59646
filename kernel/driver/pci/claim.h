/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A link's hold on a PCI slot. Whoever adds a link has a reference to its netdev. The removal of
 * a real NIC waits for that reference, under the PCI core's lock, which switches need too. So
 * slots are taken and given back in a workqueue, and callers wait for that only so long.
 */
#ifndef SEFA_DRIVER_PCI_CLAIM_H
#define SEFA_DRIVER_PCI_CLAIM_H

#include <linux/workqueue.h>

#include "switch.h"

struct sefa_pci_claim {
	struct sefa_pci_slot *slot; /* NULL if none was declared or needed */
	bool is_new;

	/* claim.c's. */
	char name[IB_DEVICE_NAME_MAX];
	bool is_needed;
	int node;
	struct completion taken;
	struct work_struct take, give_back;
};

/* Claims the slot that was declared for a link; or else, if it needs one, a new one on the node. */
struct sefa_pci_claim *sefa_pci_claim(const char *name, bool is_needed, int node);
void sefa_pci_unclaim(struct sefa_pci_claim *claim);

int sefa_pci_claims_init(void);
/* All must have been given up. */
void sefa_pci_claims_exit(void);

#endif /* SEFA_DRIVER_PCI_CLAIM_H */
