// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <sefa/abi.h>

#include "../memory/mapping.h"
#include "watch.h"

static DEFINE_MUTEX(watch_lock); /* innermost; for the list, and for changes to the words */
static LIST_HEAD(watched_devices);

/* The same-host path never leaves a network namespace, so neither does what the words tell. */
static bool are_neighbours(const struct sefa_device *a, const struct sefa_device *b)
{
	return a->watch.net_cookie == b->watch.net_cookie;
}

static void update_faults(const struct sefa_device *device)
{
	struct sefa_device *other;
	u32 flag = 0;
	int i;

	lockdep_assert_held(&watch_lock);
	list_for_each_entry(other, &watched_devices, watch.node)
		if (are_neighbours(other, device) &&
		    sefa_faults_any(&other->nic->faults, ULONG_MAX))
			flag = SEFA_WATCH_FAULTS;
	list_for_each_entry(other, &watched_devices, watch.node) {
		u32 *words = other->watch.page->memory;

		if (!are_neighbours(other, device))
			continue;
		for (i = 0; i < SEFA_WATCH_WORDS; i++)
			WRITE_ONCE(words[i], (words[i] & ~SEFA_WATCH_FAULTS) | flag);
	}
}

void sefa_watch_faults_changed(const struct sefa_device *device)
{
	mutex_lock(&watch_lock);
	update_faults(device);
	mutex_unlock(&watch_lock);
}

int sefa_watch_add_device(struct sefa_device *device, const struct net_device *netdev)
{
	device->watch.page = sefa_mapping_create(SEFA_WATCH_WORDS * sizeof(u32), false, NULL);
	if (!device->watch.page)
		return -ENOMEM;
	device->watch.net_cookie = dev_net(netdev)->net_cookie;
	mutex_lock(&watch_lock);
	list_add(&device->watch.node, &watched_devices);
	update_faults(device);
	mutex_unlock(&watch_lock);
	return 0;
}

static void step(const struct sefa_device *device, u32 qpn)
{
	u32 *word = (u32 *)device->watch.page->memory + qpn % SEFA_WATCH_WORDS;

	/* Pairs with the process's acquire: a packet that it sends next finds the QP gone. */
	smp_store_release(word, *word + SEFA_WATCH_STEP);
}

void sefa_watch_remove_device(struct sefa_device *device)
{
	int i;

	if (!device->watch.page)
		return;
	mutex_lock(&watch_lock);
	list_del(&device->watch.node);
	update_faults(device);
	mutex_unlock(&watch_lock);
	/* A process may keep its mapping, and these words will tell it nothing more. */
	for (i = 0; i < SEFA_WATCH_WORDS; i++)
		step(device, i);
	sefa_mapping_put(device->watch.page);
}

void sefa_watch_qp_ended(const struct sefa_device *device, u32 qpn)
{
	const struct sefa_device *other;

	mutex_lock(&watch_lock);
	list_for_each_entry(other, &watched_devices, watch.node)
		if (are_neighbours(other, device))
			step(other, qpn);
	mutex_unlock(&watch_lock);
}

int sefa_watch_map(const struct sefa_device *device, struct vm_area_struct *area)
{
	struct sefa_mapping *page = device->watch.page;

	if (area->vm_end - area->vm_start != page->size || !(area->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	return sefa_mapping_map(page, area);
}
