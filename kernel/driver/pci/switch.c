// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "bus.h"
#include "switch.h"

#define BRIDGE_ID 0x0200
#define FIRST_NIC_ID 0xefa0
/* Firmware counts its domains from 0, and Intel's VMD from 0x10000. */
#define FIRST_DOMAIN 0xefa0
#define LAST_DOMAIN 0xffff

/* The order of a switch's functions: these two, the downstream ports, and what is in the slots. */
enum { ROOT_PORT, UPSTREAM_PORT, FIRST_DOWNSTREAM_PORT };

struct sefa_pci_switch {
	struct list_head node;
	struct sefa_pci_root *root;
	u16 domain;
	u8 first_bus;
	u8 last_bus;
	bool declared;
	unsigned int nr_slots;
	struct sefa_pci_slot slots[];
};

static LIST_HEAD(switches);
static DEFINE_MUTEX(switches_lock); /* taken before the PCI core's lock on rescans */

static unsigned int last_bus(const struct sefa_pci_layout *layout)
{
	return layout->bus + SEFA_PCI_BRIDGE_BUSES + layout->nr_slots - 1;
}

static struct sefa_pci_config port(u8 type, u8 bus, u8 devfn, u8 secondary, u8 subordinate,
				   struct sefa_pci_link link)
{
	return (struct sefa_pci_config){
		.type = type,
		.bus = bus,
		.devfn = devfn,
		.secondary = secondary,
		.subordinate = subordinate,
		.vendor = SEFA_PCI_AMAZON,
		.device = BRIDGE_ID,
		.class = PCI_CLASS_BRIDGE_PCI,
		.link = link,
	};
}

static struct sefa_pci_config endpoint(u8 bus, const struct sefa_pci_slot *slot)
{
	return (struct sefa_pci_config){
		.type = PCI_EXP_TYPE_ENDPOINT,
		.bus = bus,
		.vendor = slot->gpu_id ? PCI_VENDOR_ID_NVIDIA : SEFA_PCI_AMAZON,
		.device = slot->gpu_id ?: FIRST_NIC_ID,
		.class = slot->gpu_id ? PCI_CLASS_DISPLAY_3D : PCI_CLASS_NETWORK_ETHERNET,
		.link = slot->link,
	};
}

/* The buses have the numbers that the PCI core would give them, were it told to assign all. */
static struct sefa_pci_root *add_root(const struct sefa_pci_layout *layout)
{
	unsigned int i, count = FIRST_DOWNSTREAM_PORT + 2 * layout->nr_slots;
	struct sefa_pci_config *configs = kcalloc(count, sizeof(*configs), GFP_KERNEL);
	u8 first = layout->bus, last = last_bus(layout);
	struct sefa_pci_root *root;

	if (!configs)
		return ERR_PTR(-ENOMEM);
	configs[ROOT_PORT] = port(PCI_EXP_TYPE_ROOT_PORT, first, 0, first + 1, last, layout->link);
	configs[UPSTREAM_PORT] =
		port(PCI_EXP_TYPE_UPSTREAM, first + 1, 0, first + 2, last, layout->link);
	for (i = 0; i < layout->nr_slots; i++) {
		const struct sefa_pci_slot *slot = &layout->slots[i];
		u8 bus = first + SEFA_PCI_BRIDGE_BUSES + i;

		configs[FIRST_DOWNSTREAM_PORT + i] =
			port(PCI_EXP_TYPE_DOWNSTREAM, first + 2, i, bus, bus, slot->link);
		configs[FIRST_DOWNSTREAM_PORT + layout->nr_slots + i] = endpoint(bus, slot);
	}
	root = sefa_pci_root_add(layout->domain, layout->node, configs, count);
	kfree(configs);
	return root;
}

static struct sefa_pci_switch *add_switch(const struct sefa_pci_layout *layout)
{
	unsigned int i, count = layout->nr_slots;
	struct sefa_pci_switch *sw;
	struct sefa_pci_root *root;

