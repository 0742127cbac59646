// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "parent.h"

#define LAST_NUMBER (256 * 32 - 1)

static DEFINE_IDA(numbers);

static struct platform_driver parent_driver = {
	.driver = {
		.name = "sefa",
		.suppress_bind_attrs = true,
		.probe_type = PROBE_FORCE_SYNCHRONOUS,
	},
};

struct platform_device *sefa_pci_parent_add(void)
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
		sefa_pci_parent_remove(parent);
		return ERR_PTR(err);
	}
	return parent;
}

void sefa_pci_parent_remove(struct platform_device *parent)
{
	int number = *(const int *)dev_get_platdata(&parent->dev);

	platform_device_unregister(parent);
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
