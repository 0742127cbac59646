// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Each device's parent. Our provider binds by its modalias, and libfabric's efa
 * provider insists on a parent that has a driver and a name like a PCI address.
 */
#include <linux/platform_device.h>

#include "device.h"

#define LAST_NUMBER (256 * 32 - 1)

static DEFINE_IDA(numbers);

static struct platform_driver parent_driver = {
	.driver = {
		.name = "sefa",
		.suppress_bind_attrs = true,
		.probe_type = PROBE_FORCE_SYNCHRONOUS,
	},
};

static struct platform_device *add_pci_lookalike(void)
{
	int err, number = ida_alloc_max(&numbers, LAST_NUMBER, GFP_KERNEL);
	struct platform_device *parent;
	char name[sizeof("efa0:00:00.0")];

	if (number < 0)
		return ERR_PTR(number);
	snprintf(name, sizeof(name), "efa0:%02x:%02x.0", (u8)number, (u8)(number >> 8));
	parent = platform_device_register_data(NULL, name, PLATFORM_DEVID_NONE, &number,
					       sizeof(number));
	if (IS_ERR(parent)) {
		ida_free(&numbers, number);
		return parent;
	}
	err = device_driver_attach(&parent_driver.driver, &parent->dev);
	if (err) {
		sefa_parent_remove(parent);
		return ERR_PTR(err);
	}
	return parent;
}

struct platform_device *sefa_parent_add(const struct sefa_link_type *type)
{
	if (!type->native)
		return add_pci_lookalike();
	return platform_device_register_simple(parent_driver.driver.name, PLATFORM_DEVID_AUTO, NULL,
					       0);
}

void sefa_parent_remove(struct platform_device *parent)
{
	const int *data = dev_get_platdata(&parent->dev);
	int number = data ? *data : -1;

	platform_device_unregister(parent);
	if (number >= 0)
		ida_free(&numbers, number);
}

int __init sefa_parents_init(void)
{
	return platform_driver_register(&parent_driver);
}

void sefa_parents_exit(void)
{
	platform_driver_unregister(&parent_driver);
}
