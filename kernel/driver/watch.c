// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <sefa/abi.h>

#include "../memory/mapping.h"
#include "watch.h"

static DEFINE_MUTEX(watch_lock); /* innermost; for the list, and for changes to the words */
static LIST_HEAD(watched_devices);
static struct sefa_mapping *watch_page;

void sefa_watch_faults_changed(void)
{
	u32 *words = watch_page->memory;
	struct sefa_device *device;
	u32 flag = 0;
	int i;

	mutex_lock(&watch_lock);
	list_for_each_entry(device, &watched_devices, watch_node)
		if (sefa_faults_any(&device->nic->faults, ULONG_MAX))
			flag = SEFA_WATCH_FAULTS;
	for (i = 0; i < SEFA_WATCH_WORDS; i++)
		WRITE_ONCE(words[i], (words[i] & ~SEFA_WATCH_FAULTS) | flag);
	mutex_unlock(&watch_lock);
}

void sefa_watch_add_device(struct sefa_device *device)
{
	mutex_lock(&watch_lock);
	list_add(&device->watch_node, &watched_devices);
	mutex_unlock(&watch_lock);
	sefa_watch_faults_changed();
}

void sefa_watch_remove_device(struct sefa_device *device)
{
	mutex_lock(&watch_lock);
	list_del(&device->watch_node);
	mutex_unlock(&watch_lock);
	sefa_watch_faults_changed();
}

void sefa_watch_qp_ended(u32 qpn)
{
	u32 *word = (u32 *)watch_page->memory + qpn % SEFA_WATCH_WORDS;

	mutex_lock(&watch_lock);
	WRITE_ONCE(*word, *word + SEFA_WATCH_STEP);
	mutex_unlock(&watch_lock);
}

int sefa_watch_map(struct vm_area_struct *area)
{
	if (area->vm_end - area->vm_start != watch_page->size || !(area->vm_flags & VM_MAYSHARE))
		return -EINVAL;
	return sefa_mapping_map(watch_page, area);
}

int __init sefa_watch_init(void)
{
	watch_page = sefa_mapping_create(SEFA_WATCH_WORDS * sizeof(u32), false, NULL);
	return watch_page ? 0 : -ENOMEM;
}

void sefa_watch_exit(void)
{
	sefa_mapping_put(watch_page);
}
