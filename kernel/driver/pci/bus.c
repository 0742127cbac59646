// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The functions have the ids of real hardware, whose drivers must never meet them. So they raise
 * no uevent, for which udev would load one. And they are bound to our driver before the PCI core
 * offers them to any other, and stay so, since there is no "unbind" or "remove" file.
 */
#include <linux/pci-ecam.h>

#include "bus.h"

struct function {
	struct sefa_pci_config config;
	struct pci_dev *dev;
};

/* It lies in its host bridge, and so lasts as long as anything refers to one of its buses. */
struct sefa_pci_root {
	/* What the architecture takes a bus's sysdata to be. */
#ifdef CONFIG_X86
	struct pci_sysdata sysdata;
#else
	struct pci_config_window sysdata;
#endif
	struct resource buses;
	int node;
	unsigned int count;
	struct function functions[];
};

static struct sefa_pci_root *root_of(const struct pci_bus *bus)
{
	return container_of(bus->sysdata, struct sefa_pci_root, sysdata);
}

static struct function *find_function(const struct pci_bus *bus, unsigned int devfn)
{
	struct sefa_pci_root *root = root_of(bus);
	struct function *function;

	for (function = root->functions; function < root->functions + root->count; function++)
		if (function->config.bus == bus->number && function->config.devfn == devfn)
			return function;
	return NULL;
}

static int read_config(struct pci_bus *bus, unsigned int devfn, int offset, int size, u32 *value)
{
	const struct function *function = find_function(bus, devfn);

	if (!function)
		return PCIBIOS_DEVICE_NOT_FOUND;
	*value = sefa_pci_config_read(&function->config, offset & ~3) >> 8 * (offset & 3);
	*value &= GENMASK(8 * size - 1, 0);
	return PCIBIOS_SUCCESSFUL;
}

/* Every register is read-only. */
static int write_config(struct pci_bus *bus, unsigned int devfn, int offset, int size, u32 value)
{
	return find_function(bus, devfn) ? PCIBIOS_SUCCESSFUL : PCIBIOS_DEVICE_NOT_FOUND;
}

static void remove_file(struct device *dev, const char *name)
{
	sysfs_remove_file(&dev->kobj, &(struct attribute){ .name = name });
}

static int add_bus(struct pci_bus *bus)
{
	set_dev_node(&bus->dev, root_of(bus)->node);
	/* Its writer waits for the lock under which removal waits for the file's writers. */
	remove_file(&bus->dev, "rescan");
	return 0;
}

static struct pci_ops ops = { .add_bus = add_bus, .read = read_config, .write = write_config };

/* This runs before the function's first uevent. */
static int function_added(struct notifier_block *listener, unsigned long action, void *data)
{
	struct pci_dev *dev = to_pci_dev(data);

	if (action != BUS_NOTIFY_ADD_DEVICE || dev->bus->ops != &ops)
		return NOTIFY_DONE;
	dev_set_uevent_suppress(&dev->dev, true);
	remove_file(&dev->dev, "remove");
	remove_file(&dev->dev, "rescan");
	find_function(dev->bus, dev->devfn)->dev = dev;
	return NOTIFY_OK;
}

static struct notifier_block listener = { .notifier_call = function_added };

/* A write to new_id or driver_override can offer us a real function. */
static int probe(struct pci_dev *dev, const struct pci_device_id *id)
{
	return dev->bus->ops == &ops ? 0 : -ENODEV;
}

static const struct pci_device_id ids[] = {
	{ PCI_DEVICE_SUB(PCI_ANY_ID, PCI_ANY_ID, SEFA_PCI_AMAZON, SEFA_PCI_SUBSYSTEM) },
	{}
};

struct pci_driver sefa_pci_driver = {
	.name = "sefa",
	.id_table = ids,
	.probe = probe,
	.driver.suppress_bind_attrs = true,
};

static bool hardware_has(u16 domain)
{
	struct pci_bus *bus = NULL;

	while ((bus = pci_find_next_bus(bus)))
		if (pci_domain_nr(bus) == domain && bus->ops != &ops)
			return true;
	return false;
}

