// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <linux/ctype.h>

#include "bus.h"
#include "claim.h"
#include "declare.h"
#include "switch.h"

#define SPACES " \t\n"

/* A write can return only a number, so the log says the rest. */
static int refuse(int err, const char *word, const char *why)
{
	pr_notice("sefa: PCI: '%.80s' %s\n", word, why);
	return err;
}

/* Empty at the end of the text. */
static char *next_word(char **text)
{
	*text = skip_spaces(*text);
	return strpbrk(*text, SPACES) ? strsep(text, SPACES) : *text;
}

static int parse_bus(char *word, struct sefa_pci_layout *layout)
{
	char domain[sizeof("ffff")], bus[sizeof("ff")], more;

	if (sscanf(word, "%4[^:]:%2s%c", domain, bus, &more) != 2 ||
	    kstrtou16(domain, 16, &layout->domain) || kstrtou8(bus, 16, &layout->bus))
		return refuse(-EINVAL, word, "is not DOMAIN:BUS, such as efa1:4c");
	return 0;
}

static int parse_node(const char *word, int *node)
{
	if (kstrtoint(word, 10, node) || *node < 0 || *node >= MAX_NUMNODES || !node_online(*node))
		return refuse(-EINVAL, word, "is not a NUMA node of this host");
	return 0;
}

static int parse_link(const char *word, struct sefa_pci_link *link)
{
	if (word[0] < '1' || word[0] > '0' + SEFA_PCI_NEWEST_GENERATION ||
	    tolower(word[1]) != 'x' || kstrtou8(word + 2, 10, &link->lanes) ||
	    !is_power_of_2(link->lanes) || link->lanes > 32)
		return refuse(-EINVAL, word, "is not a PCIe generation and width, such as 4x16");
	link->generation = word[0] - '0';
	return 0;
}

/* The word is nic,LINK,NAME[,INDEX] or gpu,LINK,DEVICE_ID. */
static int parse_slot(char *word, unsigned int number, struct sefa_pci_slot *slot)
{
	const char *kind = strsep(&word, ",");
	const char *link = strsep(&word, ",") ?: "";
	const char *name;

	if (!strcasecmp(kind, "gpu")) {
		if (!word || kstrtou16(word, 16, &slot->gpu_id) || !slot->gpu_id)
			return refuse(-EINVAL, word ?: "", "is not a GPU's device id, in hex");
		return parse_link(link, &slot->link);
	}
	if (strcasecmp(kind, "nic"))
		return refuse(-EINVAL, kind, "is neither nic nor gpu");
	name = strsep(&word, ",") ?: "";
	if (strscpy(slot->name, name, sizeof(slot->name)) <= 0)
		return refuse(-EINVAL, name, "is not the name of a link");
	if (word && (kstrtou8(word, 10, &slot->index_on_card) || slot->index_on_card > number))
		return refuse(-EINVAL, word, "is not an index on a card in this switch");
	return parse_link(link, &slot->link);
}

/* The text is DOMAIN:BUS NODE LINK SLOT..., and ends in a space. */
static int declare(char *text, struct sefa_pci_slot *slots)
{
	struct sefa_pci_layout layout = { .slots = slots };
	char *word, *place = next_word(&text);
	int err;

	err = parse_bus(place, &layout) ?: parse_node(next_word(&text), &layout.node) ?:
	      parse_link(next_word(&text), &layout.link);
	for (; !err && *(word = next_word(&text)); layout.nr_slots++) {
		if (layout.nr_slots == SEFA_PCI_MOST_SLOTS)
			return refuse(-EINVAL, place,
				      "has over " __stringify(SEFA_PCI_MOST_SLOTS) " slots");
		if (layout.bus + SEFA_PCI_BRIDGE_BUSES + layout.nr_slots > U8_MAX)
			return refuse(-EINVAL, place, "leaves too few buses for its slots");
		err = parse_slot(word, layout.nr_slots, &slots[layout.nr_slots]);
	}
	if (err)
		return err;
	if (!layout.nr_slots)
		return refuse(-EINVAL, place, "has no nic or gpu");
	err = sefa_pci_switch_declare(&layout);
	if (err == -EEXIST)
		return refuse(err, place, "is in a domain that real hardware has");
	if (err == -EBUSY)
		return refuse(err, place, "needs a bus that another switch has");
	return err;
}

static ssize_t add_switch_store(struct device_driver *driver, const char *text, size_t size)
{
	struct sefa_pci_slot *slots = kcalloc(SEFA_PCI_MOST_SLOTS, sizeof(*slots), GFP_KERNEL);
	char *copy = kasprintf(GFP_KERNEL, "%s ", text);
	int err = slots && copy ? declare(copy, slots) : -ENOMEM;

	kfree(copy);
	kfree(slots);
	return err ?: size;
}

static ssize_t delete_switch_store(struct device_driver *driver, const char *text, size_t size)
{
	struct sefa_pci_layout layout;
	char line[32], *place;
	int err;

	strscpy(line, text, sizeof(line));
	place = strim(line);
	err = parse_bus(place, &layout);
	if (err)
		return err;
	err = sefa_pci_switch_retract(layout.domain, layout.bus);
	return err ? refuse(err, place, "is not the first bus of a switch") : size;
}

static DRIVER_ATTR_WO(add_switch);
static DRIVER_ATTR_WO(delete_switch);

int __init sefa_pci_init(void)
{
	struct device_driver *driver = &sefa_pci_driver.driver;
	int err = sefa_pci_claims_init();

	if (err)
		return err;
	err = sefa_pci_driver_init();
	if (err) {
		sefa_pci_claims_exit();
		return err;
	}
	err = driver_create_file(driver, &driver_attr_delete_switch) ?:
	      driver_create_file(driver, &driver_attr_add_switch);
	if (err)
		sefa_pci_exit();
	return err;
}

/* The functions go before the driver, or another could take them. */
void sefa_pci_exit(void)
{
	driver_remove_file(&sefa_pci_driver.driver, &driver_attr_add_switch);
	driver_remove_file(&sefa_pci_driver.driver, &driver_attr_delete_switch);
	sefa_pci_claims_exit();
	sefa_pci_switches_retract_all();
	sefa_pci_driver_exit();
}
