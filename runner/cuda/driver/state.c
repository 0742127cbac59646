// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "state.h"

#include <string.h>

struct driver driver = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.status = CUDA_ERROR_NOT_INITIALIZED,
	.udmabuf = -1,
};
_Thread_local bool in_host_function;

CUresult driver_status(void)
{
	static atomic_flag said = ATOMIC_FLAG_INIT;

	if (driver.forked && !atomic_flag_test_and_set(&said))
		say("a process cannot use CUDA if its parent did so before the fork");
	return driver.status;
}

CUresult driver_enter(void)
{
	if (driver_status())
		return CUDA_ERROR_NOT_INITIALIZED;
	if (in_host_function)
		return FAIL(CUDA_ERROR_NOT_PERMITTED, "a host function may not call CUDA");
	pthread_mutex_lock(&driver.lock);
	return CUDA_SUCCESS;
}

void driver_leave(const CUresult *entered)
{
	if (!*entered)
		pthread_mutex_unlock(&driver.lock);
}

CUresult device_get(CUdevice ordinal, struct device **device)
{
	if (ordinal < 0 || ordinal >= driver.device_count)
		return CUDA_ERROR_INVALID_DEVICE;
	*device = &driver.devices[ordinal];
	return CUDA_SUCCESS;
}

struct device *device_by_uuid(const CUuuid *uuid)
{
	for (int i = 0; i < driver.device_count; i++)
		if (!memcmp(&driver.devices[i].gpu->uuid, uuid, sizeof(*uuid)))
			return &driver.devices[i];
	return NULL;
}
