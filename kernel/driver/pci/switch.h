/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * PCIe switches, with NICs and GPUs in their slots. A switch that begins at bus B has
 *
 *   bus B        its root port
 *   bus B + 1    its upstream port
 *   bus B + 2    a downstream port for each slot
 *   bus B + 3    the function in slot 0, and so on
 *
 * It lasts while it is declared, or a link uses one of its NICs.
 */
#ifndef SEFA_DRIVER_PCI_SWITCH_H
#define SEFA_DRIVER_PCI_SWITCH_H

#include <rdma/ib_verbs.h>

#include "config.h"

#define SEFA_PCI_BRIDGE_BUSES 3
#define SEFA_PCI_MOST_SLOTS 64

struct sefa_pci_switch;

struct sefa_pci_slot {
	struct sefa_pci_link link;
	u16 gpu_id; /* 0 for a NIC */
	char name[IB_DEVICE_NAME_MAX]; /* of the link that a NIC is for */
	u8 index_on_card;

	/* Set by switch.c. */
	struct sefa_pci_switch *owner;
	struct pci_dev *function;
	bool taken;
};

struct sefa_pci_layout {
	u16 domain;
	u8 bus;
	int node;
	struct sefa_pci_link link;
	unsigned int nr_slots;
	const struct sefa_pci_slot *slots;
};

/* Fails with EEXIST if real hardware has the domain, and EBUSY if a switch has one of the buses. */
int sefa_pci_switch_declare(const struct sefa_pci_layout *layout);
int sefa_pci_switch_retract(u16 domain, u8 bus);
void sefa_pci_switches_retract_all(void);

/* The free NIC that was declared for the link of this name, or NULL. */
struct sefa_pci_slot *sefa_pci_take_declared(const char *name);
/* A new NIC, alone under a new switch. */
struct sefa_pci_slot *sefa_pci_take_new(int node);
void sefa_pci_give_back(struct sefa_pci_slot *slot);

#endif /* SEFA_DRIVER_PCI_SWITCH_H */