	lockdep_assert_held(&switches_lock);
	list_for_each_entry(sw, &switches, node)
		if (sw->domain == layout->domain && sw->first_bus <= last_bus(layout) &&
		    sw->last_bus >= layout->bus)
			return ERR_PTR(-EBUSY);
	sw = kzalloc(struct_size(sw, slots, count), GFP_KERNEL);
	root = sw ? add_root(layout) : ERR_PTR(-ENOMEM);
	if (IS_ERR(root)) {
		kfree(sw);
		return ERR_CAST(root);
	}
	sw->root = root;
	sw->domain = layout->domain;
	sw->first_bus = layout->bus;
	sw->last_bus = last_bus(layout);
	sw->nr_slots = count;
	for (i = 0; i < count; i++) {
		sw->slots[i] = layout->slots[i];
		sw->slots[i].owner = sw;
		sw->slots[i].function =
			sefa_pci_root_function(root, FIRST_DOWNSTREAM_PORT + count + i);
	}
	list_add_tail(&sw->node, &switches);
	return sw;
}

static void remove_if_unused(struct sefa_pci_switch *sw)
{
	int i;

	lockdep_assert_held(&switches_lock);
	if (sw->declared)
		return;
	for (i = 0; i < sw->nr_slots; i++)
		if (sw->slots[i].taken)
			return;
	list_del(&sw->node);
	sefa_pci_root_remove(sw->root);
	kfree(sw);
}

int sefa_pci_switch_declare(const struct sefa_pci_layout *layout)
{
	struct sefa_pci_switch *sw;

	mutex_lock(&switches_lock);
	sw = add_switch(layout);
	if (!IS_ERR(sw))
		sw->declared = true;
	mutex_unlock(&switches_lock);
	return PTR_ERR_OR_ZERO(sw);
}

int sefa_pci_switch_retract(u16 domain, u8 bus)
{
	struct sefa_pci_switch *sw;
	int err = -ENOENT;

	mutex_lock(&switches_lock);
	list_for_each_entry(sw, &switches, node) {
		if (sw->domain == domain && sw->first_bus == bus) {
			sw->declared = false;
			remove_if_unused(sw);
			err = 0;
			break;
		}
	}
	mutex_unlock(&switches_lock);
	return err;
}

void sefa_pci_switches_retract_all(void)
{
	struct sefa_pci_switch *sw, *next;

	mutex_lock(&switches_lock);
	list_for_each_entry_safe(sw, next, &switches, node) {
		sw->declared = false;
		remove_if_unused(sw);
	}
	mutex_unlock(&switches_lock);
}

static struct sefa_pci_slot *find_declared(const char *name)
{
	struct sefa_pci_switch *sw;
	struct sefa_pci_slot *slot;

	list_for_each_entry(sw, &switches, node)
		for (slot = sw->slots; slot < sw->slots + sw->nr_slots; slot++)
			if (sw->declared && !slot->gpu_id && !slot->taken &&
			    !strcmp(slot->name, name))
				return slot;
	return NULL;
}

struct sefa_pci_slot *sefa_pci_take_declared(const char *name)
{
	struct sefa_pci_slot *slot;

	mutex_lock(&switches_lock);
	slot = find_declared(name);
	if (slot)
		slot->taken = true;
	mutex_unlock(&switches_lock);
	return slot;
}

static struct sefa_pci_switch *add_anywhere(struct sefa_pci_layout *layout)
{
	unsigned int domain, bus, step = SEFA_PCI_BRIDGE_BUSES + layout->nr_slots;
	struct sefa_pci_switch *sw;

	for (domain = FIRST_DOMAIN; domain <= LAST_DOMAIN; domain++) {
		for (bus = 0; bus + step - 1 <= U8_MAX; bus += step) {
			layout->domain = domain;
			layout->bus = bus;
			sw = add_switch(layout);
			if (sw == ERR_PTR(-EEXIST))
				break;
			if (sw != ERR_PTR(-EBUSY))
				return sw;
		}
	}
	return ERR_PTR(-ENOSPC);
}

struct sefa_pci_slot *sefa_pci_take_new(int node)
{
	/* The link of an EFA of 100 Gb/s. */
	static const struct sefa_pci_slot nic = {
		.link = { .generation = 4, .lanes = 8 },
		.taken = true,
	};
	struct sefa_pci_layout layout = {
		.node = node, .link = nic.link, .nr_slots = 1, .slots = &nic,
	};
	struct sefa_pci_switch *sw;

	mutex_lock(&switches_lock);
	sw = add_anywhere(&layout);
	mutex_unlock(&switches_lock);
	return IS_ERR(sw) ? ERR_CAST(sw) : sw->slots;
}

void sefa_pci_give_back(struct sefa_pci_slot *slot)
{
	mutex_lock(&switches_lock);
	slot->taken = false;
	remove_if_unused(slot->owner);
	mutex_unlock(&switches_lock);
}