static int set_place(struct pci_host_bridge *bridge, u16 domain, int node)
{
#ifdef CONFIG_X86
	struct pci_sysdata *sysdata = bridge->sysdata;

	sysdata->domain = domain;
	sysdata->node = node;
	return 0;
#else
	bridge->domain_nr = domain;
	return IS_ENABLED(CONFIG_PCI_DOMAINS_GENERIC) ? 0 : -EOPNOTSUPP;
#endif
}

static int bind_functions(struct sefa_pci_root *root)
{
	int i, err = 0;

	for (i = 0; i < root->count && !err; i++) {
		struct pci_dev *dev = root->functions[i].dev;

		/* A scan leaves out what it has no memory for. */
		err = dev ? device_driver_attach(&sefa_pci_driver.driver, &dev->dev) : -ENOMEM;
	}
	return err;
}

static void remove_buses(struct pci_host_bridge *bridge)
{
	pci_stop_root_bus(bridge->bus);
	pci_remove_root_bus(bridge->bus);
}

/*
 * The first bus must be free, as the callers have made sure. When the PCI core fails to register a
 * bridge on a machine with a device tree, it frees the domain's number, though it never allocated
 * that, and warns. Only a lack of memory is left to cause this, and no hook can prevent it.
 */
static int add_buses(struct pci_host_bridge *bridge)
{
	int err = pci_scan_root_bus_bridge(bridge);

	if (err)
		return err;
	err = bind_functions(pci_host_bridge_priv(bridge));
	if (err)
		remove_buses(bridge);
	else
		pci_bus_add_devices(bridge->bus);
	return err;
}

struct sefa_pci_root *sefa_pci_root_add(u16 domain, int node, const struct sefa_pci_config *configs,
					unsigned int count)
{
	struct pci_host_bridge *bridge;
	struct sefa_pci_root *root;
	int i, err;

	bridge = pci_alloc_host_bridge(struct_size(root, functions, count));
	if (!bridge)
		return ERR_PTR(-ENOMEM);
	root = pci_host_bridge_priv(bridge);
	root->node = node;
	root->count = count;
	for (i = 0; i < count; i++)
		root->functions[i].config = configs[i];
	root->buses.start = configs->bus;
	root->buses.end = configs->subordinate;
	root->buses.flags = IORESOURCE_BUS;
	pci_add_resource(&bridge->windows, &root->buses);
	bridge->busnr = configs->bus;
	bridge->sysdata = &root->sysdata;
	bridge->ops = &ops;

	pci_lock_rescan_remove();
	err = hardware_has(domain) ? -EEXIST : set_place(bridge, domain, node) ?: add_buses(bridge);
	pci_unlock_rescan_remove();
	if (!err)
		return root;
	pci_free_host_bridge(bridge);
	return ERR_PTR(err);
}

void sefa_pci_root_remove(struct sefa_pci_root *root)
{
	struct pci_host_bridge *bridge = pci_host_bridge_from_priv(root);

	pci_lock_rescan_remove();
	remove_buses(bridge);
	pci_unlock_rescan_remove();
	pci_free_host_bridge(bridge);
}

struct pci_dev *sefa_pci_root_function(const struct sefa_pci_root *root, unsigned int index)
{
	return root->functions[index].dev;
}

/* The PCI core read the id once, when it scanned the bus. */
void sefa_pci_set_device_id(struct pci_dev *function, u16 id)
{
	WRITE_ONCE(find_function(function->bus, function->devfn)->config.device, id);
	WRITE_ONCE(function->device, id);
}

int __init sefa_pci_driver_init(void)
{
	int err = pci_register_driver(&sefa_pci_driver);

	if (err)
		return err;
	err = bus_register_notifier(&pci_bus_type, &listener);
	if (err)
		pci_unregister_driver(&sefa_pci_driver);
	return err;
}

void sefa_pci_driver_exit(void)
{
	bus_unregister_notifier(&pci_bus_type, &listener);
	pci_unregister_driver(&sefa_pci_driver);
}
